"""The fitted segment on disk. It is mapped into memory, so each version gets new files and is never edited."""

import json
import shutil
import uuid
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

from foveate.core.logs import log_step
from foveate.core.model import Model, space_of
from foveate.core.space import Space, Whitening
from foveate.store.database import Database
from foveate.store.segments import KEY, KINDS, Segment, TypeLists

LAYOUT = 3
"""Raise this when the files, the fit or a shipped space change: older bases are then rebuilt."""


class Base(NamedTuple):
    name: str
    segment: Segment
    provisional: bool
    """Fitted for a search in the middle of an update. The end of an update always replaces it."""


class BaseFolder:
    def __init__(self, database: Database, identity: str, model: Model) -> None:
        self._model = model
        self.folder = database.groups_folder(identity)
        self.manifest = self.folder / "current.json"

    def load(self, held: Base | None = None) -> Base | None:
        """The current base, which may be the one already held. None if it is missing, outdated or damaged."""
        try:
            manifest = json.loads(self.manifest.read_bytes())
            folder = self.folder / Path(manifest["name"]).name
            if manifest["layout"] != LAYOUT or not all(_intact(folder / f, s) for f, s in manifest["files"].items()):
                raise ValueError("its files have changed")
            if held and held.name == folder.name:
                return held
            return Base(folder.name, _read(folder, space_of(self._model)), manifest["provisional"])
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            log_step("no usable groups", folder=str(self.folder), cause=str(error))
            return None

    def save(self, segment: Segment, provisional: bool) -> Base:
        """Call this under the groups lock: it deletes every other version."""
        folder = self.folder / uuid.uuid4().hex
        for level in (self.folder.parent, self.folder, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        try:
            _write(segment, folder, space_of(self._model))
            files = {file.name: _seal(file) for file in folder.iterdir()}
            draft = folder / "manifest"
            draft.touch(mode=0o600)
            draft.write_text(
                json.dumps({"layout": LAYOUT, "name": folder.name, "provisional": provisional, "files": files})
            )
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        draft.replace(self.manifest)
        for old in self.folder.iterdir():
            if old.is_dir() and old != folder:
                shutil.rmtree(old, ignore_errors=True)
        return Base(folder.name, _read(folder, space_of(self._model)), provisional)


def _write(segment: Segment, folder: Path, space: Space | None) -> None:
    """A fixed space is the model's to keep."""
    digests = segment.keys.view(np.uint8)
    arrays: dict[str, Any] = {"digests": digests, "counts": segment.counts, "lengths": segment.lengths}
    for kind, (whitening, lists) in zip(KINDS, segment.type_lists, strict=False):
        if not space:
            arrays |= {f"{kind}_mean": whitening.mean, f"{kind}_matrix": whitening.blocks[0].astype(np.float16)}
        # Through a Python file, so that a full disk is an OSError.
        with (folder / f"{kind}.faiss").open("wb") as file:
            faiss.write_index(lists, faiss.PyCallbackIOWriter(file.write))
    np.savez(folder / "arrays.npz", **arrays)


def _read(folder: Path, space: Space | None) -> Segment:
    with np.load(folder / "arrays.npz") as arrays:
        keys = arrays["digests"].view(KEY)
        type_lists = tuple(
            TypeLists(
                space.of(kind == "gists")
                if space
                else Whitening(arrays[f"{kind}_mean"], (arrays[f"{kind}_matrix"].astype(np.float32),)),
                _mapped(folder / f"{kind}.faiss"),
            )
            for kind in (KINDS if len(keys) else ())
        )
        return Segment(keys, arrays["counts"], arrays["lengths"], type_lists)


def _mapped(file: Path) -> Any:
    """Python maps the file, because on Windows FAISS cannot open a path with letters outside ASCII."""
    content = np.memmap(file, np.uint8, "r")
    lists = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(content), len(content)))
    lists.referenced_objects = [content]
    return lists


def _seal(file: Path) -> dict[str, int]:
    file.chmod(0o600)
    return {"size": file.stat().st_size, "modified_ns": file.stat().st_mtime_ns, "crc": _checksum(file)}


def _intact(file: Path, seal: dict[str, int]) -> bool:
    """Reading a large file takes long, so only one that was touched or copied is checked in full."""
    found = file.stat()
    return found.st_size == seal["size"] and (
        found.st_mtime_ns == seal["modified_ns"] or _checksum(file) == seal["crc"]
    )


def _checksum(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
