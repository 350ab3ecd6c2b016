"""What a sweep's finds teach it of the target's appearance, size and turn, and the finds that follow from that."""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from foveate.agents.explore.fovea import FOVEA_CONTEXT, Fovea
from foveate.agents.explore.lattices import correlation_map, peaks
from foveate.agents.explore.target import Glimpse, Target
from foveate.agents.explore.templates import latest_pixels
from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box, shared_areas
from foveate.core.detections import Detection
from foveate.core.model import DenseModel
from foveate.imaging.grids import coverage, grid_size

Learned = Literal["look", "size", "turn"]
SPAN = 2.8
"""How many patches wide the target is at the fovea."""
FOVEA_PATCHES = 16
"""The patches along the side of a sweep's fovea."""
MOST_PATCHES = 28
"""A long, thin target gets a wider fovea, up to this many."""
POINTS = 3
"""A map of likeness has this many points along a patch, so that a box is placed more finely than the patches are."""
MARGIN = 3
"""The map reaches this many patches into the neighbouring glimpses, for things that lie across an edge."""
SIZES = [1.3**step for step in range(-2, 5)]
"""The sizes that are tried, as multiples of the usual one."""
SPILLS = [1.14**step for step in range(6)]
"""Likeness spreads beyond a thing's edge. These are the factors that are tried for how far."""
CORE = 0.8
"""A box is judged by its middle, which has this share of its sides."""
RING = 0.7
"""It is judged against a ring round it, whose width is this share of its shorter side."""
RING_WEIGHT = 0.4
"""The ring counts for less than the middle, because instances may stand side by side."""
SMALLER = 0.5
"""The score lost for each factor of e below the usual size. It is large, since any part of a thing is like it."""
LARGER = 0.15
"""The score lost for each factor of e above the usual size."""
TURNED = 0.03
"""The score lost for a quarter turn that no detection has shown yet."""
FAINT = 0.08
"""A peak that scores less is no candidate."""
LIKE_THE_EXAMPLES = 0.3
"""A detection teaches the classifier only if it has this share of the examples' own likeness, lest it drift."""
MOST_TRUSTED = 40
"""At most this many of the best detections teach it."""
ROUNDS = 2
"""How often it learns from its detections and then detects again."""
NEAR_COPY = 0.6
"""If a box's pixels correlate this well with the example's, the correlation places it."""
PLACINGS = 21
"""The places along each side that are tried for such a copy."""
SAME_THING = 0.1
"""Two finds are one if they share this much of the smaller."""
SWEPT = "swept"
"""The name of the note in which an explorer shares a `Swept`."""


class Swept(NamedTuple):
    """What one fixation of a sweep took in."""

    glimpse: Glimpse
    pixels: Array
    finds: list[Detection]
    accept: float


