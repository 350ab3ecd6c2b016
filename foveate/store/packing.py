"""A scanpath as a row of the catalogue."""

from typing import NamedTuple

import numpy as np

from foveate.core.scanpath import Scanpath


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
    def of(cls, path: Scanpath) -> "Encoding":
        regions = None if path.regions is None else path.regions.astype(_region_type(len(path)))
        return cls(
            width=int(path.size[0]),
            height=int(path.size[1]),
            has_gist=bool(path.has_gist),
            geometry=np.column_stack([path.fire_ms, path.centres, path.extents]).astype("<f4").tobytes(),
            dtype=path.descriptors.dtype.str,
            length=path.descriptors.shape[1],
            descriptors=path.descriptors.tobytes(),
            columns=0 if regions is None else regions.shape[1],
            regions=None if regions is None else regions.tobytes(),
        )

    def scanpath(self) -> Scanpath:
        table = np.frombuffer(self.geometry, "<f4").reshape(-1, 7)
        regions = np.frombuffer(self.regions, _region_type(len(table))) if self.regions else None
        return Scanpath(
            size=(self.width, self.height),
            fire_ms=table[:, 0],
            centres=table[:, 1:3],
            extents=table[:, 3:],
            descriptors=np.frombuffer(self.descriptors, self.dtype).reshape(len(table), self.length),
            has_gist=bool(self.has_gist),
            regions=None if regions is None else regions.reshape(-1, self.columns),
        )


def as_stored(path: Scanpath) -> Scanpath:
    """The scanpath as the catalogue would give it back, so that a query is the same in or out of a collection."""
    return Encoding.of(path).scanpath()


def _region_type(tokens: int) -> str:
    return "u1" if tokens <= 256 else "<u4"
