"""Tight boxes in a search's hit: which of its objects are the thing that the query shows or names."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveate.agents.classifier.classifier import Classifier
from foveate.agents.classifier.confidence import nesting
from foveate.agents.classifier.nms import instances
from foveate.agents.classifier.rules import Evidence, log_odds
from foveate.agents.classifier.trainer import Trainer
from foveate.agents.classifier.training_set import LOOSE, Annotated, TrainingPhoto, Views
from foveate.agents.classifier.words import Wording
from foveate.agents.search.query import Query
from foveate.collection.search.doubt import detector_words
from foveate.collection.search.examples import OpenedExample
from foveate.core.arrays import Array
from foveate.core.boxes import Box, overlaps
from foveate.core.contracts import meets
from foveate.core.detections import Detection
from foveate.core.errors import MissingWeightsError
from foveate.core.logs import log
from foveate.core.model import Picture
from foveate.core.objects import Detector, NamingDetector, Objects, TextDetector
from foveate.imaging.pictures import Photo

MOST_STUDIED = 3
"""Examples. Each new one costs a pass, and the query's own vector has them all."""
ANOTHER = 0.2
"""A further instance has at least this share of the odds of the hit's best."""
NESTED = 0.25
"""It is also no part or group of a better one, by the measure of `nesting`."""
NAME_SHARPNESS = 1.5
"""The nouns' chances for an example are raised to this power, so that its few likeliest names count most."""
ObjectsAt = Callable[[Photo, Sequence[Box]], Objects]
"""A photo's objects. Of a long one, only those in the tiles that show the places."""


class Sought(NamedTuple):
    classifier: Classifier | None
    names: Array
    """The detector's embeddings of the query's words, or of the nouns that suit its examples."""
    name_shares: Array


class HitInstances:
    def __init__(
        self,
        objects_at: ObjectsAt,
        detector: Detector,
        query: Query,
        examples: Sequence[OpenedExample],
        text: str | None,
    ) -> None:
        self._objects_at, self._detector, self._query, self._text = objects_at, detector, query, text
        self._examples = examples[:MOST_STUDIED]
        self._sought: Sought | None = None
        self._no_weights = False
        self._studying = threading.Lock()

    def __call__(self, scene: Picture, hints: Sequence[Box]) -> list[Detection]:
        """The scene is a hit, so its best object is accepted whatever it scores."""
        assert isinstance(scene, Photo)
        if self._no_weights:
            return []
        try:
            objects = self._objects_at(scene, hints)
            rule, evidence = self.evidence(objects, hints)
        except MissingWeightsError as error:
            with self._studying:
                if not self._no_weights:
                    log.warning(f"The boxes will be rough: {error.without_other_model}.")
                self._no_weights = True
            return []
        if not len(objects.boxes):
            return []
        odds = log_odds(rule, evidence)
        best = instances(objects.boxes, np.exp(odds - odds.max())[:, None])
        # Further instances need only be of the same kind, wherever they lie and however well the example fits the best.
        of_the_kind = log_odds("hit of words", {**evidence, "hint": np.zeros(len(odds))})
        shares = np.exp((of_the_kind - of_the_kind[best.rows[0]]).clip(max=-0.01))
        shares[best.rows[0]] = 1
        found = instances(objects.boxes, shares[:, None])
        scores = shares[found.rows]
        further = (scores < 1) & (scores >= ANOTHER) & (np.maximum(*nesting(found, scores)) < NESTED)
        boxes = [(best.boxes[0], 1), *zip(found.boxes[further], scores[further], strict=True)]
        return [Detection(Box(*box.tolist()), float(score), True) for box, score in boxes]

    def evidence(self, objects: Objects, hints: Sequence[Box]) -> tuple[str, Evidence]:
        """The name of the fitted rule that ranks the objects, and what it goes by."""
        sought, vectors, query = self._studied(objects), objects.model_vectors(), self._query
        likeness = query.likeness(vectors, marked=True)
        named = np.log(np.exp(objects.logits(sought.names)) @ sought.name_shares + 1e-9)
        evidence = {
            "objectness": objects.objectness,
            "name": named if len(sought.names) else objects.objectness,
            "hint": overlaps(objects.boxes, np.array(hints, float).reshape(-1, 4)).max(axis=1, initial=0),
            "likeness": likeness,
        }
        if not sought.classifier:
            return "hit of words", evidence
        learned, best = sought.classifier.score(objects).scores[:, 0], likeness.max(initial=0)
        aspects = np.log(objects.boxes[:, 2] / objects.boxes[:, 3])
        # In a hit that shows the very same item, the example says more of its box than the name of its kind does.
        return "hit of an example", evidence | {
            "learned": learned,
            "odd aspect": np.abs(aspects - sought.classifier.concepts.aspect[0]),
            "name, if alike": evidence["name"] * best,
            "hint, if alike": evidence["hint"] * best,
            "learned, if alike": learned * best,
        }

    def _studied(self, first_hit: Objects) -> Sought:
        with self._studying:
            if self._sought is None:
                self._sought = self._study(first_hit.embeddings.shape[1])
            return self._sought

    def _study(self, width: int) -> Sought:
        shown = [
            (self._objects_at(each.photo, [each.region]), np.array([each.region], float)) for each in self._examples
        ]
        classifier = Trainer([_training_photo(*each) for each in shown], [], [Wording()]).train() if shown else None
        if self._text and meets(self._detector, TextDetector):
            assert self._query.words
            words = detector_words(self._text, self._query.words)
            names = np.array([self._detector.words(each) for each in words]).reshape(-1, width)
            return Sought(classifier, names, np.ones(len(words)) / max(len(words), 1))
        if not (shown and meets(self._detector, NamingDetector)):
            return Sought(classifier, np.zeros((0, width)), np.zeros(0))
        nouns, chances = self._detector.nouns(), 1e-12
        for objects, box in shown:
            fits = overlaps(box, objects.boxes)[0]
            chances += (fits**4 * (fits > LOOSE)) @ np.exp(objects.logits(nouns))
        shares = np.asarray(chances) ** NAME_SHARPNESS
        return Sought(classifier, nouns, shares / shares.sum())


def _training_photo(objects: Objects, box: Array) -> TrainingPhoto:
    no, yes = np.zeros(1, bool), np.ones(1, bool)
    return TrainingPhoto(Annotated(box, np.zeros(1, int), wanted=yes, small=no, finished=no), lambda: Views([objects]))
