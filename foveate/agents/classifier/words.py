"""What each concept's words say of an object, and how far its examples bear the words out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.agents.classifier.ridge import agreement
from foveate.core.arrays import Array, sigmoid
from foveate.core.objects import Objects

EVEN_LOGIT = -0.5
"""A box is as likely as not to show the words when the detector's logit, plus the model's part, comes to this."""
MODEL_WEIGHT = 0.4
"""The model's part is this, for each deviation by which the box fits the words better than the folder's others do."""
SHARES = np.array([0, 0.25, 0.5, 0.75])
"""The shares of a score that are tried for the words."""
UNTESTED_SHARE = 0.5
"""That of words which the user gave, if the examples are too few to test them. A mere name then gets none."""
FAINTEST = 0.01
"""No learned score counts as less, or the words could never make up for it."""


class Wording(NamedTuple):
    """One concept's words, or its name if it has none, as the networks that can read them embed them."""

    for_detector: Array | None = None
    for_model: Array | None = None
    is_name: bool = True


class Words:
    def __init__(self, wordings: Sequence[Wording], examples: Array, sample: Objects) -> None:
        """`examples` counts each concept's boxes. `sample` shows what is usual in the folder."""
        vectors = sample.model_vectors()
        self._for_detector = _stacked([each.for_detector for each in wordings], sample.embeddings.shape[1])
        self._for_model = _stacked([each.for_model for each in wordings], vectors.shape[1])
        cosines = vectors @ self._for_model.T if len(vectors) else np.zeros((1, len(wordings)))
        self._usual, self._gains = cosines.mean(axis=0), MODEL_WEIGHT / (cosines.std(axis=0) + 1e-6)
        self._detector_reads = self._for_detector.any(axis=1)
        self._readable = self._detector_reads | self._for_model.any(axis=1)
        untested = [0 if each.is_name else UNTESTED_SHARE for each in wordings]
        self.shares: Array = np.where(examples > 0, untested, 1) * self._readable

    def chances(self, objects: Objects) -> Array:
        """(objects, concepts): that each shows the words."""
        logits = np.where(self._detector_reads, objects.logits(self._for_detector), objects.objectness[:, None])
        return sigmoid(logits + (objects.model_vectors() @ self._for_model.T - self._usual) * self._gains - EVEN_LOGIT)

    def mixed(self, learned: Array, chances: Array, share: float | None = None) -> Array:
        """A weighted geometric mean, so that the examples and the words must both agree."""
        shares = self.shares if share is None else share
        mixed: Array = learned.clip(FAINTEST) ** (1 - shares) * chances**shares
        return mixed

    def weigh(self, held_out: Array, chances: Array, targets: Array, weights: Array, testable: Array) -> None:
        """Give each concept's words the share that best predicts the photos that were left out."""
        fits = [agreement(self.mixed(held_out, chances, share), targets, weights) for share in SHARES]
        self.shares = np.where(testable & self._readable, SHARES[np.argmax(fits, axis=0)], self.shares)


def _stacked(embeddings: Sequence[Array | None], width: int) -> Array:
    """One that is missing, or that is not of the objects' space, says nothing."""
    nothing = np.zeros(width)
    return np.array([nothing if each is None or len(each) != width else each for each in embeddings], np.float32)
