"""Getting a checkpoint, and keeping only what is built from it."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from foveate.core.arrays import Array
from foveate.core.errors import MissingWeightsError, ModelError
from foveate.core.logs import log_step
from foveate.core.places import cache_folder
from foveate.models.runtime.checkpoints import DINOV2, TENSORS, Checkpoint
from foveate.models.runtime.download import DownloadError, download, in_hub_cache

Build = Callable[[Mapping[str, Path]], Iterator[bytes]]
"""From a checkpoint's files to the content of each built file in turn."""


class Tensors(Mapping[str, Array]):
    """Each is read when it is asked for, so that the whole file is never in memory."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        from safetensors import safe_open

        self._open: Callable[[], Any] = lambda: safe_open(files[TENSORS], "np")

    def __getitem__(self, name: str) -> Array:
        with self._open() as file:
            tensor: Array = file.get_tensor(name)
            return tensor

    def rows(self, name: str, start: int, stop: int) -> Array:
        with self._open() as file:
            rows: Array = file.get_slice(name)[start:stop]
            return rows

    def __iter__(self) -> Iterator[str]:
        with self._open() as file:
            return iter(list(file.keys()))

    def __len__(self) -> int:
        return len(list(iter(self)))


def built_files(checkpoint: Checkpoint, folder: str | None, endings: Sequence[str], build: Build) -> list[Path]:
    """Once they are cached, nothing touches the network. With a `folder`, or FOVEATE_WEIGHTS, nothing ever does."""
    named, cache = folder or os.environ.get("FOVEATE_WEIGHTS"), cache_folder() / "models"
    files = [cache / f"{checkpoint.name}-{checkpoint.revision[:8]}-{ending}" for ending in endings]
    if named and not os.path.isdir(os.path.expanduser(named)):
        raise ModelError(f"there is no folder {named}, and so no {TENSORS}. {_how_to_supply(checkpoint)}")
    if all(file.exists() for file in files):
        return files
    scratch = cache / f"{checkpoint.name}-download{f'-{checkpoint.gap.start}' if checkpoint.gap else ''}"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{checkpoint.name}.lock"):
            if not all(file.exists() for file in files):
                sources = {
                    name: _supplied(checkpoint, name, named) if named else _fetched(checkpoint, name, scratch)
                    for name in checkpoint.checksums
                }
                log_step("building the graphs", checkpoint=checkpoint.name)
                for file, content in zip(files, build(sources), strict=True):
                    _write(file, content)
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise ModelError(f"cannot cache the model in {cache}: {error.strerror}. Set FOVEATE_CACHE") from error
    return files


def _supplied(checkpoint: Checkpoint, name: str, folder: str) -> Path:
    root = Path(folder).expanduser()
    places = [root / checkpoint.name / name, *([root / name] if checkpoint == DINOV2["small"] else [])]
    if not (file := next((place for place in places if place.is_file()), None)):
        raise MissingWeightsError(f"there is no {name} in {places[0].parent}. {_how_to_supply(checkpoint)}")
    if not _is_whole(file, checkpoint):
        raise ModelError(f"{file} is damaged, or belongs to another model. {_how_to_supply(checkpoint)}")
    return file


def _fetched(checkpoint: Checkpoint, name: str, scratch: Path) -> Path:
    """A copy that is broken or partial is never used, wherever it lies."""
    for kept in (in_hub_cache(checkpoint, name), scratch / name):
        if kept and kept.is_file() and _is_whole(kept, checkpoint):
            return kept
    for _ in range(2):
        (scratch / name).unlink(missing_ok=True)
        try:
            file = download(checkpoint, name, scratch)
        except DownloadError as error:
            cause = str(error)
            break
        if _is_whole(file, checkpoint):
            return file
        cause = "it arrived damaged, twice"
    (scratch / name).unlink(missing_ok=True)
    raise MissingWeightsError(
        f"the {checkpoint.name} weights are not cached, and cannot be downloaded ({cause}). "
        f"{_how_to_supply(checkpoint)}"
    )


def _is_whole(file: Path, checkpoint: Checkpoint) -> bool:
    with file.open("rb") as stream:
        checksum = hashlib.file_digest(stream, "sha256").hexdigest()
    return checksum in (checkpoint.checksums[file.name], checkpoint.gap and checkpoint.gap.checksum)


def _write(file: Path, content: bytes) -> None:
    with (draft := file.with_name(f"{file.name}.draft")).open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def _how_to_supply(checkpoint: Checkpoint) -> str:
    return (
        f"Download {' and '.join(checkpoint.checksums)} from https://huggingface.co/{checkpoint.repository}/tree/"
        f"{checkpoint.revision} into DIR/{checkpoint.name}, and set FOVEATE_WEIGHTS to DIR. "
        "Or use --model classic, which needs no weights"
    )
