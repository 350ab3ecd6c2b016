"""Writing a user's output files."""

import json
import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from foveate.core.errors import InputError
from foveate.core.trace import Event
from foveate.vision.pictures import is_image

MARK = "foveate"
"""Pictures that foveate draws carry this as their software tag, so that they alone may be drawn over."""


def check_destination(file: Path) -> None:
    """Refuse to write over a photo."""
    if file.is_dir():
        raise InputError(f"cannot write {file}: it is a folder")
    if file.is_file() and is_image(file) and not _drawn_by_us(file):
        raise InputError(f"{file} is an image, and will not be overwritten. Choose another name")


def save(file: Path, content: str | bytes) -> None:
    check_destination(file)
    write_whole(file, content)


def write_whole(file: Path, content: str | bytes) -> None:
    """All or nothing: a failure leaves what was there."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        if file.exists() and not file.is_file():
            file.write_bytes(data)  # A pipe or a device, such as /dev/stdout.
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            os.replace(draft, file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error


def write_trace(trace: Iterable[Event], file: Path) -> None:
    save(file, "".join(json.dumps(event.as_dict()) + "\n" for event in trace))


def _drawn_by_us(file: Path) -> bool:
    with suppress(Exception), Image.open(file) as image:
        return bool(image.getexif().get(ExifTags.Base.Software) == MARK)
    return False
