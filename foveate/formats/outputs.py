"""Writing a user's output files."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.formats.receipts import is_as_written, note_written
from foveate.imaging.pictures import is_image


def check_outputs(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse to write over what the same command reads, or to write one file twice. Inputs that are no path pass."""
    read = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    written: list[Path] = []
    for file in outputs:
        if os.path.exists(file) and not os.path.isfile(file):
            continue  # A pipe or a device loses nothing.
        if any(_is_same(file, other) for other in read):
            raise InputError(f"{file} is an input of this command, and will not be overwritten. Choose another name")
        if any(_is_same(file, other) for other in written):
            raise InputError(f"{file} is named for two outputs. Choose another name for one")
        written.append(file)


def check_destination(file: Path) -> None:
    """Only an earlier output may be replaced, and only if it is still as it was written."""
    if os.path.isdir(file):
        raise InputError(f"cannot write {file}: it is a folder")
    if os.path.isfile(file) and file.stat().st_size and not is_as_written(file):
        cause = "is an image" if is_image(file) else "was not written by foveate, or has been changed since"
        raise InputError(f"{file} {cause}, and will not be overwritten. Choose another name, or delete it")


def save(file: Path, content: str | bytes) -> None:
    check_destination(file)
    write_whole(file, content)
    note_written(file)


def write_whole(file: Path, content: str | bytes) -> None:
    """All or nothing: a failure leaves what was there."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with replacing(file) as stream:
        stream.write(data)


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """What is written takes the file's place only once it is whole, and on the disk."""
    try:
        if file.exists() and not file.is_file():
            with file.open("wb") as stream:  # A pipe or a device, such as /dev/stdout.
                yield stream
            return
        target = full_path(file)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error


def _is_same(file: Path, other: Path) -> bool:
    """Links, and letter case where the disk ignores it, give a file several names."""
    if full_path(file) == full_path(other):
        return True
    try:
        return os.path.samefile(file, other) and file.stat().st_ino != 0
    except OSError:
        return False
