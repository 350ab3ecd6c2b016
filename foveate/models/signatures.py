"""The colour and texture of a patch, and how two patches compare, after Boccignone et al."""

import cv2
import numpy as np
import pywt

from foveate.core.arrays import Array

LEVELS = 3
TEXTURE_LENGTH = LEVELS * 3 * 6
FIRST, SECOND = np.triu_indices(3)
"""The six pairs of H, S and V."""
VARIANCES = np.flatnonzero(FIRST == SECOND)


def signatures(patches: Array, bins: tuple[int, int, int], wavelet: str) -> Array:
    """(n, height, width, 3) uint8 HSV to (n, bins + 54): a unit-sum histogram, then the wavelet covariances."""
    histograms = np.array([cv2.calcHist([patch], [0, 1, 2], None, bins, [0, 256] * 3).ravel() for patch in patches])
    coarse = np.moveaxis(patches, 3, 1).astype(np.float32) / 255
    covariances = []
    for _ in range(LEVELS):
        coarse, subbands = pywt.dwt2(coarse, wavelet, mode="periodization")
        for subband in subbands:
            details = subband.reshape(len(patches), 3, -1)
            covariances.append((details @ details.transpose(0, 2, 1))[:, FIRST, SECOND] / details.shape[2])
    texture = np.hstack(covariances)
    # A flat channel leaves rounding error, which the ratio in `texture_likeness` would take for texture.
    texture[np.abs(texture) < 1e-9] = 0
    return np.hstack([histograms / histograms.sum(axis=1, keepdims=True), texture]).astype(np.float32)


def colour_likeness(a: Array, b: Array) -> Array:
    """The intersection of the histograms."""
    shared: Array = np.minimum(a[:, None, :-TEXTURE_LENGTH], b[None, :, :-TEXTURE_LENGTH]).sum(axis=2)
    return shared.clip(0, 1)


def texture_likeness(a: Array, b: Array) -> Array:
    """One minus the mean of |a - b| / (|a| + |b|), where 0/0 is 0."""
    a, b = a[:, None, -TEXTURE_LENGTH:], b[None, :, -TEXTURE_LENGTH:]
    likeness: Array = 1 - (np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b), 1e-30)).mean(axis=2)
    return likeness.clip(0, 1)
