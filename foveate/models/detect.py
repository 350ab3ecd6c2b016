"""One pass over a picture or a fovea: the detector boxes its objects, and the model describes each."""

import numpy as np

from foveate.core.arrays import Array, unit
from foveate.core.blame import blamed_on, name_of
from foveate.core.boxes import Box, Size, overlaps, unsuppressed
from foveate.core.capabilities import capabilities
from foveate.core.errors import ModelError
from foveate.core.model import DenseModel, Picture
from foveate.core.objects import FOVEA_SHARE, Detector, Objects
from foveate.imaging.grids import pooled

VERSION = 1
"""Raise this when a pass changes, so that kept objects are not reused."""
MOST_OBJECTS = 300
"""Of a pass. With more, the rounding that keeps them within their room would begin to show."""
REPEAT = 0.85
"""A box that overlaps a likelier one by more than this is dropped."""
GRID_SIDE = 32
"""The patches along the long side of a whole picture, in the model's grid."""


def detect(detector: Detector, model: DenseModel, picture: Picture, is_fovea: bool) -> Objects:
    """The likeliest first, with boxes in the picture's pixels."""
    share = FOVEA_SHARE if is_fovea else 1
    pixels = picture.view(_size(picture.size, share * detector.side / detector.patch, detector.patch))
    with blamed_on(detector, "detect", ModelError):
        found = detector.detect(pixels)
    objects = _distinct(_placed(_checked(found, detector), picture.size))
    with blamed_on(model, "grid", ModelError):
        grid = unit(model.grid(picture.view(_size(picture.size, share * GRID_SIDE, model.patch))))
    descriptions = [unit(pooled(grid, Box(0, 0, *picture.size), objects.boxes))]
    if describer := capabilities(model).box_describer:
        with blamed_on(model, "describe_boxes", ModelError):
            descriptions.append(unit(describer.describe_boxes(picture, objects.boxes)))
    return objects._replace(descriptions=tuple(descriptions))


def _size(size: Size, cells: float, patch: int) -> Size:
    width, height = (max(round(round(cells) * side / max(size)), 1) * patch for side in size)
    return width, height


def _checked(found: object, detector: Detector) -> Objects:
    culprit = f"{name_of(detector)}.detect"
    if not isinstance(found, Objects):
        raise ModelError(f"{culprit} must return foveate.Objects, not {type(found).__name__}")
    boxes, objectness, embeddings, offsets = columns = [np.asarray(column, np.float32) for column in found[:4]]
    count = objectness.size
    if (boxes.shape, objectness.shape, embeddings.shape[:-1], offsets.shape) != ((count, 4), *[(count,)] * 3):
        shapes = ", ".join(str(column.shape) for column in columns)
        raise ModelError(f"{culprit} must give arrays of (n, 4), (n,), (n, d) and (n,), not {shapes}")
    if not all(np.isfinite(column).all() for column in columns):
        raise ModelError(f"{culprit} gave a value that is NaN or infinite")
    if boxes.max(initial=0) > 10:
        raise ModelError(f"{culprit} must give boxes in fractions of the picture, not in pixels")
    return Objects(boxes, objectness, embeddings, offsets)


def _placed(objects: Objects, size: Size) -> Objects:
    shares = objects.boxes
    corners = np.hstack([shares[:, :2], shares[:, :2] + shares[:, 2:]]).clip(0, 1) * np.tile(size, 2)
    sides = (corners[:, 2:] - corners[:, :2]).clip(1)
    return objects._replace(boxes=np.hstack([np.minimum(corners[:, :2], size - sides), sides]))


def _distinct(objects: Objects) -> Objects:
    order: Array = np.argsort(-objects.objectness, kind="stable")[: 10 * MOST_OBJECTS]
    apart = overlaps(objects.boxes[order], objects.boxes[order]) <= REPEAT
    return objects.rows(order[unsuppressed(apart, range(len(order)), [0] * len(order))[:MOST_OBJECTS]])
