"""Pictures that Pillow reads as they are."""

import io
from collections.abc import Callable

from PIL import Image

from foveate.imaging.decoders.decoder import Decoder

Plugin = Callable[[io.BytesIO], Image.Image]
"""One of Pillow's image classes. Called directly, it needs no change to Pillow's registry or pixel limit."""


class PillowFile(Decoder):
    def __init__(self, plugin: Plugin, content: bytes) -> None:
        self._plugin, self._content = plugin, content
        header = plugin(io.BytesIO(content))
        self.size = header.size
        self.read_metadata(header)
        if header.format == "TIFF":
            self.orientation = 1  # Pillow turns a TIFF itself, and reports its upright size from the start.

    def decode(self, reduction: int) -> Image.Image:
        (image := self._plugin(io.BytesIO(self._content))).load()
        return image


class PillowImage(Decoder):
    """One that the caller has opened or made."""

    def __init__(self, image: Image.Image) -> None:
        self._image, self.size = image, image.size
        self.read_metadata(image)
        if image.format == "TIFF":
            self.orientation = 1

    def decode(self, reduction: int) -> Image.Image:
        return self._image


def opens(plugin: Plugin, content: bytes) -> bool:
    try:
        plugin(io.BytesIO(content))
    except Exception:  # Pillow raises many types on damaged data.
        return False
    return True