class SweepClassifier:
    """Patches are compared less the mean of all that the fovea has seen, so that the ground counts for nothing."""

    def __init__(self, target: Target, model: DenseModel, usual: Box, learns: Collection[Learned]) -> None:
        self._model, self._usual, self._learns = model, usual, learns
        self._cell = math.sqrt(usual.area) / SPAN
        patches = min(max(FOVEA_PATCHES, 2.5 * max(usual[2:]) / self._cell), MOST_PATCHES)
        self.side = patches * self._cell
        """Of the fovea, in the scene's pixels."""
        self.glimpses: list[Glimpse] = []
        self._pixels: dict[Box, Array] = {}
        self._template = latest_pixels(target)
        self._examples = target.learn((SweepClassifier, patches), lambda: examples_at(target, model, SPAN, patches))
        self._grounds = [glimpse.grid.mean(axis=(0, 1)) for glimpse, _ in self._examples]
        self._finds: list[Detection] = []
        self._size, self._turned, self._adopted = 1.0, False, 0
        self._spill = 1.0
        """Features spill over a thing's edges. The first example seems this many times as large as it is."""
        self._learn()

    def aim(self, x: float, y: float) -> Box:
        """A box whose fovea holds several of the things."""
        return Box.around(x, y, self.side / FOVEA_CONTEXT, self.side / FOVEA_CONTEXT)

    def see(self, fovea: Fovea, accept: float) -> Swept:
        """Encode the fovea, and find every candidate in it."""
        pixels = fovea.pixels(grid_size(fovea.box[2:], fovea.box.area / self._cell**2, self._model.patch))
        self._keep(swept := Swept(Glimpse(fovea.box, self._model.grid(pixels)), pixels, [], accept))
        self._learn()
        self._finds = _suppressed(self._finds + (new := self._candidates(swept.glimpse)))
        return swept._replace(finds=new)

    def adopt(self, shared: Sequence[Swept]) -> None:
        """Take in the fixations of the others in its team, to learn from next time. `shared` is all of them so far."""
        new, self._adopted = shared[self._adopted :], len(shared)
        for swept in new:
            self._keep(swept)
        if new:
            self._finds = _suppressed(self._finds + [find for swept in new for find in swept.finds])

    def _keep(self, swept: Swept) -> None:
        self._pixels[swept.glimpse.box], self._accept = swept.pixels, swept.accept
        self.glimpses.append(swept.glimpse)
        self._grounds.append(swept.glimpse.grid.mean(axis=(0, 1)))

    def reconsidered(self) -> list[Detection]:
        """Every glimpse judged again, since the early ones were seen before much had been learned."""
        self._finds = []
        for _ in range(1 + ROUNDS):
            self._learn()
            self._finds = _suppressed([find for glimpse in self.glimpses for find in self._candidates(glimpse)])
        return _suppressed([self._placed(find) if find.accepted else find for find in self._finds])

    def likeness(self, glimpse: Glimpse) -> Array:
        """Of each of its patches: 1 for the examples themselves, and about 0 on the ground."""
        if id(glimpse) not in self._likeness:
            lengths = np.sqrt((1 - 2 * (glimpse.grid @ self._ground) + self._ground @ self._ground).clip(1e-6))
            self._likeness[id(glimpse)] = (glimpse.grid @ self._sought - self._ground @ self._sought) / lengths
        return self._likeness[id(glimpse)]

    def _learn(self) -> None:
        """Only a find that is like the examples themselves may teach, or each mistake would invite the next."""
        self._ground = np.mean(self._grounds, axis=0)
        given = np.array([mean_within(*each, self._ground) for each in self._examples])
        anchor = unit(unit(given).mean(axis=0))
        own = max(float((given @ anchor).mean()), 1e-6)
        accepted = [find.box for find in self._finds[:MOST_TRUSTED] if find.accepted]
        seen = {box: mean_within(self._showing(box), box, self._ground) for box in accepted}
        trusted = [box for box, glimpse in seen.items() if glimpse @ anchor >= LIKE_THE_EXAMPLES * own]
        glimpses = np.array([*given, *(seen[box] for box in trusted if "look" in self._learns)])
        self._sought = unit(unit(glimpses).mean(axis=0)) / own
        self._likeness: dict[int, Array] = {}
        if trusted and "size" in self._learns:
            self._size = math.sqrt(np.median([box.area for box in trusted]) / self._usual.area)
        self._spill = self._seeming(*self._examples[0])
        self._turned = any((box.w > box.h) != (self._usual.w > self._usual.h) for box in trusted)

    def _placed(self, find: Detection) -> Detection:
        """A near copy of the example is boxed by its pixels, and comes before the others of its kind."""
        frame, near = self._showing(find.box).box, Box.around(*find.box.centre, *self._usual.grown(0.8)[2:])
        shape = self._usual[2:]
        fits = correlation_map(self._template, self._pixels[frame], frame, shape, near, (PLACINGS, PLACINGS))
        fit, box = peaks(fits, near, shape, 1)[0]
        if fit < NEAR_COPY or not frame.holds(*box.centre):
            return find
        return Detection(box, min(find.score + fit - NEAR_COPY, 1), True)

    def _showing(self, box: Box) -> Glimpse:
        return min(self.glimpses, key=lambda glimpse: math.dist(glimpse.box.centre, box.centre))

    def _seeming(self, glimpse: Glimpse, box: Box) -> float:
        step = math.sqrt(box.area) / SPAN / POINTS
        likeness = self._map([glimpse], glimpse.box, step)
        column, row = (
            (np.subtract(box.centre, glimpse.box[:2]) / step).astype(int).clip(0, np.subtract(likeness.shape[::-1], 1))
        )
        return max(
            SPILLS, key=lambda spill: _contrast(likeness, spill * box.w / step, spill * box.h / step)[row, column]
        )

    def _shapes(self) -> list[tuple[float, float, float]]:
        """Each width and height that a thing may have, and the score that it loses for them."""
        _, _, w, h = self._usual.grown(self._size)
        turns = [(w, h, 0.0)] + [(h, w, 0.0 if self._turned else TURNED)] * ("turn" in self._learns and w != h)
        return [
            (size * across, size * down, lost + max(LARGER * math.log(size), -SMALLER * math.log(size)))
            for size in SIZES
            for across, down, lost in turns
        ]

    def _candidates(self, glimpse: Glimpse) -> list[Detection]:
        step, frame = self._cell / POINTS, glimpse.box.widened(MARGIN * self._cell)
        likeness, finds = self._map(self.glimpses, frame, step), []
        for w, h, lost in self._shapes():
            scores = _contrast(likeness, self._spill * w / step, self._spill * h / step) - lost
            for row, column in np.argwhere((scores >= cv2.dilate(scores, np.ones((3, 3)))) & (scores > FAINT)).tolist():
                x, y, score = frame.x + (column + 0.5) * step, frame.y + (row + 0.5) * step, float(scores[row, column])
                if glimpse.box.holds(x, y):
                    finds.append(Detection(Box.around(x, y, w, h), min(score, 1.0), score >= self._accept))
        return _suppressed(finds)

    def _map(self, glimpses: Sequence[Glimpse], frame: Box, step: float) -> Array:
        """The likeness over a frame, from every glimpse that meets it. Each counts least at its edges."""
        size = round(frame.w / step), round(frame.h / step)
        total = np.zeros((size[1], size[0], 2), np.float32)
        for glimpse in (glimpse for glimpse in glimpses if glimpse.box.shared_area(frame)):
            box, grid = glimpse
            inward = (np.minimum(np.arange(n), np.arange(n)[::-1]) + 0.5 for n in grid.shape[:2])
            weights = np.outer(*inward)
            planes = np.dstack([self.likeness(glimpse) * weights, weights]).astype(np.float32)
            scale = np.divide(box[2:], grid.shape[1::-1]) / step
            placing = np.column_stack([np.diag(scale), np.subtract(box[:2], frame[:2]) / step + (scale - 1) / 2])
            total += cv2.warpAffine(planes, placing, size)
        likeness: Array = total[..., 0] / total[..., 1].clip(1e-3)
        return likeness


