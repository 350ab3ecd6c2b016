"""Asking a model for a scanpath, and checking what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from foveate.core.blame import blamed_on, name_of
from foveate.core.boxes import Box
from foveate.core.cores import quiet_blas, using_cores
from foveate.core.errors import ModelError
from foveate.core.model import Model, Picture
from foveate.core.scanpath import Scanpath
from foveate.imaging.members import content_of
from foveate.imaging.pictures import Crop, Photo
from foveate.imaging.unreadable import UnreadableImageError


def encode(model: Model, picture: Picture) -> Scanpath:
    with quiet_blas, blamed_on(model, "scanpath", ModelError):
        return _checked(model, model.scanpath(picture))


def encode_box(model: Model, picture: Picture, box: Box, whole: Callable[[], Scanpath]) -> Scanpath:
    """`whole` gives the picture's own scanpath."""
    if not hasattr(model, "focus"):
        return replace(encode(model, Crop(picture, box)), has_gist=False)
    with blamed_on(model, "focus", ModelError):
        return _checked(model, model.focus(picture, box, whole()))


def encode_files(model: Model, files: Sequence[bytes]) -> list[list[Scanpath] | str]:
    """A scanpath for each member of each file, or the reason why the file cannot be read. It takes one core."""
    encoded: list[list[Scanpath] | str] = []
    with using_cores(1):
        for file in files:
            try:
                photo = Photo(file)
                pictures = [photo if box is None else Crop(photo, box) for _, box, *_ in content_of(photo).members]
                encoded.append([replace(encode(model, picture), saliency=None) for picture in pictures])
            except UnreadableImageError as error:
                encoded.append(error.reason)
    return encoded


def _checked(model: Model, path: object) -> Scanpath:
    if not isinstance(path, Scanpath):
        raise ModelError(f"{name_of(model)} must return a foveate.Scanpath, not {type(path).__name__}")
    if fault := path.fault():
        raise ModelError(f"{name_of(model)} returned a faulty scanpath: {fault}")
    return path
