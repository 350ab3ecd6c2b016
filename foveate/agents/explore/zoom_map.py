"""Where in a picture a zoom is worth its cost. Foveas lie on a fixed lattice, so that their objects can be reused."""

import math

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size

CELLS = 8
"""Along the side of a fovea. Those at its edge do not count as seen, since a thing there may be cut."""
STRIDE = 2
"""The lattice has a fovea at every so many cells."""


class ZoomMap:
    def __init__(self, size: Size, side: int) -> None:
        self._size, self._side, self._cell = size, side, side / CELLS
        shape = [max(math.ceil(length / self._cell), 1) for length in size[::-1]]
        self._promise, self._unseen = np.zeros(shape, np.float32), np.ones(shape, bool)

    def promise(self, boxes: Array, values: Array) -> None:
        """The cells under each box are at least this promising."""
        starts = (boxes[:, :2] / self._cell).astype(int).clip(0)
        ends = np.ceil((boxes[:, :2] + boxes[:, 2:]) / self._cell).astype(int).clip(0)
        for (left, top), (right, bottom), value in zip(starts.tolist(), ends.tolist(), values.tolist(), strict=True):
            np.maximum(part := self._promise[top:bottom, left:right], value, out=part)

    def next_fovea(self, least: float) -> Box | None:
        """The one that shows most of the unseen ground with at least this promise, which then counts as seen."""
        wanted = self._unseen & (self._promise >= least)
        if not wanted.any():
            return None
        # The most promising cell must be shown. Squaring lets a few sure cells outweigh many faint ones.
        worth = wanted * (self._promise**2 + 1e-9)
        row, column = np.unravel_index(worth.argmax(), worth.shape)
        totals = cv2.integral(worth.astype(np.float64))
        (y, top, bottom), (x, left, right) = max(
            ((down, across) for down in self._showing(1, int(row)) for across in self._showing(0, int(column))),
            key=lambda pair: _sum_within(totals, *pair[0][1:], *pair[1][1:]),
        )
        self._unseen[top:bottom, left:right] = False
        return Box(x, y, self._side, self._side).shifted_inside(self._size)

    def _showing(self, axis: int, cell: int) -> list[tuple[int, int, int]]:
        """Along one axis, the foveas that show a cell: each one's start in pixels, and the cells that it shows."""
        count, foveas = self._promise.shape[1 - axis], []
        last = max(count - CELLS, 0)
        for start in sorted({*range(0, last, STRIDE), last}):
            first, end = start + (start > 0), count if start == last else start + CELLS - 1
            if first <= cell < end:
                foveas.append((self._size[axis] if 0 < start == last else round(start * self._cell), first, end))
        # Of foveas that show as much, the one with the cell nearest its middle is taken.
        return sorted(foveas, key=lambda fovea: abs(fovea[1] + fovea[2] - 2 * cell - 1))


def foveas_on(boxes: Array, size: Size, side: int, most: int) -> list[Box]:
    """A few foveas that between them show the middles of these boxes."""
    ground = ZoomMap(size, side)
    ground.promise(np.pad(boxes[:, :2] + boxes[:, 2:] / 2, ((0, 0), (0, 2)), constant_values=1e-3), np.ones(len(boxes)))
    return [fovea for _ in range(most) if (fovea := ground.next_fovea(1))]


def tiling_count(size: Size, side: int) -> int:
    """About how many foveas show all of a picture."""
    return math.prod(max(math.ceil((length / side * CELLS - 2) / (CELLS - 2)), 1) for length in size)


def _sum_within(totals: Array, top: int, bottom: int, left: int, right: int) -> float:
    return float(totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left])