def examples_at(target: Target, model: DenseModel, span: float, patches: float) -> list[tuple[Glimpse, Box]]:
    """Each example, `span` patches wide, amid as much of its picture as a square of `patches` a side holds."""
    seen = []
    for picture, box in target.samples:
        frame = box.surroundings(picture.size, patches / span)
        size = grid_size(frame[2:], span**2 * frame.area / box.area, model.patch)
        seen.append((Glimpse(frame, target.grid(model, picture.view(size, frame))), box))
    return seen


def mean_within(glimpse: Glimpse, box: Box, ground: Array) -> Array:
    weights = coverage(glimpse.grid.shape, glimpse.box, box) ** 2
    inside = weights > 0
    mean: Array = weights[inside] @ unit(glimpse.grid[inside] - ground) / max(float(weights.sum()), 1e-9)
    return mean


def _contrast(likeness: Array, w: float, h: float) -> Array:
    """For a box about each point: the likeness within it, less some of that round it."""

    def mean(across: float, down: float) -> tuple[Array, int]:
        sides = round(across) | 1, round(down) | 1
        return cv2.blur(likeness, sides), sides[0] * sides[1]

    wider = RING * min(w, h)
    (core, _), (box, inner), (whole, outer) = mean(CORE * w, CORE * h), mean(w, h), mean(w + wider, h + wider)
    scores: Array = core - RING_WEIGHT * (whole * outer - box * inner) / max(outer - inner, 1)
    return scores


def _suppressed(finds: Sequence[Detection]) -> list[Detection]:
    """The best on each thing, best first."""
    ranked = sorted(finds, key=lambda find: -find.score)
    boxes, kept = np.array([find.box for find in ranked]).reshape(-1, 4), []
    areas, free = boxes[:, 2] * boxes[:, 3], np.ones(len(ranked), bool)
    for row, find in enumerate(ranked):
        if free[row]:
            kept.append(find)
            free &= shared_areas(boxes[row, None], boxes)[0] <= SAME_THING * np.minimum(areas, areas[row])
    return kept
