"""From the user's boxes to rows that can be learned from: the objects near them, and those that are no such thing."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveate.agents.classifier.features import FeatureSpace
from foveate.agents.classifier.ridge import drawn
from foveate.agents.classifier.words import Words
from foveate.core.arrays import Array
from foveate.core.boxes import overlaps, shared_areas
from foveate.core.objects import Objects

LOOSE = 0.35
"""An object that overlaps a true box by less is no instance of it, but a part, a group or a neighbour."""
TIGHT = 0.7
"""One that overlaps it by this much is fully an instance."""
FITTING = 0.5
"""The usual measure of having found a box. The best object for a true box is fully an instance from this overlap."""
NEAR = 0.1
"""In a photo that is not finished, only objects that overlap one of the user's boxes by this much are known."""
NESTED = 0.8
"""So are those that hold it or lie in it, which is when they share this much of the smaller box."""
FAR = 0.02
"""That holds only down to this overlap, since a tiny thing on a large one is something else."""
REJECTED = 0.6
"""An object that overlaps a rejected box by this much is rejected with it."""
REJECTED_WEIGHT = 3
"""It counts for more, since a wanted box has several objects that speak for it, and a rejected one has few."""
UNKNOWN_WEIGHT = 0.08
"""Objects that nobody has reviewed are taken to be no such thing, but count for this little, since some are."""
NEAR_ROWS = 16_000
"""The most rows near the user's boxes. With thousands of boxes, each keeps fewer of its near misses."""
OTHER_ROWS = 4000
"""The most rows of the other objects in finished photos."""
UNKNOWN_ROWS = 600
"""The most rows of the objects that nobody has reviewed."""
LIKELY_OBJECTS = 20
"""The detector's first objects are the likeliest to be mistaken for a thing. Later ones are drawn ever less often."""


class Annotated(NamedTuple):
    """What the user has said of one photo. Concepts go by their places in the list."""

    boxes: Array
    concepts: Array
    wanted: Array
    small: Array
    """Whether each is a wanted box that is too small to be made out in the whole picture."""
    finished: Array
    """For each concept, whether the wanted boxes are all there is."""
    fovea_side: int = 0
    """In pixels, if any box is small."""


class Views(NamedTuple):
    overview: Sequence[Objects]
    """The objects of the whole picture, and then of its tiles if it is a long one."""
    zooms: Sequence[Objects] = ()


class TrainingPhoto(NamedTuple):
    said: Annotated
    views: Callable[[], Views]
    """They are read only while they are needed, since there may be thousands of photos."""


class TrainingSet:
    """A row for each object that is learned from."""

    def __init__(self, photos: Sequence[TrainingPhoto], folds: Array, space: FeatureSpace, words: Words) -> None:
        boxes, finished = sum(len(said.boxes) for said, _ in photos), sum(said.finished.any() for said, _ in photos)
        columns = []
        for said, read in photos:
            views = [view for kind in read() for view in kind]
            seen, ranks = Objects.joined(views), np.concatenate([np.arange(len(view.boxes)) for view in views])
            others = OTHER_ROWS / finished if said.finished.any() else UNKNOWN_ROWS / (len(photos) - finished)
            near = NEAR_ROWS * len(said.boxes) / boxes
            chosen, weights = _chosen_rows(seen.boxes, said, ranks, math.ceil(near), math.ceil(others))
            kept = seen.rows(chosen)
            columns.append((space.features(kept), kept.boxes, weights, words.chances(kept)))
        self.features, self.boxes, self.weights, self.chances = map(np.concatenate, zip(*columns, strict=True))
        counts = [len(weights) for _, _, weights, _ in columns]
        self.folds, ends = np.repeat(folds, counts), np.cumsum(counts)
        self.photos = [
            (slice(end - count, end), said) for end, count, (said, _) in zip(ends, counts, photos, strict=True)
        ]
        """Each photo's rows, with what the user has said of it."""

    def targets(self, boxes: Array) -> tuple[Array, Array]:
        """(rows, concepts): how far each row's box is an instance, from 0 to 1, and whether that is known."""
        targets, known = zip(*(_targets(boxes[own], said) for own, said in self.photos), strict=True)
        return np.concatenate(targets), np.concatenate(known)

    def hold_small_things(self) -> Array:
        """Whether each row's box holds one of the things that need a zoom."""
        held = []
        for own, said in self.photos:
            boxes, small = self.boxes[own], said.boxes[said.small]
            holding = shared_areas(boxes, small) > small[:, 2:].prod(axis=1) / 2
            held.append((holding & (overlaps(boxes, small) > FAR)).any(axis=1))
        return np.concatenate(held)


def _chosen_rows(boxes: Array, said: Annotated, ranks: Array, most_near: int, most_others: int) -> tuple[Array, Array]:
    """The objects to learn from, and their weights. `ranks` are the objects' places in the detector's order."""
    fit, areas = overlaps(boxes, said.boxes), boxes[:, 2:].prod(axis=1)
    nested = shared_areas(boxes, said.boxes) > NESTED * np.minimum(areas[:, None], said.boxes[:, 2:].prod(axis=1))
    near = np.where(said.wanted, (fit > NEAR) | (nested & (fit > FAR)), fit > REJECTED).any(axis=1)
    best_fit = fit.max(axis=1, initial=0)
    close, others = np.flatnonzero(near), np.flatnonzero(~near)
    close = close[drawn(best_fit[close] ** 2, most_near)]
    others = others[drawn(1 / (ranks[others] + LIKELY_OBJECTS), most_others)]
    weights = np.repeat([1, 1 if said.finished.any() else UNKNOWN_WEIGHT], [len(close), len(others)])
    rows = np.concatenate([close, others])
    weights = np.where((fit[rows][:, ~said.wanted] > REJECTED).any(axis=1), REJECTED_WEIGHT, weights)
    return rows, weights.astype(np.float32)


def _targets(boxes: Array, said: Annotated) -> tuple[Array, Array]:
    fit = overlaps(boxes, said.boxes)
    full = fit.max(axis=0, initial=0).clip(FITTING, TIGHT)
    instance = ((fit - LOOSE) / (full - LOOSE)).clip(0, 1) * said.wanted
    targets = np.zeros((len(boxes), len(said.finished)), np.float32)
    np.maximum.at(targets.T, said.concepts, instance.T)
    known = np.tile(said.finished | ~said.finished.any(), (len(boxes), 1))
    # A box that was rejected for one concept may well be an instance of another.
    rejected = (fit > REJECTED) & ~said.wanted
    known[rejected.any(axis=1)] = said.finished
    np.logical_or.at(known.T, said.concepts, rejected.T)
    known[targets.any(axis=1)] = True
    return targets, known
