"""The fitted segments on disk. They are mapped into memory, so each gets new files and is never edited."""

import json
import shutil
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

from foveate.core.logs import log_step
from foveate.core.model import Model, space_of
from foveate.core.space import Whitening
from foveate.store.database import KEY, Database
from foveate.store.segments import KINDS, Segment, TypeLists, coded_values

LAYOUT = 4
"""Raise this when the files, the fit or a shipped space change: older bases are then rebuilt."""


class Fitted(NamedTuple):
    name: str
    segment: Segment
    provisional: bool
    """Fitted in the middle of an update. The end of an update always replaces it."""
    seals: dict[str, dict[str, int]]


Base = list[Fitted]


class BaseFolder:
    def __init__(self, database: Database, identity: str, model: Model) -> None:
        self._model = model
        self.folder = database.groups_folder(identity)
        self.manifest = self.folder / "current.json"

    def load(self, held: Base) -> Base:
        """The current base, with what is already held of it. It is empty if it is missing, outdated or damaged."""
        base, known = [], {each.name: each.segment for each in held}
        try:
            manifest = json.loads(self.manifest.read_bytes())
            if manifest["layout"] != LAYOUT:
                raise ValueError("it has another layout")
            for name, provisional, seals in manifest["segments"]:
                folder = self.folder / Path(name).name
                if not all(_intact(folder / file, seal) for file, seal in seals.items()):
                    raise ValueError("its files have changed")
                base.append(Fitted(name, known.get(name) or _read(folder, self._model), provisional, seals))
            return base
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            log_step("no usable groups", folder=str(self.folder), cause=str(error))
            return []

    def save(self, kept: Base, new: Iterable[Segment], provisional: bool) -> Base:
        """Call this under the groups lock: it deletes every other segment."""
        for level in (self.folder.parent, self.folder):
            level.mkdir(mode=0o700, exist_ok=True)
        (draft := self.folder / "draft.json").touch(mode=0o600)
        base, made = list(kept), []
        try:
            for segment in new:
                (folder := self.folder / uuid.uuid4().hex).mkdir(mode=0o700)
                made.append(folder)
                _write(segment, folder, self._model)
                del segment  # Before the next is fitted, so that only one is ever in memory.
                seals = {file.name: _seal(file) for file in folder.iterdir()}
                base.append(Fitted(folder.name, _read(folder, self._model), provisional, seals))
            listed = [(each.name, each.provisional, each.seals) for each in base]
            draft.write_text(json.dumps({"layout": LAYOUT, "segments": listed}))
        except BaseException:
            for folder in made:
                shutil.rmtree(folder, ignore_errors=True)
            raise
        draft.replace(self.manifest)
        for old in self.folder.iterdir():
            if old.is_dir() and old.name not in {each.name for each in base}:
                shutil.rmtree(old, ignore_errors=True)
        return base


def _write(segment: Segment, folder: Path, model: Model) -> None:
    """A fixed space is the model's to keep."""
    digests = segment.keys.view(np.uint8)
    arrays: dict[str, Any] = {"digests": digests, "counts": segment.counts, "lengths": segment.lengths}
    for kind, (whitening, lists, _) in zip(KINDS, segment.type_lists, strict=False):
        if not space_of(model):
            arrays |= {f"{kind}_mean": whitening.mean, f"{kind}_matrix": whitening.blocks[0].astype(np.float16)}
        # Through a Python file, so that a full disk is an OSError.
        with (folder / f"{kind}.faiss").open("wb") as file:
            faiss.write_index(lists, faiss.PyCallbackIOWriter(file.write))
    np.savez(folder / "arrays.npz", **arrays)


def _read(folder: Path, model: Model) -> Segment:
    with np.load(folder / "arrays.npz") as arrays:
        keys, space, type_lists = arrays["digests"].view(KEY), space_of(model), []
        for place, kind in enumerate(KINDS if len(keys) else ()):
            whitening = (
                space.of(kind == "gists")
                if space
                else Whitening(arrays[f"{kind}_mean"], (arrays[f"{kind}_matrix"].astype(np.float32),))
            )
            lists = _mapped(folder / f"{kind}.faiss")
            type_lists.append(TypeLists(whitening, lists, coded_values(model, place, whitening)))
        return Segment(keys, arrays["counts"], arrays["lengths"], tuple(type_lists))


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
