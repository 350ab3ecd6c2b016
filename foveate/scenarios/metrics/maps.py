"""How well a map predicts where people look. The measures are those of the MIT/Tübingen saliency benchmark."""

from collections.abc import Sequence

import cv2
import numpy as np

from foveate.agents.explore.policies.random_explorer import CENTRE_SPREAD
from foveate.core.arrays import Array
from foveate.core.boxes import Size
from foveate.imaging.pictures import fitted
from foveate.scenarios.data.truth import Point

SIDE = 512
"""Maps are scored with at most this long side."""
BLUR = 1 / 32
"""Of a map of fixations, as a share of the long side. It is about one degree."""
UNIFORM_SHARE = 0.1
"""Of a map's density, so that one unforeseen fixation does not cost without limit."""


def map_scores(predicted: Array, size: Size, points: Sequence[Point], elsewhere: Sequence[Point]) -> dict[str, float]:
    """`elsewhere` holds fixations on other images, in the unit square."""
    shape = _shape(size)
    full, looked = cv2.resize(predicted.astype(np.float32), shape).astype(float), _cells(np.divide(points, size), shape)
    fixated, spread, empirical = full[looked], full.std() or 1, fixation_map(points, size)
    scores = {
        "auc": _auc(fixated, full),
        "nss": (fixated.mean() - full.mean()) / spread,
        "cc": ((full - full.mean()) * empirical).mean() / spread / empirical.std(),
        "information_gain": np.log2(density(full)[looked] / density(centre_map(size))[looked]).mean(),
    }
    if len(elsewhere):
        scores["sauc"] = _auc(fixated, full[_cells(np.array(elsewhere), shape)])
    return {name: float(value) for name, value in scores.items()}


def fixation_map(points: Sequence[Point], size: Size) -> Array:
    shape = _shape(size)
    counts = np.zeros(shape[::-1], np.float32)
    np.add.at(counts, _cells(np.reshape(points, (-1, 2)) / size, shape), 1)
    return cv2.GaussianBlur(counts, (0, 0), BLUR * max(shape), borderType=cv2.BORDER_REPLICATE)


def centre_map(size: Size) -> Array:
    across, down = (((np.arange(n) + 0.5) / n - 0.5) / s for n, s in zip(_shape(size), CENTRE_SPREAD, strict=True))
    gaussian: Array = np.exp(-(down[:, None] ** 2 + across**2) / 2)
    return gaussian


def density(values: Array) -> Array:
    """A map as a distribution over its cells, with its lowest value taken for no chance at all."""
    raised = values - values.min()
    shares = raised / raised.sum() if raised.any() else raised + 1 / raised.size
    chances: Array = (1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / raised.size
    return chances


def _shape(size: Size) -> Size:
    return fitted(size, min(SIDE, max(size)))


def _cells(points: Array, shape: Size) -> tuple[Array, Array]:
    columns, rows = np.clip(points * shape + 1e-6, 0, np.subtract(shape, 1)).astype(int).T
    return rows, columns


def _auc(positives: Array, negatives: Array) -> float:
    ranked = np.sort(negatives, axis=None)
    below = ranked.searchsorted(positives, "left") + ranked.searchsorted(positives, "right")
    return float(below.mean() / 2 / len(ranked))
