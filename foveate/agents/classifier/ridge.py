"""Kernel ridge regression in bounded time and memory, which also predicts each photo without having seen it."""

import numpy as np

from foveate.core.arrays import Array

SHARPNESS = 2.0
"""The kernel is exp(SHARPNESS × (cosine - 1))."""
FOLDS = 5
"""The photos are left out in this many parts."""
JITTER = 1e-4
"""Keeps the equations solvable when two centres are the same."""
BLOCK = 2048
"""Rows are compared with the centres this many at a time."""


def kernel(features: Array, centres: Array) -> Array:
    similarities: Array = features @ centres.T
    similarities -= 1
    similarities *= SHARPNESS
    np.exp(similarities, out=similarities)
    return similarities


class Ridge:
    """Nyström's method: every row is learned from, but a prediction is a sum over the `centres` alone."""

    def __init__(self, features: Array, weights: Array, folds: Array, centres: Array, penalty: float) -> None:
        self._centres, self._weights, self._folds = centres, weights, folds
        self._rows = kernel(features, centres)
        self._normal = penalty * (kernel(centres, centres) + JITTER * np.eye(len(centres)))
        self._by_fold: dict[int, Array] = {}
        for fold in np.unique(folds).tolist():
            own, self._by_fold[fold] = np.flatnonzero(folds == fold), np.zeros_like(self._normal)
            for start in range(0, len(own), BLOCK):
                block = own[start : start + BLOCK]
                weighted = self._rows[block] * np.sqrt(weights[block, None], dtype=np.float64)
                self._by_fold[fold] += weighted.T @ weighted
            self._normal += self._by_fold[fold]

    def fitted(self, targets: Array) -> Array:
        """What it would predict for its own rows."""
        fitted: Array = self._rows @ self._solved(targets, None)
        return fitted

    def fit(self, targets: Array) -> "Regressor":
        return Regressor(self._centres, {fold: self._solved(targets, fold) for fold in (None, *self._by_fold)})

    def held_out(self, regressor: "Regressor") -> Array:
        """For each of its own rows, what the other folds predict."""
        predicted = np.zeros((len(self._rows), regressor.coefficients[None].shape[1]), np.float32)
        for fold in self._by_fold:
            own = self._folds == fold
            predicted[own] = self._rows[own] @ regressor.coefficients[fold]
        return predicted

    def _solved(self, targets: Array, without: int | None) -> Array:
        weighted = (targets * (self._weights * (self._folds != without))[:, None]).astype(np.float32)
        normal = self._normal if without is None else self._normal - self._by_fold[without]
        return np.linalg.solve(normal, self._rows.T @ weighted).astype(np.float32)


class Regressor:
    def __init__(self, centres: Array, coefficients: dict[int | None, Array]) -> None:
        self.centres, self.coefficients = centres, coefficients

    def scaled(self, factor: float) -> "Regressor":
        return Regressor(self.centres, {fold: each * factor for fold, each in self.coefficients.items()})

    def predict(self, features: Array, without: int | None = None) -> Array:
        """`without` is a fold whose photos are to count as never seen."""
        predicted: Array = kernel(features, self.centres) @ self.coefficients.get(without, self.coefficients[None])
        return predicted


def drawn(importance: Array, most: int) -> Array:
    """Up to `most` rows, in order, drawn with chances that go by their importance. The draw is always the same."""
    keys = np.random.default_rng(0).exponential(size=len(importance)) / importance
    return np.sort(np.argsort(keys)[:most])


def agreement(scores: Array, targets: Array, weights: Array) -> Array:
    """For each column, the cosine between its scores and its targets. It does not depend on the scores' scale."""
    cosines: Array = weights @ (scores * targets) / np.sqrt((weights @ scores**2) * (weights @ targets**2) + 1e-12)
    return cosines
