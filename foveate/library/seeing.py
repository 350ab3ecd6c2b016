"""Asking a model for a scanpath, and checking what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foveate.agents.guard import blamed_on, name_of
from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.cores import quiet_blas, using_cores
from foveate.core.errors import ModelError
from foveate.core.model import Model, Picture
from foveate.core.tokens import Scanpath
from foveate.imaging.pictures import ImageLike, Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.plugins.registry import Spec, resolve
from foveate.store.catalogue import Catalogue, as_stored


def scanpath(image: ImageLike, model: Spec = "dinov2") -> Scanpath:
    """Where a model looks in an image, and when."""
    return see(resolve("model", model), open_picture(image))


def see(model: Model, picture: Picture) -> Scanpath:
    with quiet_blas, blamed_on(model, "scanpath", ModelError):
        return _checked(model, model.scanpath(picture))


def stored_scanpath(catalogue: Catalogue, photo: Photo) -> Scanpath | None:
    return catalogue.scanpaths([photo.digest])[0] if photo.digest and catalogue.has(photo.digest) else None


def see_box(model: Model, picture: Picture, box: Box, whole: Scanpath | None) -> Scanpath:
    """`whole` is the picture's stored scanpath, which saves a pass."""
    if not hasattr(model, "focus"):
        return replace(see(model, Crop(picture, box)), has_gist=False)
    with blamed_on(model, "focus", ModelError):
        return _checked(model, model.focus(picture, box, whole or as_stored(see(model, picture))))


def encode_files(model: Model, contents: Sequence[bytes]) -> list[Scanpath | str]:
    """Each file's scanpath, or the reason why it cannot be read. It takes one core."""
    encoded: list[Scanpath | str] = []
    with using_cores(1):
        for content in contents:
            try:
                encoded.append(as_stored(see(model, Photo(content))))
            except UnreadableImageError as error:
                encoded.append(error.reason)
    return encoded


def _checked(model: Model, path: object) -> Scanpath:
    if not isinstance(path, Scanpath):
        raise ModelError(f"{name_of(model)} must return a foveate.Scanpath, not {type(path).__name__}")
    if fault := path.fault():
        raise ModelError(f"{name_of(model)} returned a faulty scanpath: {fault}")
    return path


@dataclass
class Crop:
    picture: Picture
    box: Box

    def __post_init__(self) -> None:
        self.size: Size = int(self.box.w), int(self.box.h)

    def view(self, size: Size, box: Box | None = None) -> Array:
        inner = self.box if box is None else Box(*np.add(box, (self.box.x, self.box.y, 0, 0)))
        return self.picture.view(size, inner)
