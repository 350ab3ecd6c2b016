"""How a model's scores become probabilities. Nothing here depends on the folder that is searched."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array, sigmoid
from foveate.core.vocabulary import QueryWords, Vocabulary

MATCH = 0.35
"""A hit is a match from this probability. F1 is best at half of the best F1 that there is, which is about 0.7."""


class Curve(NamedTuple):
    """A logistic curve from a score to the probability that the hit is right."""

    even: float
    """The score at which that is 0.5."""
    slope: float
    """How much the log odds rise with a score of 1 more."""

    def probability(self, scores: Array | float) -> Array:
        return sigmoid(self.slope * (np.asarray(scores) - self.even))

    def score(self, probability: float) -> float:
        return self.even + math.log(probability / (1 - probability)) / self.slope


@dataclass(frozen=True)
class Calibration:
    """A curve for each kind of query. Words beside an example go by that of words."""

    box: Curve
    whole_image: Curve
    words: Curve


@dataclass(frozen=True)
class ScoreLine:
    """A score as a straight line in two measures: one of an embedding, and one of the query's words."""

    embedding: float
    words: float
    base: float

    def __call__(self, by_embedding: Array | float, by_words: Array) -> Array:
        return self.embedding * by_embedding + self.words * by_words + self.base


@dataclass(frozen=True)
class WordCalibration:
    """How a model's cosines with words become scores that can stand beside those of a box."""

    foa: ScoreLine
    gist: ScoreLine
    alone: Curve
    """From the cosine of a picture's best FOA, with nothing else to go by."""
    settled: ScoreLine | None = None
    """The new score of a doubtful hit, from its old one and from the detector's best logit for the words."""
    vocabulary: Vocabulary | None = None
    settled_offset: float = 0
    """The settled score gains this many times the words' offset, since the detector too underrates such things."""

    def read(self, embedding: Array) -> QueryWords:
        return self.vocabulary.read(embedding) if self.vocabulary else QueryWords(embedding)

    def pull(self, cosines: Array, foas: Array) -> Array:
        """Query expansion: the embedding that words take from the whitened FOAs that fit them best.

        It is as long as they are sure. A query that fits nothing would otherwise go on to find its own best guesses.
        """
        weights = self.alone.probability(cosines) ** 2
        mean = weights @ foas
        pulled: Array = mean / (np.linalg.norm(mean) + 1e-12) * (weights.sum() / (weights.sum() + 1))
        return pulled
