"""What an explorer remembers of its target, and how large it expects it to be."""

import math
from collections.abc import Callable

import numpy as np

from foveate.agents.view import CONTEXT, Sample, Target, surroundings
from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.model import DenseModel
from foveate.imaging.grids import grid_size
from foveate.imaging.pictures import fitted
from foveate.vision.layouts import Layout, layout_of

FIELD_PATCHES = 640
FIELD_SPAN = 2.0
"""Where a field is narrowed to suit a small target, the target is this many patches wide in it."""
LEAST_SPAN = 1.0
CLOSE_SPAN = 4.0
CUT_OUT, CUT_OUT_MARGIN = 0.6, 4
PIXELS_SIDE = 64
SIZE_PENALTY, MOST_SIZE_PENALTY = 0.15, 0.08


def close_size(frame: Box, thing: Box, patch: int) -> Size:
    """The size at which a close look sees a frame round a thing."""
    return grid_size(
        frame[2:], min(max(CLOSE_SPAN**2 * frame.area / thing.area, 36), (CLOSE_SPAN * CONTEXT) ** 2), patch
    )


def field_layout(target: Target, model: DenseModel) -> Layout:
    """Features depend on their context, so the target is seen within its picture, as it will be in a field."""

    def look(sample: Sample) -> tuple[Box, Size]:
        frame = Box(0, 0, *sample.picture.size)
        if FIELD_PATCHES * sample.box.area / frame.area < LEAST_SPAN**2:
            frame = surroundings(sample.box, sample.picture.size, math.sqrt(FIELD_PATCHES) / FIELD_SPAN)
        return frame, grid_size(frame[2:], FIELD_PATCHES, model.patch)

    return target.learn(field_layout, lambda: _layout(target, model, look))


def close_layout(target: Target, model: DenseModel) -> Layout:
    def look(sample: Sample) -> tuple[Box, Size]:
        frame = surroundings(sample.box, sample.picture.size)
        return frame, close_size(frame, sample.box, model.patch)

    return target.learn(close_layout, lambda: _layout(target, model, look))


def latest_pixels(target: Target) -> Array:
    picture, box = target.samples[-1]
    return target.learn(latest_pixels, lambda: picture.view(fitted(box[2:], PIXELS_SIDE), box))


def expected_boxes(target: Target, scene: Size) -> list[Box]:
    """The target at its own size in pixels, and at its own share of the picture."""
    picture, box = target.samples[-1]
    return [box, box.grown(math.sqrt(scene[0] * scene[1] / (picture.size[0] * picture.size[1])))]


def size_penalty(target: Target, scene: Size, area: float) -> float:
    """Features say little about exact size, so the expected sizes are mildly favoured."""
    surprise = min(abs(math.log(area / box.area)) / 2 for box in expected_boxes(target, scene))
    return MOST_SIZE_PENALTY * math.tanh(SIZE_PENALTY * surprise / MOST_SIZE_PENALTY)


def _layout(target: Target, model: DenseModel, look: Callable[[Sample], tuple[Box, Size]]) -> Layout:
    layouts = []
    for sample in target.samples:
        if sample.box.area > CUT_OUT * sample.picture.size[0] * sample.picture.size[1]:
            layouts.append(_cut_out_layout(target, model, sample))
        else:
            frame, size = look(sample)
            layouts.append(layout_of(target.grid(model, sample.picture.view(size, frame)), frame, sample.box))
    return Layout(*np.mean(layouts, axis=0))


def _cut_out_layout(target: Target, model: DenseModel, sample: Sample) -> Layout:
    """A thing that fills its picture is seen on a plain ground, since in a scene it will not fill the view."""
    own = sample.picture.view(grid_size(sample.box[2:], CLOSE_SPAN**2, model.patch), sample.box)
    margin = CUT_OUT_MARGIN * model.patch
    grid = target.grid(model, np.pad(own, ((margin, margin), (margin, margin), (0, 0)), constant_values=128))
    return layout_of(grid[CUT_OUT_MARGIN:-CUT_OUT_MARGIN, CUT_OUT_MARGIN:-CUT_OUT_MARGIN], sample.box, sample.box)
