"""Telling the very same item from its look-alikes, by keypoints that agree on one geometry."""

import hashlib
import threading
from collections import OrderedDict
from typing import NamedTuple

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box

MOST_KEYPOINTS = 1000
RATIO = 0.85
FEWEST_INLIERS = 9
# A shared badge or line of text is not a shared item.
LEAST_SPREAD = 0.06
MOST_SKEW = 2.5
REMEMBERED = 400


class Keypoints(NamedTuple):
    points: Array
    """(n, 2) in the picture's pixels."""
    codes: Array
    """(n, 128) uint8 SIFT descriptors."""
    frame: Box


class Match(NamedTuple):
    box: Box
    inliers: int


_memory: OrderedDict[bytes, tuple[Array, Array]] = OrderedDict()
_remembering = threading.Lock()


def keypoints(pixels: Array, frame: Box) -> Keypoints:
    """Of RGB pixels that show `frame`. Recent ones are remembered, since one search's hits recur in the next."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    key = hashlib.sha256(repr(grey.shape).encode() + grey.tobytes()).digest()
    with _remembering:
        found = _memory.pop(key, None)
    found = found or _detect(grey)
    with _remembering:
        _memory[key] = found
        while len(_memory) > REMEMBERED:
            _memory.popitem(last=False)
    return Keypoints(found[0] * np.divide(frame[2:], grey.shape[::-1]) + frame[:2], found[1], frame)


def verify(target: Keypoints, scene: Keypoints) -> Match | None:
    """Where the target's frame lies in the scene, if enough keypoints agree."""
    if min(len(target.points), len(scene.points)) < FEWEST_INLIERS:
        return None
    likeness = _rooted(target.codes) @ _rooted(scene.codes).T
    rows, nearest = np.arange(len(likeness)), likeness.argmax(axis=1)
    best = likeness[rows, nearest]
    mutual = best >= likeness.max(axis=0)[nearest]
    likeness[rows, nearest] = -1
    kept = mutual & (1 - best < RATIO**2 * (1 - likeness.max(axis=1)))
    # SIFT repeats a point for each of its orientations, and one point is one witness.
    pairs = np.hstack([target.points[kept], scene.points[nearest[kept]]]).astype(np.float32)
    pairs = pairs[np.sort(np.unique(pairs[:, :2], axis=0, return_index=True)[1])]
    if len(pairs) < FEWEST_INLIERS:
        return None
    sources, images = pairs[:, :2].copy(), pairs[:, 2:].copy()
    affine, agreed = cv2.estimateAffine2D(sources, images, ransacReprojThreshold=max(scene.frame[2:]) / 60)
    if affine is None or (inliers := int(agreed.sum())) < FEWEST_INLIERS or not np.isfinite(affine).all():
        return None
    longer, shorter = np.linalg.svd(affine[:, :2], compute_uv=False)
    spread = cv2.contourArea(cv2.convexHull(sources[agreed.ravel() > 0])) / target.frame.area
    if np.linalg.det(affine[:, :2]) <= 0 or longer > MOST_SKEW * shorter or spread < LEAST_SPREAD:
        return None
    # Things seldom fill their box's corners, so what is carried over is the ellipse inside it.
    x, y = (affine @ (*target.frame.centre, 1)).tolist()
    w, h = np.linalg.norm(affine[:, :2] * target.frame[2:], axis=1).tolist()
    return Match(Box.around(x, y, w, h), inliers)


def _detect(grey: Array) -> tuple[Array, Array]:
    points, codes = cv2.SIFT.create(MOST_KEYPOINTS, contrastThreshold=0.02).detectAndCompute(grey, None)
    if not points:
        return np.zeros((0, 2)), np.zeros((0, 128), np.uint8)
    places, codes = np.array([point.pt for point in points]) + 0.5, codes.astype(np.uint8)
    # OpenCV's order depends on its threads.
    order = np.lexsort((*codes[:, :8].T, *places.T))
    return places[order], codes[order]


def _rooted(codes: Array) -> Array:
    values = codes.astype(np.float32)
    rooted: Array = np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1))
    return rooted
