"""Box regression: moving the detector's boxes to where the user would draw them."""

import numpy as np

from foveate.core.arrays import Array

MOST_GROWTH = 1.0
"""A side grows or shrinks by a factor of e at most."""


def shifts_to(boxes: Array, true: Array) -> Array:
    """As in R-CNN: the centre's shift in the box's own sides, and the logs of the sides' growth."""
    centres = (true[:, :2] + true[:, 2:] / 2 - boxes[:, :2]) / boxes[:, 2:] - 0.5
    return np.hstack([centres, np.log(true[:, 2:] / boxes[:, 2:])])


def shifted(boxes: Array, shifts: Array) -> Array:
    sides = boxes[:, 2:] * np.exp(shifts[:, 2:].clip(-MOST_GROWTH, MOST_GROWTH))
    return np.hstack([boxes[:, :2] + boxes[:, 2:] * (0.5 + shifts[:, :2]) - sides / 2, sides])
