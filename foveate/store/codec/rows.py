"""A scanpath as a row of the catalogue."""

import zlib
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array
from foveate.core.scanpath import Scanpath
from foveate.store.codec.factors import factored, multiplied

FACTORED = "factored"
"""In place of a dtype. Such a row's geometry and regions are deflated too."""


class Encoding(NamedTuple):
    """The fields are the table's columns."""

    width: int
    height: int
    has_gist: bool
    geometry: bytes
    dtype: str
    length: int
    descriptors: bytes
    columns: int
    regions: bytes | None

    @classmethod
    def of(cls, path: Scanpath, rounding: float | None, placed: bool = True) -> "Encoding":
        """A layer that adds values to another's tokens is not `placed`: of its geometry it keeps only fire times."""
        geometry = np.column_stack([path.fire_ms, path.centres, path.extents]).astype("<f4").tobytes()
        regions = None if path.regions is None else path.regions.astype(_region_type(len(path))).tobytes()
        exact = cls(
            width=int(path.size[0]),
            height=int(path.size[1]),
            has_gist=bool(path.has_gist),
            geometry=geometry if placed else path.fire_ms.astype("<f4").tobytes(),
            dtype=path.descriptors.dtype.str,
            length=path.descriptors.shape[1],
            descriptors=path.descriptors.tobytes(),
            columns=0 if path.regions is None else path.regions.shape[1],
            regions=regions if placed else None,
        )
        return exact.rounded(rounding) if rounding else exact

    def rounded(self, rounding: float) -> "Encoding":
        """Of a row that is yet to be factored."""
        return self._replace(
            dtype=FACTORED,
            descriptors=factored(self.values(None), rounding, self.has_gist),
            geometry=zlib.compress(self.geometry),
            regions=self.regions and zlib.compress(self.regions),
        )

    def values(self, rounding: float | None) -> Array:
        """A row that is yet to be factored reads as if it were, so that no result depends on how far that has come."""
        if self.dtype == FACTORED:
            return multiplied(self.descriptors, self.length)
        if rounding:
            return self.rounded(rounding).values(None)
        return np.frombuffer(self.descriptors, self.dtype).reshape(-1, self.length)

    def added_to(self, below: Scanpath, rounding: float | None) -> Scanpath:
        """Of a row that is not placed. Those of formats 1 and 2 have no fire times."""
        deflated = self.dtype == FACTORED and self.geometry
        times = np.frombuffer(zlib.decompress(self.geometry) if deflated else self.geometry, "<f4")
        path = below.extended(self.values(rounding))
        return path.retimed(times) if len(times) else path

    def scanpath(self, rounding: float | None = None) -> Scanpath:
        read = zlib.decompress if self.dtype == FACTORED else bytes
        table, descriptors = np.frombuffer(read(self.geometry), "<f4").reshape(-1, 7), self.values(rounding)
        regions = np.frombuffer(read(self.regions), _region_type(len(table))) if self.regions else None
        return Scanpath(
            size=(self.width, self.height),
            fire_ms=table[:, 0],
            centres=table[:, 1:3],
            extents=table[:, 3:],
            descriptors=descriptors.reshape(len(table), self.length),
            has_gist=bool(self.has_gist),
            regions=None if regions is None else regions.reshape(-1, self.columns),
        )


def _region_type(tokens: int) -> str:
    return "u1" if tokens <= 256 else "<u4"
