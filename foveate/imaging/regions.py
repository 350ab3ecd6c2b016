"""From a map of likeness to boxes."""

from typing import NamedTuple

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box


class Region(NamedTuple):
    box: Box
    cells: Array
    """A mask of the map's shape."""
    weight: float


def regions_of(
    alike: Array, weights: Array, frame: Box, corners: bool = False, most: int | None = None
) -> list[Region]:
    """The connected parts of a mask that is spread over `frame`, heaviest first. Those of no weight are left out.

    With `corners`, cells that touch only there are connected too.
    """
    _, labels, bounds, _ = cv2.connectedComponentsWithStats(alike.view(np.uint8), connectivity=8 if corners else 4)
    totals = np.bincount(labels.ravel(), (weights * alike).ravel())
    cell = np.tile(np.divide(frame[2:], alike.shape[::-1]), 2)
    return [
        Region(Box(*(bounds[label, :4] * cell).tolist()).moved(frame.x, frame.y), labels == label, float(totals[label]))
        for label in np.argsort(-totals, kind="stable")[:most]
        if totals[label] > 0
    ]
