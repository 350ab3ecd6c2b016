"""Tokens and scanpaths: what a model makes of an image."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size


class Foa(NamedTuple):
    """A focus of attention. Ranks start at 0."""

    rank: int
    fire_ms: float
    x: float
    y: float
    box: Box
    descriptor: Array


@dataclass(frozen=True, eq=False)
class Scanpath:
    """An image's tokens in fire-time order, one row each. If `has_gist`, row 0 is the gist and the rest are FOAs."""

    size: Size
    fire_ms: Array
    """(n,) latencies, never falling."""
    centres: Array
    """(n, 2) x and y in pixels."""
    extents: Array
    """(n, 4) boxes in pixels."""
    descriptors: Array
    """(n, d) of any numeric type. The store keeps that type, so a small one saves disk."""
    has_gist: bool = False
    regions: Array | None = None
    """(rows, columns) over the image: the row of the token that each patch belongs to."""
    saliency: Array | None = None
    """A 2-D map over the image. It is not stored."""
    is_query: bool = False
    """Tells an emission that it has the query, and not a stored image."""

    def __len__(self) -> int:
        return len(self.fire_ms)

    @property
    def foas(self) -> list[Foa]:
        first = int(self.has_gist)
        return [
            Foa(rank, float(self.fire_ms[row]), x, y, self.box(row), self.descriptors[row])
            for rank, (row, (x, y)) in enumerate(enumerate(self.centres[first:].tolist(), first))
        ]

    def box(self, row: int) -> Box:
        return Box(*self.extents[row].tolist()).clipped(self.size)

    def with_gist(self, descriptor: Array) -> "Scanpath":
        """Put a token for the whole image, which fires at once, ahead of these FOAs."""
        return replace(
            self,
            fire_ms=np.concatenate([[0], self.fire_ms]),
            centres=np.vstack([np.divide(self.size, 2), self.centres]),
            extents=np.vstack([(0, 0, *self.size), self.extents]),
            descriptors=np.vstack([descriptor, self.descriptors]),
            has_gist=True,
            regions=None if self.regions is None else self.regions.astype(int) + 1,
        )

    def extended(self, descriptors: Array) -> "Scanpath":
        """With another layer's values after each token's own."""
        return replace(self, descriptors=np.hstack([self.descriptors, descriptors]))

    def retimed(self, fire_ms: Array) -> "Scanpath":
        """With a new fire time for each row, and the rows in their new order."""
        order = np.argsort(fire_ms, kind="stable")
        return replace(
            self,
            fire_ms=fire_ms[order],
            centres=self.centres[order],
            extents=self.extents[order],
            descriptors=self.descriptors[order],
            regions=None if self.regions is None else np.argsort(order).astype(self.regions.dtype)[self.regions],
        )

    def fault(self) -> str | None:
        """What is wrong with this scanpath, if anything."""
        count = len(self)
        shapes = {"fire_ms": (count,), "centres": (count, 2), "extents": (count, 4)}
        for name, shape in (shapes | {"descriptors": (count, *np.shape(self.descriptors)[-1:])}).items():
            value = getattr(self, name)
            if not isinstance(value, np.ndarray) or value.dtype.kind not in "iuf" or value.shape != shape:
                return f"`{name}` must be a numeric array with a row for each of the {count} tokens"
            if not np.isfinite(value).all():
                return f"`{name}` holds NaN or infinity"
        if self.regions is not None and not (
            np.ndim(self.regions) == 2 and np.isin(self.regions, np.arange(count)).all()
        ):
            return f"`regions` must be a 2-D array of token rows, from 0 to {count - 1}"
        if (np.diff(self.fire_ms, prepend=0) < 0).any():
            return "`fire_ms` must start at 0 or later and never fall"
        return None
