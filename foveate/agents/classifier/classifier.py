"""What has been learned of the concepts, and how it turns a picture's objects into detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foveate.agents.classifier.confidence import ConceptFacts, Scored, evidence
from foveate.agents.classifier.features import FeatureSpace
from foveate.agents.classifier.nms import Instances, instances
from foveate.agents.classifier.regression import shifted
from foveate.agents.classifier.ridge import Regressor
from foveate.agents.classifier.rules import log_odds
from foveate.agents.classifier.words import Words
from foveate.core.arrays import Array, sigmoid
from foveate.core.boxes import Box, Size, overlaps
from foveate.core.detections import Detection
from foveate.core.objects import Objects

USUAL_THRESHOLD = -0.4
"""In log odds. A box is accepted from a chance of 0.4, as it is quicker to delete a box than to draw one."""
LEAST_SCORE = 0.03
"""A detection that scores less is not worth anyone's review."""
SAME_BOX = 0.6
"""Two concepts' detections with this overlap are on one thing, and only the better is accepted."""
OUTVOTED = -0.1
"""The other stays a candidate, with log odds of at most this."""


@dataclass
class Classifier:
    space: FeatureSpace
    scales: Array
    """They weigh the parts of the features."""
    scorer: Regressor | None
    """It gives a score for each concept, and then `Scored.holding`. None if there are only words to go on."""
    mover: Regressor | None
    """Box regression."""
    words: Words
    concepts: ConceptFacts
    thresholds: Array | float = USUAL_THRESHOLD
    least_promise: float = 0
    """Ground with less promise than this has seldom held one of the user's small things."""

    def score(self, objects: Objects, without: int | None = None) -> Scored:
        """`without` is the fold of a photo that was learned from, and is now to be scored as if it had not been."""
        boxes, learned = objects.boxes, np.zeros((len(objects.boxes), len(self.concepts.examples) + 1), np.float32)
        if self.scorer and self.mover:
            features = self.space.features(objects) * self.scales
            learned = self.scorer.predict(features, without)
            boxes = shifted(boxes, self.mover.predict(features, without))
        scores = self.words.mixed(learned[:, :-1], self.words.chances(objects))
        return Scored(boxes, scores, objects.objectness, learned[:, -1])

    def instances(self, views: Sequence[Scored]) -> tuple[Instances, Array]:
        """One picture's instances, from all the views of it, and the log odds that each is right."""
        scored = Scored.joined(views)
        found = instances(scored.boxes, scored.scores)
        return found, log_odds("confidence", evidence(scored, found, self.concepts))

    def detections(self, views: Sequence[Scored], labels: Sequence[str], size: Size) -> list[Detection]:
        """Best first. Each concept's threshold falls at a score of 0.5."""
        found, odds = self.instances(views)
        odds -= np.broadcast_to(self.thresholds, len(labels))[found.concepts]
        passing = np.argsort(-odds, kind="stable")[: (odds >= 0).sum()]
        rivals = overlaps(found.boxes[passing], found.boxes[passing]) > SAME_BOX
        for place, row in enumerate(passing.tolist()):
            if (odds[passing[:place][rivals[place, :place]]] >= 0).any():
                odds[row] = OUTVOTED
        scores, detections = sigmoid(odds).tolist(), []
        for row in np.argsort(-odds, kind="stable").tolist():
            box, label = Box(*found.boxes[row].tolist()), labels[found.concepts[row]]
            if scores[row] >= LEAST_SCORE and Box(0, 0, *size).holds(*box.centre):
                detections.append(Detection(box.clipped(size), scores[row], bool(odds[row] >= 0), label=label))
        return detections
