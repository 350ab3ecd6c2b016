"""The Gabor bank and the saliency space of Machrouh and Tarroux."""

import math
from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.errors import InputError
from foveate.core.model import Picture
from foveate.imaging.pictures import fitted
from foveate.models.saliency import magnitude

BANDS = (1 / 12, 1 / 6, 1 / 3)
"""Cycles a pixel. The first is the low band."""
FOVEA_PIXELS = 40
"""Scenes are resampled so that the target is about this wide: a few periods of the low band."""
PLAIN_AXIS = (0.5, 0.5, 0.5, 0.5)
FAINTEST = 1e-3


def grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255


def norms(image: Array, band: float) -> Array:
    """(height, width) grey to (height, width, 4): the magnitude of the response at each orientation."""
    return np.dstack([magnitude(image, pair) for pair in _bank(band)])


def signatures(band_norms: Array, window: tuple[int, int]) -> Array:
    """The RMS response over a window about each pixel (Eq. 2)."""
    energies: Array = np.sqrt(np.maximum(cv2.blur(band_norms**2, window), 0))
    return energies


def salient_points(saliency: Array, spacing: float, floor: float = 0.1) -> list[tuple[int, int]]:
    """(x, y) of the local maxima, strongest first, `spacing` apart and above `floor` times the peak."""
    peaks = (saliency >= cv2.dilate(saliency, np.ones((3, 3), np.uint8))) & (
        saliency > max(floor * saliency.max(), FAINTEST)
    )
    rows, columns = np.nonzero(peaks)
    points: list[tuple[int, int]] = []
    for place in np.argsort(-saliency[rows, columns], kind="stable"):
        point = int(columns[place]), int(rows[place])
        if all(math.dist(point, other) >= spacing for other in points):
            points.append(point)
    return points


def nearest_salient_point(picture: Picture, x: float, y: float, fovea: int) -> tuple[float, float]:
    frame = Box.around(x, y, 4 * fovea, 4 * fovea).clipped(picture.size)
    low = norms(grey(picture.view((int(frame.w), int(frame.h)), frame)), BANDS[0])
    points = [(frame.x + px, frame.y + py) for px, py in salient_points(low @ np.array(PLAIN_AXIS), fovea / 2)]
    return min(points, key=lambda point: math.dist(point, (x, y)), default=(x, y))


def principal_axes(pictures: Iterable[Picture], rng: np.random.Generator, patches: int = 50) -> Array:
    """(band, axis, orientation): one centred PCA a band over random fovea-sized patches, strongest axis first."""
    samples = []
    for picture in pictures:
        image = grey(picture.view(fitted(picture.size, 384)))
        rows, columns = (rng.integers(side, size=patches) for side in image.shape)
        samples.append([signatures(norms(image, band), (FOVEA_PIXELS,) * 2)[rows, columns] for band in BANDS])
    if not samples:
        raise InputError("there are no images to fit the saliency space on")
    axes = np.array([np.linalg.eigh(np.cov(band.T))[1].T[::-1] for band in np.concatenate(samples, axis=1)])
    oriented: Array = axes * np.where(axes.sum(axis=2, keepdims=True) < 0, -1, 1)
    return oriented


@cache
def _bank(band: float) -> list[tuple[Array, Array]]:
    sigma = 0.562 / band
    y, x = np.mgrid[(slice(-(reach := math.ceil(2.5 * sigma)), reach + 1),) * 2]
    envelope = np.exp(-(x**2 + y**2) / (2 * sigma**2))
    envelope /= envelope.sum()
    kernels = []
    for angle in np.arange(4) * math.pi / 4:
        wave = np.exp(2j * math.pi * band * (x * math.cos(angle) + y * math.sin(angle)))
        kernel = envelope * (wave - (envelope * wave).sum())
        kernels.append((kernel.real.astype(np.float32), kernel.imag.astype(np.float32)))
    return kernels
