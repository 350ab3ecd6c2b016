"""Where a sweep looks next, judged from one coarse glimpse of the whole scene."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from foveate.agents.explore.sweep.classifier import FOVEA_PATCHES, SPAN, SweepClassifier, examples_at, mean_within
from foveate.agents.explore.target import Glimpse, Target
from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box
from foveate.core.model import DenseModel

CELLS = 7
"""Along the side of what a fovea covers. Its edge, an eighth of it, is seen again by the next."""
ON_A_THING = 0.45
"""A patch that the fovea finds this like the target teaches the periphery what the target looks like from afar."""
RIDGE = 3.0
"""The regression's penalty. It is strong, because only a few patches have been seen both ways."""
OTHER_STRIPS = 0.1
"""An explorer that has a strip of the scene values ground in the others at this share, so it sweeps its own first."""


class Periphery:
    """It starts from how the example looks from afar, and learns from the fovea which ground is empty."""

    def __init__(
        self, overview: Glimpse, target: Target, model: DenseModel, classifier: SweepClassifier, span: float
    ) -> None:
        self._scene, self._classifier, self._shape = overview.box, classifier, overview.grid.shape[1::-1]
        ground = overview.grid.mean(axis=(0, 1))
        self._patches = unit(overview.grid - ground).reshape(-1, len(ground))
        # The whole of an example's picture, if that is the scene, so that its features are already known.
        reach = max(self._shape) * 1.01
        examples = target.learn((Periphery, span, reach), lambda: examples_at(target, model, span, reach))
        likeness = self._patches @ unit(np.mean([mean_within(*each, ground) for each in examples], axis=0))
        self._guess = 0.5 * (likeness / max(float(likeness.max()), 1e-6)).clip(0) ** 2
        self._cell = classifier.side / (CELLS + 1)
        self._size = math.ceil(self._scene.w / self._cell), math.ceil(self._scene.h / self._cell)

    def best(self, by_promise: bool, claimed: Sequence[Box], strip: int, strips: int) -> tuple[float, float, float]:
        """The x and y of the ground to see next, and the most promise that is left anywhere: 0 once all is seen.

        `claimed` are the foveas that the others of its team have chosen. The scene is cut into `strips`, and
        it starts in the one numbered `strip`.
        """
        seen, things = self._seen()
        promise = self._expected(seen, things) ** 2 if by_promise else 1
        for fovea in claimed:
            seen[self._cells_in(fovea)] = 1
        unseen = (promise * (1 - seen)).astype(np.float32)
        window = min(CELLS, self._size[0]), min(CELLS, self._size[1])
        totals = cv2.boxFilter(unseen, -1, window, anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT)
        totals = totals[: self._size[1] - window[1] + 1, : self._size[0] - window[0] + 1]
        along = int(np.argmax(totals.shape))
        own = np.indices(totals.shape)[along] * strips // totals.shape[along] == strip
        row, column = np.unravel_index((totals * np.where(own, 1, OTHER_STRIPS)).argmax(), totals.shape)
        x, y = (np.array([column, row]) + np.divide(window, 2)) / self._size * self._scene[2:]
        return float(x), float(y), float(totals.max()) * (FOVEA_PATCHES / SPAN / (CELLS + 1)) ** 2

    def _seen(self) -> tuple[Array, Array]:
        """Maps of what the fovea has covered, and of how much of that lay on the things."""
        seen, things = np.zeros((2, self._size[1], self._size[0]), np.float32)
        for glimpse in self._classifier.glimpses:
            if (part := things[cells := self._cells_in(glimpse.box)]).size:
                on = (self._classifier.likeness(glimpse) > ON_A_THING).astype(np.float32)
                part[:] = cv2.resize(on, part.shape[::-1], interpolation=cv2.INTER_AREA)
                seen[cells] = 1
        return seen, things

    def _cells_in(self, fovea: Box) -> tuple[slice, slice]:
        scale = np.divide(self._size, self._scene[2:])
        corners = np.array([fovea[:2], np.add(fovea[:2], fovea[2:])]) * scale + [[-0.25], [0.25]]
        (left, top), (right, bottom) = np.ceil(corners[0]).astype(int), corners[1].astype(int)
        return slice(top, bottom), slice(left, right)

    def _expected(self, seen: Array, things: Array) -> Array:
        """The guess, corrected by a regression from the overview's patches to what the fovea found under them."""
        covered, found = (
            cv2.resize(each, self._shape, interpolation=cv2.INTER_AREA).ravel() for each in (seen, things)
        )
        known = covered > min(0.7, 0.7 * covered.max())
        patches, error = self._patches[known], found[known] / covered[known] - self._guess[known]
        weights = np.linalg.solve(patches @ patches.T + RIDGE * np.eye(len(patches), dtype=np.float32), error)
        expected = (self._guess + self._patches @ (weights @ patches)).reshape(self._shape[::-1])
        finer: Array = cv2.resize(expected.astype(np.float32), self._size).clip(0)
        return finer
