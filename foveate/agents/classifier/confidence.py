"""What is known of an instance beside its score. A fitted rule turns this into the chance that it is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.agents.classifier.nms import LEAST_SCORE, Instances
from foveate.agents.classifier.rules import Evidence
from foveate.core.arrays import Array
from foveate.core.boxes import shared_areas

SPOT = 1 / 8
"""An object of up to this share of a fovea's side marks one spot to zoom on."""


class Scored(NamedTuple):
    """A view's objects, as the classifier sees them."""

    boxes: Array
    scores: Array
    """(objects, concepts)."""
    objectness: Array
    holding: Array
    """How likely each is to hold one of the small things, as a worker's box holds a helmet."""

    @staticmethod
    def joined(views: Sequence["Scored"]) -> "Scored":
        return Scored(*map(np.concatenate, zip(*views, strict=True)))

    def promise(self, fovea_side: int) -> Array:
        """How well a zoom on each object would pay. A large one spreads its promise thin.

        The score alone would miss things too small to be boxed from afar, and `holding` alone is easily misled.
        """
        spots = self.boxes[:, 2:].prod(axis=1) / (SPOT * fovea_side) ** 2
        promise: Array = np.sqrt(self.scores.max(axis=1, initial=0) * self.holding.clip(0) / spots.clip(1))
        return promise


class ConceptFacts(NamedTuple):
    """Each array has a value for each concept."""

    examples: Array
    """How many true boxes it has."""
    usual_score: Array
    """That of its true boxes, each scored without its photo. It is 0 if none could be."""
    aspect: Array
    """The mean log of its boxes' width over their height."""
    aspect_spread: Array


def evidence(scored: Scored, found: Instances, concepts: ConceptFacts) -> Evidence:
    own, rows, count = ConceptFacts(*(column[found.concepts] for column in concepts)), found.rows, len(found.rows)
    scores, others = scored.scores[rows, found.concepts], scored.scores[rows]
    others[np.arange(count), found.concepts] = 0
    rival, log_score = others.max(axis=1, initial=0), np.log(scores)
    inside, holding = nesting(found, scores)
    odd_aspect = (np.log(found.boxes[:, 2] / found.boxes[:, 3]) - own.aspect) / own.aspect_spread
    known, shown = own.usual_score > 0, own.examples > 0
    return {
        "bias": np.ones(count),
        "score": scores,
        "log score": log_score,
        "usual score known": known,
        "log usual score": known * np.log(own.usual_score + LEAST_SCORE),
        "few examples": shown / np.sqrt(own.examples.clip(1)),
        "words alone": ~shown,
        "log score of words alone": ~shown * log_score,
        "share of the picture's best": log_score - np.log(scored.scores.max(axis=0, initial=0)[found.concepts]),
        "rival's share": rival / (rival + scores),
        "inside another": inside,
        "holding another": holding,
        "votes": np.log(found.votes),
        "objectness": scored.objectness[rows] - scored.objectness.max(initial=-np.inf),
        "odd aspect": shown * np.log1p(odd_aspect**2),
    }


def nesting(found: Instances, scores: Array) -> tuple[Array, Array]:
    """How far each is a part of another instance of its concept, and how far it is a group, from 0 to 1."""
    inside, holding = np.zeros((2, len(scores)))
    for concept in np.flatnonzero(np.bincount(found.concepts) > 1).tolist():
        own = found.concepts == concept
        boxes = found.boxes[own]
        shared, areas = shared_areas(boxes, boxes), boxes[:, 2:].prod(axis=1)
        # Another instance counts by how its score compares.
        other = scores[own] / (scores[own, None] + scores[own]) * ~np.eye(len(boxes), dtype=bool)
        inside[own] = ((shared / areas[:, None]) ** 2 * other).max(axis=1)
        holding[own] = ((shared / areas) ** 2 * other).max(axis=1)
    return inside, holding
