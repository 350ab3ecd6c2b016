"""Bottom-up saliency, after Itti, Koch and Niebur (1998)."""

import math
from functools import cache

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.imaging.pictures import fitted

LONG_SIDE = 512
CENTRES = (2, 3, 4)
SURROUND_STEPS = (3, 4)
MAP_LEVEL = 4
# Contrast below this is rounding, which normalising would blow up into a peak.
FAINTEST = 1e-3
NEIGHBOURS = np.ones((3, 3), np.uint8)


def saliency_map(pixels: Array) -> Array:
    """(height, width, 3) uint8 to a non-negative map whose long side is 32. A flat image gives zeros."""
    # No feature reads levels 0 and 1, so the pyramid starts at level 1 rather than being built down to it.
    start = cv2.resize(pixels, fitted(pixels.shape[1::-1], LONG_SIDE / 2), interpolation=cv2.INTER_AREA)
    finest = cv2.pyrDown(start.astype(np.float32) / 255)
    intensity, red_green, blue_yellow = (_pyramid(channel) for channel in _opponents(finest))
    shape = intensity[MAP_LEVEL].shape
    oriented = [{level: magnitude(image, pair) for level, image in intensity.items()} for pair in _gabors()]
    conspicuities = (
        _contrast(intensity, shape),
        # Each sign has its own map: in one map of magnitudes, red among green would be one peak among equals.
        np.sum(
            [normalised(_contrast(each, shape, sign)) for each in (red_green, blue_yellow) for sign in (1, -1)], axis=0
        ),
        np.sum([normalised(_contrast(pyramid, shape)) for pyramid in oriented], axis=0),
    )
    saliency: Array = np.mean([normalised(conspicuity) for conspicuity in conspicuities], axis=0)
    return saliency


def normalised(feature: Array) -> Array:
    """Itti's N: a map with one strong peak keeps its weight, and one with many alike loses it."""
    low, high = cv2.minMaxLoc(feature)[:2]
    if high - low < FAINTEST:
        return np.zeros_like(feature)
    scaled = (feature - low) / (high - low)
    peaks = scaled[(scaled >= cv2.dilate(scaled, NEIGHBOURS)) & (scaled > 0.1)]
    others = (peaks.sum() - 1) / (len(peaks) - 1) if len(peaks) > 1 else 0.0
    weighted: Array = scaled * np.float32((1 - others) ** 2)
    return weighted


def _opponents(rgb: Array) -> tuple[Array, Array, Array]:
    intensity = (rgb[..., 0] + rgb[..., 1] + rgb[..., 2]) / 3
    lit = intensity > intensity.max() / 10
    r, g, b = (np.where(lit, channel / np.maximum(intensity, 1e-6), 0) for channel in cv2.split(rgb))
    red, green, blue, yellow = (
        np.maximum(tuned, 0)
        for tuned in (r - (g + b) / 2, g - (r + b) / 2, b - (r + g) / 2, (r + g) / 2 - abs(r - g) / 2 - b)
    )
    return intensity, red - green, blue - yellow


def _pyramid(finest: Array) -> dict[int, Array]:
    levels = {CENTRES[0]: finest}
    for level in range(CENTRES[0], CENTRES[-1] + SURROUND_STEPS[-1]):
        levels[level + 1] = cv2.pyrDown(levels[level])
    return levels


def _contrast(pyramid: dict[int, Array], shape: tuple[int, ...], sign: int = 0) -> Array:
    """Centre against surround: the size of the difference, or only its part with the given sign."""
    total = np.zeros(shape, np.float32)
    for level in CENTRES:
        centre = pyramid[level]
        for step in SURROUND_STEPS:
            difference = centre - cv2.resize(pyramid[level + step], centre.shape[::-1])
            difference = np.maximum(sign * difference, 0) if sign else np.abs(difference)
            total += normalised(cv2.resize(difference, shape[::-1], interpolation=cv2.INTER_AREA) * _fade(shape))
    return total


@cache
def _fade(shape: tuple[int, ...]) -> Array:
    width = max(round(max(shape) / 20), 1)
    ramps = [np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) + 1, width + 1) / (width + 1) for n in shape]
    return np.outer(ramps[0], ramps[1]).astype(np.float32)


@cache
def _gabors() -> list[tuple[Array, Array]]:
    def kernel(angle: float, phase: float) -> Array:
        wave = cv2.getGaborKernel((9, 9), 2.33, angle, 7, 1, phase, ktype=cv2.CV_32F)
        balanced: Array = wave - wave.mean()
        return balanced / float(np.linalg.norm(balanced))

    return [(kernel(angle, 0), kernel(angle, math.pi / 2)) for angle in np.arange(4) * math.pi / 4]


def magnitude(image: Array, pair: tuple[Array, Array]) -> Array:
    """The size of the response to an even and an odd filter."""
    even, odd = (cv2.filter2D(image, -1, kernel) for kernel in pair)
    # Not cv2.magnitude, whose last bit depends on where in memory its arrays lie.
    size: Array = np.sqrt(even * even + odd * odd)
    return size
