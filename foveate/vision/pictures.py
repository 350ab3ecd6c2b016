"""The one place where images are read: upright, RGB, and decoded no larger than needed."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeAlias

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.errors import InputError

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | Array

# A closed list: some of Pillow's other readers start outside programs or claim any file.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF", "HEIF")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".avif", ".heic", ".heif"}
"""Content decides what is an image. A suffix only decides whether a file that is none is worth reporting."""
MAX_PIXELS = 500_000_000
MAX_FILE_BYTES = 2 << 30
LARGE_PIXELS = 30_000_000
# A view may be this much finer than the decode behind it: the loss is invisible, the saving fourfold.
SLACK = 1.1
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit refuses 200-megapixel photos, and can be set only for the whole process.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
_large_decode = threading.Lock()


class UnreadableImageError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"cannot read {self.name}: {self.reason}"


class NotAnImageError(UnreadableImageError):
    """No reader recognises the content."""


class Photo:
    """A `Picture` backed by an encoded file or by pixels. Each view depends on its arguments alone."""

    def __init__(self, source: bytes | Image.Image, name: str = "the image") -> None:
        self.name = name
        self.source = source
        self._levels: dict[int, Array] = {}
        with self._opened() as image:
            if not image.width or not image.height:
                raise UnreadableImageError(name, "it has no pixels")
            self._drafts = image.format in ("JPEG", "MPO") and isinstance(source, bytes)
            # A PNG's own getexif would decode all its pixels, to look for tags where the standard allows none.
            exif = Image.Image.getexif(image) if image.format == "PNG" else image.getexif()
            # Pillow turns a TIFF itself, and reports its upright size from the start.
            orientation = 1 if image.format == "TIFF" else exif.get(ExifTags.Base.Orientation, 1)
            self._turn = UPRIGHT.get(orientation)
            self.size: Size = (image.height, image.width) if orientation in (5, 6, 7, 8) else image.size

    def view(self, size: Size, box: Box | None = None) -> Array:
        """The box, or the whole picture, resampled to `size`: (height, width, 3) uint8."""
        box = box or Box(0, 0, *self.size)
        spare = min(box.w / size[0], box.h / size[1]) * SLACK
        level = self._level(2 ** max(0, math.floor(math.log2(spare))))
        across, down = level.shape[1] / self.size[0], level.shape[0] / self.size[1]
        x, y, w, h = map(
            int, Box(box.x * across, box.y * down, box.w * across, box.h * down).clipped(level.shape[1::-1])
        )
        method = cv2.INTER_AREA if w >= size[0] and h >= size[1] else cv2.INTER_CUBIC
        return cv2.resize(level[y : y + h, x : x + w], size, interpolation=method)

    def release(self) -> None:
        """Drop the decoded pixels. They are decoded again if they are needed."""
        self._levels = {}

    def _level(self, reduction: int) -> Array:
        if (level := self._levels.get(reduction)) is None:
            level = self._levels[reduction] = self._decode(reduction)
        return level

    def _decode(self, reduction: int) -> Array:
        if not self._drafts and reduction > 1 and math.prod(self.size) <= LARGE_PIXELS:
            return np.asarray(Image.fromarray(self._level(1)).reduce(reduction))
        with self._opened() as image:
            stored_width, stored_pixels = image.width, image.width * image.height
            if self._drafts:
                image.draft(None, (max(image.width // reduction, 1), max(image.height // reduction, 1)))
            left = max(round(reduction * image.width / stored_width), 1)
            # Very large decodes take turns, so that memory does not grow with the number of cores.
            # A progressive JPEG is held whole even when it is drafted.
            held = stored_pixels if image.info.get("progressive") else image.width * image.height
            with _large_decode if held > LARGE_PIXELS else nullcontext():
                rgb = _as_rgb(image).reduce(left)
            return np.asarray(rgb if self._turn is None else rgb.transpose(self._turn))

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        with _readable(self.name):
            if isinstance(self.source, Image.Image):
                yield self.source
            else:
                with _open(io.BytesIO(self.source), self.name) as image:
                    yield image


def open_picture(image: "ImageLike | Photo") -> Photo:
    """Accept any image argument of the public API."""
    if isinstance(image, Photo):
        return image
    if isinstance(image, str | os.PathLike):
        return Photo(read_image_file(Path(image)), os.fspath(image))
    if isinstance(image, bytes | Image.Image):
        return Photo(image)
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image is a path, bytes, a Pillow image or an array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"an image array must be uint8 (height, width, 3), not {image.dtype} {image.shape}")
    return Photo(Image.fromarray(image))


def read_image_file(path: Path) -> bytes:
    """The file's bytes, once its header shows that it is an image within the limits."""
    name = str(path)
    with _readable(name):
        if path.exists() and not path.is_file():
            raise UnreadableImageError(name, "it is a folder" if path.is_dir() else "it is not a regular file")
        with path.open("rb") as file:
            length = os.fstat(file.fileno()).st_size
            if not length:
                raise NotAnImageError(name, "the file is empty")
            _open(file, name)
            if length > MAX_FILE_BYTES:
                raise UnreadableImageError(name, f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")
            file.seek(0)
            return file.read()


def is_image(path: Path) -> bool:
    """Whether a reader claims the file, even if it then finds it damaged or too large."""
    try:
        with _readable(str(path)), path.open("rb") as file:
            _open(file, str(path))
    except UnreadableImageError as error:
        return not isinstance(error, NotAnImageError)
    return True


def fitted(size: tuple[float, float], long_side: float) -> Size:
    """The same shape with the given long side."""
    scale = long_side / max(size)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _open(file: IO[bytes], name: str) -> Image.Image:
    image = Image.open(file, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(name, _TOO_LARGE)
    return image


_TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 1_000_000} megapixels"


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise NotAnImageError(name, "it is not an image in a known format") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImageError(name, _TOO_LARGE) from None
    except Exception as error:  # Decoders raise many types on damaged data.
        reason = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
        raise UnreadableImageError(name, reason) from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;"):
        # Deep images seldom fill their range, and Pillow's conversion would clip them to white.
        values = np.asarray(image, np.float32)
        finite = values[np.isfinite(values)]
        low, high = min(finite.min(initial=0), 0), finite.max(initial=0)
        scaled = (np.nan_to_num(values, nan=low, posinf=high, neginf=low) - low) * (255 / ((high - low) or 1))
        return Image.fromarray(scaled.round().astype(np.uint8)).convert("RGB")
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    drawing = image.convert("RGBA")
    alpha = drawing.getchannel("A")
    # A pale drawing would vanish on white, so it gets black behind it.
    shades = drawing.convert("L").histogram(alpha)
    light = sum(shades[192:]) > 0.9 * sum(shades)
    backdrop = Image.new("RGB", image.size, "black" if light else "white")
    backdrop.paste(drawing, mask=alpha)
    return backdrop
