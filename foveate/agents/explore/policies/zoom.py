"""How `guided` zooms in a labelling: its scale from the examples, and its places from what it has seen."""

import math
from collections.abc import Iterator

import numpy as np

from foveate.agents.explore.scene_objects import SceneObjects
from foveate.agents.explore.view import View
from foveate.agents.explore.zoom_map import ZoomMap
from foveate.core.arrays import Array
from foveate.core.boxes import Box

USUAL_SPAN = 1.2
"""The detector boxes a thing well once it is about this many of its cells wide."""
MOST_MAGNIFICATION = 16


def magnification_for(spans: Array, wanted: float = USUAL_SPAN) -> float:
    """A power of two, so that a few more examples seldom change it and the foveas' objects can be reused."""
    return float(np.clip(2 ** round(math.log2(wanted / spans.min(initial=wanted))), 1, MOST_MAGNIFICATION))


def zooms(view: View, objects: SceneObjects, caution: float) -> Iterator[Box]:
    """Each view adds to the promise, so a crowd at the edge of one fovea draws the next."""
    ground, heard, least = ZoomMap(view.size, objects.fovea_side), 0, objects.least_promise * (1 - caution)
    while objects.zooms:
        for seen in objects.views[heard:]:
            promise = seen.promise(objects.fovea_side)
            ground.promise(seen.boxes[promise > least], promise[promise > least])
        heard = len(objects.views)
        if (fovea := ground.next_fovea(least)) is None:
            return
        yield view.aim(*fovea.centre)
