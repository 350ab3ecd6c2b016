"""The paper's descriptions of a place, and a radial basis likeness calibrated on the target itself."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Literal, NamedTuple

import cv2
import numpy as np

from foveate.agents.view import Find, Fovea, Target
from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box, Size
from foveate.vision.gabor import BANDS, FOVEA_PIXELS, grey, norms

Recognition = Literal["energy", "vector"]
ACCEPT = 0.8
POOLED = (8, 8)
LIGHTINGS = ((1.0, 1.0), (0.5, 1.4), (1.3, 0.7))
"""Gain and gamma of the target's re-lit copies."""
FOVEAL_SHIFT = 1 / 8


class Likeness(NamedTuple):
    """exp(-‖a - b‖² / 2σ²) about the target's descriptor."""

    descriptor: Array
    sigma: float

    def __call__(self, descriptor: Array) -> float:
        return math.exp(-float(((descriptor - self.descriptor) ** 2).sum()) / (2 * self.sigma**2))


def energy(window: Array) -> Array:
    """The mean norm of each channel. Unit length, or a change of light would change it."""
    return unit(window.mean(axis=(0, 1)))


def vector(window: Array) -> Array:
    """The norm maps side by side, pooled."""
    bands = np.split(window, window.shape[2] // 4, axis=2)
    return unit(np.ravel([cv2.resize(band, POOLED, interpolation=cv2.INTER_AREA) for band in bands]))


DESCRIPTIONS: dict[Recognition, Callable[[Array], Array]] = {"energy": energy, "vector": vector}


def working_size(box: Sequence[float], target: Box) -> Size:
    """The size at which a box is analysed: that at which the target is a fovea."""
    scale = FOVEA_PIXELS / math.sqrt(target.area)
    return max(round(box[2] * scale), 1), max(round(box[3] * scale), 1)


def analysed(image: Array, bands: Sequence[float]) -> Array:
    return np.dstack([norms(image, band) for band in bands])


def window(maps: Array, frame: Box, box: Box) -> Array:
    """The part of maps over `frame` that lies under `box`."""
    across, down = maps.shape[1] / frame.w, maps.shape[0] / frame.h
    inner = Box((box.x - frame.x) * across, (box.y - frame.y) * down, box.w * across, box.h * down)
    x, y, w, h = map(int, inner.shifted_inside(maps.shape[1::-1]).clipped(maps.shape[1::-1]))
    return maps[y : y + h, x : x + w]


def calibrated(target: Target, description: Recognition, bands: Sequence[float], shift: float) -> Likeness:
    """The narrowest likeness that accepts every re-lit copy of the target, shifted by a share of its size."""

    def study() -> Likeness:
        box, describe = target.box, DESCRIPTIONS[description]
        frame = box.grown(2).clipped(target.picture.size)
        image = grey(target.picture.view(working_size(frame, box), frame))
        relit = [analysed(np.minimum(gain * image**gamma, 1), bands) for gain, gamma in LIGHTINGS]
        own = describe(window(relit[0], frame, box))
        moves = [
            Box(box.x + x * box.w, box.y + y * box.h, box.w, box.h) for x, y in product((-shift, 0, shift), repeat=2)
        ]
        farthest = max(np.linalg.norm(describe(window(maps, frame, move)) - own) for maps in relit for move in moves)
        return Likeness(own, max(1.001 * float(farthest), 1e-3) / math.sqrt(-2 * math.log(ACCEPT)))

    return target.learn((calibrated, description, tuple(bands), shift), study)


def recognise_by_gabor(target: Target | None, fovea: Fovea, recognition: Recognition) -> list[Find]:
    """The only place where all twelve filters are applied."""
    if target is None:
        return []
    frame = fovea.centre(2)
    maps = analysed(grey(fovea.pixels(working_size(frame, target.box), frame)), BANDS)
    likeness = calibrated(target, recognition, BANDS, FOVEAL_SHIFT)
    score = likeness(DESCRIPTIONS[recognition](window(maps, frame, fovea.aim)))
    return [Find(fovea.aim, score, score > ACCEPT)]
