"""The transform, fitted to a collection, in which tokens are compared."""

from dataclasses import dataclass

import numpy as np

from foveate.core.arrays import Array, unit

# A fit to this many images is trusted by half. Without it, five photos would be centred on themselves.
HALF_TRUST = 40
FLOOR = 0.05


@dataclass(frozen=True)
class Whitening:
    """Centres vectors and partly evens out their variance, so that what every photo shares counts for less."""

    mean: Array
    matrix: Array

    @classmethod
    def fit(cls, vectors: Array, power: float | None, images: int) -> "Whitening":
        length = vectors.shape[1]
        if power is None or len(vectors) < 2:
            return cls(np.zeros(length, np.float32), np.eye(length, dtype=np.float32))
        trust = images / (images + HALF_TRUST)
        mean = vectors.mean(axis=0, dtype=np.float64)
        variances, axes = np.linalg.eigh((vectors.T @ vectors) / len(vectors) - np.outer(mean, mean))
        typical = max(float(variances.mean()), 1e-6)
        evened = trust * np.maximum(variances, 0) / typical + (1 - trust) + FLOOR + length / len(vectors)
        return cls((mean * trust).astype(np.float32), _halved(axes * evened**-power))

    def project(self, vectors: Array) -> Array:
        projected: Array = (vectors - self.mean) @ self.matrix
        return projected

    def apply(self, vectors: Array) -> Array:
        return unit(self.project(vectors))


def _halved(matrix: Array) -> Array:
    """Half precision is ample, and in a small index the matrices would otherwise be much of the disk."""
    return matrix.astype(np.float16).astype(np.float32)
