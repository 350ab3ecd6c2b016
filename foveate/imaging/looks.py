"""Knowing a picture again after its tags, tones or encoding have changed."""

import cv2
import numpy as np

from foveate.core.model import Picture

SIDE = 8
SAME = 0.98


def look_of(picture: Picture) -> str:
    """Its brightness in 8×8 cells, in hexadecimal."""
    return cv2.cvtColor(picture.view((SIDE, SIDE)), cv2.COLOR_RGB2GRAY).tobytes().hex()


def look_alike(first: str, second: str) -> bool:
    a, b = (np.frombuffer(bytes.fromhex(look), np.uint8).astype(float) for look in (first, second))
    a, b = a - a.mean(), b - b.mean()
    return first == second or bool(a @ b > SAME * np.linalg.norm(a) * np.linalg.norm(b))
