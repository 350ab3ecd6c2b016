"""Rectangles in pixels of the upright, full-size image."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foveate.core.arrays import Array
from foveate.core.errors import InputError

Size = tuple[int, int]
"""Width, then height."""
BoxLike = str | Sequence[float]


class Box(NamedTuple):
    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> Self:
        return cls(x - w / 2, y - h / 2, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def area(self) -> float:
        return self.w * self.h

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.w and self.y <= y <= self.y + self.h

    def shared_area(self, other: "Box") -> float:
        w = min(self.x + self.w, other.x + other.w) - max(self.x, other.x)
        h = min(self.y + self.h, other.y + other.h) - max(self.y, other.y)
        return max(w, 0) * max(h, 0)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    def grown(self, factor: float) -> "Box":
        return Box.around(*self.centre, self.w * factor, self.h * factor)

    def surroundings(self, size: Size, times: float, least: float = 1.5) -> "Box":
        """A squarish frame, `times` its size and `least` times each of its sides, slid inside the picture."""
        side = math.sqrt(self.area) * times
        frame = Box.around(*self.centre, max(side, least * self.w), max(side, least * self.h))
        return frame.shifted_inside(size).clipped(size)

    def widened(self, margin: float) -> "Box":
        return Box(self.x - margin, self.y - margin, self.w + 2 * margin, self.h + 2 * margin)

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.x + x, self.y + y, self.w, self.h)

    def shifted_inside(self, size: Size) -> "Box":
        """Slide into the picture, shrinking only where the picture is the smaller."""
        w, h = min(self.w, size[0]), min(self.h, size[1])
        return Box(min(max(self.x, 0), size[0] - w), min(max(self.y, 0), size[1] - h), w, h)

    def within(self, size: Size) -> "Box":
        """The part inside the picture, not rounded."""
        if min(self.x, self.y, size[0] - self.x - self.w, size[1] - self.y - self.h) >= 0:
            return self
        x, y = max(self.x, 0), max(self.y, 0)
        return Box(x, y, min(self.x + self.w, size[0]) - x, min(self.y + self.h, size[1]) - y)

    def clipped(self, size: Size) -> "Box":
        """The part inside the picture, in whole pixels and at least one of them."""
        x, y = min(max(round(self.x), 0), size[0] - 1), min(max(round(self.y), 0), size[1] - 1)
        right, bottom = min(round(self.x + self.w), size[0]), min(round(self.y + self.h), size[1])
        return Box(x, y, max(right - x, 1), max(bottom - y, 1))

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def shared_areas(first: Array, second: Array) -> Array:
    """(n, m), for (n, 4) and (m, 4) boxes."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    areas: Array = sides.clip(0).prod(axis=2)
    return areas


def overlaps(first: Array, second: Array) -> Array:
    """As `shared_areas`, over the areas of their unions."""
    shared = shared_areas(first, second)
    ratios: Array = shared / (first[:, 2:].prod(axis=1)[:, None] + second[:, 2:].prod(axis=1) - shared)
    return ratios


def numbers(given: str | Sequence[float], what: str, form: str) -> list[float]:
    """Read a sequence of numbers, or the same as a person types it: `40,30`, `(40, 30)`, `40 30`."""
    try:
        parts = given.strip("()[] \t").replace(",", " ").split() if isinstance(given, str) else given
        values = [float(part) for part in parts]
    except (TypeError, ValueError):
        values = []
    if len(values) != len(form.split(",")) or not all(map(math.isfinite, values)):
        raise InputError(f"{what} must be the numbers {form}, not {given!r}")
    return values


def checked_box(given: str | Sequence[float], size: Size, as_typed: bool = False) -> Box:
    """A user's box, cut to its picture. One that lies mostly outside was meant for another picture.

    `as_typed` is for a box from a table, where 0,0,1,1 means the whole picture and not its first pixel.
    """
    box = Box(*numbers(given, "a box", "X,Y,W,H"))
    if all(0 <= value <= 1 for value in box) and (
        any(value % 1 for value in box) or (as_typed and box == (0, 0, 1, 1))
    ):
        raise InputError(f"the box {box} is in fractions of the picture. Give X,Y,W,H in pixels")
    if box.w < 1 or box.h < 1:
        raise InputError(f"the box {box} is empty: its width and height must be at least 1 pixel")
    if box.shared_area(Box(0, 0, *size)) < box.area / 2:
        raise InputError(f"the box {box} (X,Y,W,H) lies outside the {size[0]}×{size[1]} picture")
    return box.clipped(size)


def unsuppressed(apart: Array, rows: Sequence[int], groups: Sequence[int]) -> list[int]:
    """Greedy NMS. The candidates come best first, each as its box's row in `apart` and its group.

    Returns the places of those that are `apart` from every better one that was kept in their group.
    """
    free, kept = np.ones((max(groups, default=0) + 1, len(apart)), bool), []
    for place, (row, group) in enumerate(zip(rows, groups, strict=True)):
        if free[group, row]:
            kept.append(place)
            free[group] &= apart[row]
    return kept
