"""Non-maximum suppression: one box for each instance of each concept."""

from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import overlaps, unsuppressed

LEAST_SCORE = 0.04
"""An object that scores less for a concept is no candidate for it."""
MOST_OBJECTS = 3000
"""Only the best objects of a picture are compared with each other, which bounds the memory."""
SAME_INSTANCE = 0.4
"""A candidate that overlaps a better one of its concept by more than this is the same instance."""
VOTING = 0.5
"""The candidates that overlap the kept one by more than this are averaged into its box."""


class Instances(NamedTuple):
    """Best first."""

    rows: Array
    concepts: Array
    boxes: Array
    votes: Array
    """The sum of the scores of the candidates that agree on each, over its own."""


def instances(boxes: Array, scores: Array) -> Instances:
    """`scores` is (objects, concepts)."""
    best = scores.max(axis=1, initial=0)
    likely = np.argsort(-best, kind="stable")[: min((best > LEAST_SCORE).sum(), MOST_OBJECTS)]
    boxes, scores = boxes[likely].astype(np.float32), scores[likely]
    fits, (rows, concepts) = overlaps(boxes, boxes), np.nonzero(scores > LEAST_SCORE)
    order = np.argsort(-scores[rows, concepts], kind="stable")
    kept = order[unsuppressed(fits <= SAME_INSTANCE, rows[order].tolist(), concepts[order].tolist())]
    rows, concepts = rows[kept], concepts[kept]
    voters = (fits[rows] > VOTING) * scores.T[concepts].clip(0)
    averaged = voters**2 @ boxes / (voters**2).sum(axis=1, keepdims=True)
    return Instances(likely[rows], concepts, averaged, voters.sum(axis=1) / scores[rows, concepts])
