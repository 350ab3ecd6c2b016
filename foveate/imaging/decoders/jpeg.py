"""JPEG, also where damaged metadata, a trailer or a missing end marker surrounds whole pixels."""

import io
import re
from collections.abc import Iterator

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from foveate.imaging.decoders.decoder import Decoder
from foveate.imaging.decoders.pillow import opens
from foveate.imaging.unreadable import RefusalError

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN = 0xDA
FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
"""The markers of the segment that gives the picture's size."""
BETWEEN_SCANS = {SCAN, 0xC4, 0xDB, 0xDD}
METADATA = {*range(0xE0, 0xF0), 0xFE}
WANTED = (b"JFIF", b"Exif", b"ICC_", b"Adob", b"http")
"""How the metadata that bears on colour or orientation begins."""
MOST_WANTED = 300
SMALLEST_TRAILER = 1024
"""Phones append motion, depth and HDR gain maps to a JPEG. Anything shorter than this is only padding or a note."""
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


class Jpeg(Decoder):
    format = "JPEG"
    drafts = True

    def __init__(self, content: bytes) -> None:
        try:
            header = _opened(content)
        except Exception:  # Pillow raises many types on damaged metadata.
            content = _rebuilt(content, several_scans=True) + END
            header = _opened(content)
        self._content, self.size = content, header.size
        self.progressive = bool(header.info.get("progressive"))
        self.read_metadata(header)

    def decode(self, reduction: int) -> Image.Image:
        try:
            return _decoded(self._content, reduction)
        except OSError:
            body = _rebuilt(self._content, self.progressive).rstrip(b"\xff")
        # The pixels are whole if it makes no difference what follows them.
        first, second = (_decoded(body + filler * 64 + END, reduction) for filler in (b"\x00", b"\xaa"))
        if first.tobytes() != second.tobytes():
            raise RefusalError("it is damaged (image file is truncated)")
        return first

    def extras(self) -> str | None:
        trailer = len(self._content) - sum(len(segment) for _, segment in segments(self._content, several_scans=True))
        return "a clip or a second picture" if trailer > SMALLEST_TRAILER else None


def _opened(content: bytes) -> JpegImageFile:
    """Pillow refuses the header of a photo over its pixel limit, which is the host program's and not ours to raise.

    So it reads such a header with a size of one pixel, and is then given the true size and the true bytes.
    """
    frame = next((segment for kind, segment in segments(content, several_scans=False) if kind in FRAMES), b"")
    height, width = int.from_bytes(frame[5:7]), int.from_bytes(frame[7:9])
    if not Image.MAX_IMAGE_PIXELS or width * height <= Image.MAX_IMAGE_PIXELS:
        return JpegImageFile(io.BytesIO(content))
    image = JpegImageFile(io.BytesIO(content.replace(frame, frame[:5] + b"\0\1\0\1" + frame[9:], 1)))
    image.fp, image._size = io.BytesIO(content), (width, height)
    # Newer versions give no extents, and then take the whole picture at whatever size it is drafted.
    image.tile = [tile._replace(extents=tile.extents and (0, 0, width, height)) for tile in image.tile]
    return image


def _decoded(content: bytes, reduction: int) -> Image.Image:
    image = _opened(content)
    image.draft(None, (max(image.width // reduction, 1), max(image.height // reduction, 1)))
    image.load()
    return image


def _rebuilt(content: bytes, several_scans: bool) -> bytes:
    """Its tables and scans, behind the metadata that matters and is sound. It has no end marker."""
    parts = list(segments(content, several_scans))
    body = b"".join(segment for kind, segment in parts if kind not in METADATA)
    wanted = [segment for kind, segment in parts if kind in METADATA and segment[4:8] in WANTED][:MOST_WANTED]
    tables = body[: 1 << 16]
    return (
        START
        + b"".join(
            segment for segment in wanted if opens(lambda stream: _opened(stream.getvalue()), START + segment + tables)
        )
        + body
    )


def segments(content: bytes, several_scans: bool) -> Iterator[tuple[int, bytes]]:
    """A scan's segment includes its data, which runs to the next marker."""
    place, scanned = len(START), False
    while marker := MARKER.search(content, place):
        start, kind = marker.start(), marker[0][1]
        if marker[0] == END or (scanned and not (several_scans and kind in BETWEEN_SCANS | METADATA)):
            return
        place = start + 2 + max(int.from_bytes(content[start + 2 : start + 4]), 2)
        if kind == SCAN:
            scanned, following = True, MARKER.search(content, place)
            place = following.start() if following else len(content)
        yield kind, content[start:place]
