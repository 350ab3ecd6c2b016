"""Each concept's threshold, and the promise that is worth a zoom, from photos that the classifier has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveate.agents.classifier.classifier import USUAL_THRESHOLD, Classifier
from foveate.agents.classifier.confidence import Scored
from foveate.agents.classifier.nms import Instances
from foveate.agents.classifier.ridge import drawn
from foveate.agents.classifier.training_set import FITTING, REJECTED, Annotated, TrainingPhoto
from foveate.core.arrays import Array, sigmoid
from foveate.core.boxes import overlaps, shared_areas

MOST_PHOTOS = 60
"""More would hardly move a threshold."""
SHARED_DOUBT = 0.7
"""Before any photo is checked, all the thresholds may be off together by about this much, in log odds."""
OWN_DOUBT = 0.5
"""Each may be off by about this much more."""
NEWTON_STEPS = 30
USUAL_PROMISE = 0.1
"""Ground with less promise than this is passed over. Scores hardly rise above it on ground that holds nothing."""
MARGIN = 0.4
"""A small box would surely have drawn a zoom if the bar were this share of its promise."""


def calibrated(classifier: Classifier, photos: Sequence[TrainingPhoto], folds: Array) -> Classifier:
    count = len(classifier.concepts.examples)
    # Examples are chosen for being clear, so they would drag a threshold down. Reviewed boxes are not.
    reviewed = np.isin(np.arange(count), np.concatenate([said.concepts[~said.wanted] for said, _ in photos]))
    telling = np.array([s.finished.any() or reviewed[s.concepts].any() or s.small.any() for s, _ in photos], bool)
    # If all the small things are in one photo, it cannot be left out, and only shows the most that can be foreseen.
    can_leave_out = len({fold for fold, (said, _) in zip(folds, photos, strict=True) if said.small.any()}) > 1
    checked, promises = [np.zeros((0, 3))], []
    for place in np.flatnonzero(telling)[drawn(np.ones(telling.sum()), MOST_PHOTOS)].tolist():
        (said, read), fold = photos[place], int(folds[place])
        overview, zooms = ([classifier.score(view, fold) for view in views] for views in read())
        found, odds = classifier.instances([*overview, *zooms])
        right, known = _verdicts(found, odds, said, reviewed)
        known &= classifier.concepts.usual_score[found.concepts] > 0
        checked.append(np.column_stack([found.concepts, odds, right])[known])
        if said.small.any():
            overview = overview if can_leave_out else [classifier.score(view) for view in read().overview]
            promises.append(_promises_at(said, overview))
    thresholds = USUAL_THRESHOLD - _biases(np.concatenate(checked), count)
    small = np.concatenate([said.concepts[said.small] for said, _ in photos])
    large = np.setdiff1d(np.flatnonzero(classifier.concepts.examples), small)
    return replace(classifier, thresholds=thresholds, least_promise=_least_promise(promises, len(large)))


def _least_promise(promises: Sequence[Array], large_concepts: int) -> float:
    """A low bar tiles every photo, so one odd example among many concepts must not set it.

    Each small box votes for the bar that would have shown it, and each concept that needs no zoom for the usual one.
    """
    votes = np.concatenate([*(MARGIN * each for each in promises), np.full(large_concepts, USUAL_PROMISE)])
    return min(float(np.median(votes)), USUAL_PROMISE) if len(votes) else USUAL_PROMISE


def _verdicts(found: Instances, odds: Array, said: Annotated, reviewed: Array) -> tuple[Array, Array]:
    """Whether each instance is right, and whether the user's boxes settle that."""
    fits = overlaps(found.boxes, said.boxes) * (found.concepts[:, None] == said.concepts)
    right, order = np.zeros(len(odds), bool), np.argsort(-odds, kind="stable")
    for fitting in (fits[order][:, said.wanted] >= FITTING).T:
        right[order[fitting][:1]] = True
    marked = right | (fits[:, ~said.wanted] > REJECTED).any(axis=1)
    return right, said.finished[found.concepts] | (marked & reviewed[found.concepts])


def _promises_at(said: Annotated, overview: Sequence[Scored]) -> Array:
    """For each small box, the best promise of an object on it."""
    seen = Scored.joined(overview)
    touching = shared_areas(said.boxes[said.small], seen.boxes) > 0
    promises: Array = (touching * seen.promise(said.fovea_side)).max(axis=1, initial=0)
    return promises


def _biases(checked: Array, count: int) -> Array:
    """What to add to each concept's log odds: a logistic regression with a Gaussian prior, by Newton's method."""
    concepts, odds, right = checked[:, 0].astype(int), checked[:, 1], checked[:, 2]
    precision, biases = np.linalg.inv(SHARED_DOUBT**2 + OWN_DOUBT**2 * np.eye(count)), np.zeros(count)
    for _ in range(NEWTON_STEPS):
        chances = sigmoid(odds + biases[concepts])
        slope = np.bincount(concepts, right - chances, count) - precision @ biases
        curvature = np.diag(np.bincount(concepts, chances * (1 - chances), count)) + precision
        # A full step can overshoot, where the chances are near 0 or 1.
        biases += np.linalg.solve(curvature, slope).clip(-0.5, 0.5)
    return biases
