"""Objects as the vectors that the classifier compares."""

import numpy as np

from foveate.core.arrays import Array, unit
from foveate.core.objects import Objects

DIRECTIONS = 192
"""Of each part, the strongest directions that are kept. More did no better, and every comparison pays for them."""
WHITENING = 0.1
"""Each direction is divided by its variance to this power. With few examples, more would bring out noise."""
WEAKEST = 1e-4
"""No direction is taken to have less than this share of the strongest one's variance."""


class FeatureSpace:
    """Centred on the folder's own objects, so that what they all share counts for nothing."""

    def __init__(self, sample: Objects) -> None:
        self._means, self._axes = [], []
        for part in sample.parts:
            vectors = unit(part)
            self._means.append(vectors.sum(axis=0) / max(len(vectors), 1))
            vectors -= self._means[-1]
            variances, axes = np.linalg.eigh(vectors.T @ vectors)
            variances = variances[-DIRECTIONS:].clip(WEAKEST * variances[-1] + 1e-12)
            self._axes.append(axes[:, -DIRECTIONS:] * variances**-WHITENING)
        self.widths = [axes.shape[1] for axes in self._axes]

    def features(self, objects: Objects) -> Array:
        """The parts side by side, each of unit length."""
        each = zip(objects.parts, self._means, self._axes, strict=True)
        return np.hstack([unit((unit(part) - mean) @ axes) for part, mean, axes in each])

    def scales(self, weights: Array) -> Array:
        """What to multiply features by, so that their product is the parts' cosines with these weights."""
        return np.repeat(np.sqrt(weights / weights.sum()), self.widths).astype(np.float32)
