"""Fitting the classifier. Whatever it chooses, it chooses by how well it then predicts photos that it has not seen."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from foveate.agents.classifier.calibration import calibrated
from foveate.agents.classifier.classifier import Classifier
from foveate.agents.classifier.confidence import ConceptFacts
from foveate.agents.classifier.features import FeatureSpace
from foveate.agents.classifier.regression import shifted, shifts_to
from foveate.agents.classifier.ridge import FOLDS, Regressor, Ridge, agreement, drawn
from foveate.agents.classifier.training_set import FITTING, LOOSE, TIGHT, Annotated, TrainingPhoto, TrainingSet
from foveate.agents.classifier.words import Wording, Words
from foveate.core.arrays import Array
from foveate.core.boxes import overlaps
from foveate.core.objects import Objects

SAMPLED_PHOTOS = 24
"""The feature space is fitted to this many of the user's photos at most, and to those of the background."""
CENTRES_EACH, CENTRES_RANGE = 100, (1500, 2500)
"""The regression that scores has so many centres a concept, within this range. A prediction's time goes by it."""
PENALTY = 0.3
"""Its ridge penalty. From 0.1 to 1 it makes little difference."""
IMPUTATIONS = 2
"""How often the targets that are not known are set to what the regression makes of them."""
MOVER_CENTRES = 600
MOVER_PENALTY = 1.0
"""Those of box regression, which has less to learn."""
MOVABLE = 0.25
"""An object that overlaps a true box by more than this can be moved onto it."""
STRENGTHS = np.linspace(0, 1.6, 9)
"""The factors that are tried for box regression. Where the detector's own boxes are right, it ends near 0."""
STRENGTH_DOUBT = 0.003
"""Mean overlaps that differ by about this much cannot be told apart."""
PART_WEIGHTS = (0.25, 1.0)
"""The weights that are tried for each part of the features."""
PART_DOUBT = 0.01
"""Agreements that differ by about this much cannot be told apart."""
TRIAL_ROWS, TRIAL_CENTRES = 2500, 400
"""Each weighting is tried on a smaller regression, of this size."""
USUAL_ASPECT_SPREAD = 0.4
"""That of the logs of a concept's aspects, before it has examples."""
USUAL_EXAMPLES = 2
"""It counts for this many examples."""


class Trainer:
    """`background` are photos of the folder of which nothing is known. They show what the things are not."""

    def __init__(
        self, photos: Sequence[TrainingPhoto], background: Sequence[TrainingPhoto], wordings: Sequence[Wording]
    ) -> None:
        self._photos, self._count = [*photos, *background], len(wordings)
        said = [photo.said for photo in self._photos]
        self._true_boxes = np.concatenate([each.boxes[each.wanted] for each in said])
        self._true_concepts = np.concatenate([each.concepts[each.wanted] for each in said])
        self._examples, self._folds = np.bincount(self._true_concepts, minlength=self._count), _folds(said)
        sampled = [*photos[:: len(photos) // SAMPLED_PHOTOS + 1], *background]
        sample = Objects.joined([photo.views().overview[-1] for photo in sampled])
        self._space, self._words = FeatureSpace(sample), Words(wordings, self._examples, sample)
        self.boxed = np.zeros(self._count, int)
        """Once it has trained: for each concept, on how many of its true boxes the detector has an object."""

    def train(self) -> Classifier:
        if self._examples.any():
            self._set = TrainingSet(self._photos, self._folds, self._space, self._words)
            fits = [overlaps(self._set.boxes[own], said.boxes[said.wanted]) for own, said in self._set.photos]
            best = np.concatenate([each.max(axis=0, initial=0) for each in fits])
            self.boxed = np.bincount(self._true_concepts[best > LOOSE], minlength=self._count)
        if not self.boxed.any():
            return Classifier(self._space, np.ones(0), None, None, self._words, self._facts(np.zeros(self._count)))
        return calibrated(self._fitted(), self._photos, self._folds)

    def _fitted(self) -> Classifier:
        rows = self._set
        targets, _ = rows.targets(rows.boxes)
        in_folds = [targets[rows.folds == fold].max(axis=0, initial=0) > FITTING for fold in range(FOLDS)]
        testable = np.sum(in_folds, axis=0) > 1
        scales = self._space.scales(self._part_weights(targets, testable))
        rows.features *= scales
        mover, shifts = self._mover()
        # Each is moved halfway, so that an object which needs no moving counts for more than one that does.
        targets, known = rows.targets(shifted(rows.boxes, shifts / 2))
        centres = int(np.clip(CENTRES_EACH * self._count, *CENTRES_RANGE))
        ridge = self._ridge(rows.features, np.arange(len(targets)), targets, centres)
        # One regression serves all concepts, so it needs a target for each, even where the user has not settled it.
        for _ in range(0 if known.all() else IMPUTATIONS):
            targets = np.where(known, targets, ridge.fitted(targets).clip(0, 1))
        scorer = ridge.fit(np.column_stack([targets, rows.hold_small_things()]))
        held_out = ridge.held_out(scorer)[:, :-1]
        self._words.weigh(held_out, rows.chances, targets, rows.weights, testable)
        usual_scores, strength = self._finding(self._words.mixed(held_out, rows.chances), shifts)
        facts = self._facts(usual_scores * testable)
        return Classifier(self._space, scales, scorer, mover.scaled(strength), self._words, facts)

    def _ridge(self, features: Array, rows: Array, targets: Array, centres: int) -> Ridge:
        chosen = drawn(self._importance(targets)[rows], centres)
        return Ridge(features, self._set.weights[rows], self._set.folds[rows], features[chosen], PENALTY)

    def _importance(self, targets: Array) -> Array:
        """Half of it goes to the instances, shared evenly among the concepts, so that a rare one is not lost."""
        instances, others = (targets / (targets.sum(axis=0) + 1e-6)).mean(axis=1), np.sqrt(self._set.weights)
        importance: Array = instances + others / others.sum()
        return importance

    def _part_weights(self, targets: Array, testable: Array) -> Array:
        tried = np.array([each for each in product(PART_WEIGHTS, repeat=len(self._space.widths)) if max(each) == 1])
        if not testable.any():
            return np.ones(len(self._space.widths))
        rows, fits = drawn(self._importance(targets), TRIAL_ROWS), []
        for weights in tried:
            ridge = self._ridge(self._set.features[rows] * self._space.scales(weights), rows, targets, TRIAL_CENTRES)
            held_out = ridge.held_out(ridge.fit(targets[rows])).clip(0)
            fits.append(agreement(held_out, targets[rows], self._set.weights[rows])[testable].mean())
        return _softly_best(tried / tried.sum(axis=1, keepdims=True), np.array(fits), PART_DOUBT)

    def _mover(self) -> tuple[Regressor, Array]:
        """Box regression, and how it shifts each row when it has not seen the row's photo."""
        features, boxes, folds = self._set.features, self._set.boxes, self._set.folds
        fits, true, shifts = np.zeros(len(boxes)), boxes.copy(), np.zeros_like(boxes)
        for own, said in self._set.photos:
            if said.wanted.any():
                each = overlaps(boxes[own], said.boxes[said.wanted])
                fits[own], true[own] = each.max(axis=1), said.boxes[said.wanted][each.argmax(axis=1)]
        rows = np.flatnonzero(fits > MOVABLE)
        centres = features[rows[drawn(fits[rows], MOVER_CENTRES)]]
        ridge = Ridge(features[rows], np.ones(len(rows)), folds[rows], centres, MOVER_PENALTY)
        mover = ridge.fit(shifts_to(boxes[rows], true[rows]))
        for fold in range(FOLDS):
            shifts[folds == fold] = mover.predict(features[folds == fold], fold)
        return mover, shifts

    def _finding(self, scores: Array, shifts: Array) -> tuple[Array, float]:
        """Each true box is found by the best row near it. This gives their usual scores, and how far to move them."""
        totals, fits = np.zeros(self._count), []
        for own, said in self._set.photos:
            boxes, true, concepts = self._set.boxes[own], said.boxes[said.wanted], said.concepts[said.wanted]
            if len(boxes):
                near = scores[own][:, concepts] * (overlaps(boxes, true) > MOVABLE)
                np.add.at(totals, concepts, near.max(axis=0))
                best = near.argmax(axis=0)
                moved = [shifted(boxes[best], strength * shifts[own][best]) for strength in STRENGTHS]
                fits.append([overlaps(each, true).diagonal() for each in moved])
        qualities = np.hstack(fits).clip(LOOSE, TIGHT).mean(axis=1)
        return totals / self._examples.clip(1), float(_softly_best(STRENGTHS, qualities, STRENGTH_DOUBT))

    def _facts(self, usual_scores: Array) -> ConceptFacts:
        concepts, aspects = self._true_concepts, np.log(self._true_boxes[:, 2] / self._true_boxes[:, 3])
        means = np.bincount(concepts, aspects, self._count) / self._examples.clip(1)
        squares = np.bincount(concepts, (aspects - means[concepts]) ** 2, self._count)
        variances = (squares + USUAL_EXAMPLES * USUAL_ASPECT_SPREAD**2) / (self._examples + USUAL_EXAMPLES)
        return ConceptFacts(self._examples, usual_scores, means, np.sqrt(variances))


def _softly_best(tried: Array, qualities: Array, doubt: float) -> Array:
    """A mean that favours the best, since a few examples may put the wrong one first."""
    mean: Array = np.average(tried, axis=0, weights=np.exp((qualities - qualities.max()) / doubt))
    return mean


def _folds(photos: Sequence[Annotated]) -> Array:
    """Each photo goes to the fold that has the fewest photos of its concepts, so that every concept is spread."""
    counts, folds = np.zeros((FOLDS, len(photos[0].finished))), []
    for place, said in enumerate(photos):
        own = np.unique(said.concepts[said.wanted])
        crowding = (counts[:, own] / (counts[:, own].sum(axis=0) + 1)).sum(axis=1)
        # Ties go to each fold in turn.
        folds.append((int(np.roll(crowding, -place).argmin()) + place) % FOLDS)
        counts[folds[-1], own] += 1
    return np.array(folds)
