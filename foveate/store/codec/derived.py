"""Objects and closer looks as rows of the catalogue."""

import struct
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box
from foveate.core.closer_look import CloserLook
from foveate.core.objects import Objects
from foveate.store.codec.factors import factored, multiplied
from foveate.store.codec.rows import Encoding

T = TypeVar("T")
GEOMETRY_COLUMNS = 7
"""Of a row's table of places, whose last four columns are a box."""
OBJECTS_BYTES = 94_000
"""The most that one pass's objects may take, so that with the catalogue's own pages they stay under 100 KB."""
FINEST_STEP = 0.36
"""The rounding of their embeddings, as a share of a typical value. Most passes fit at this one."""
COARSER = 1.2
"""One that does not is rounded this many times more coarsely, until it does."""
PART_HEAD = struct.Struct("<II")
"""Before each part of the embeddings: its width, and its length in bytes."""


class Codec(NamedTuple, Generic[T]):
    name: str
    encode: Callable[[T], Encoding]
    decode: Callable[[Encoding], T]


def _look_row(look: CloserLook) -> Encoding:
    geometry, values = np.array([0, 0, 0, *look.box], "<f4").tobytes(), look.descriptor
    return Encoding(0, 0, False, geometry, values.dtype.str, len(values), values.tobytes(), 0, None)


def _look(row: Encoding) -> CloserLook:
    return CloserLook(Box(*map(round, _table(row)[0, -4:].tolist())), row.values(None)[0])


def _objects_row(objects: Objects) -> Encoding:
    lengths = np.linalg.norm(objects.embeddings, axis=1)
    geometry = np.column_stack([objects.objectness, objects.offsets, lengths, objects.boxes]).astype("<f4").tobytes()
    step = FINEST_STEP
    while len(geometry) + len(content := b"".join(_packed(part, step) for part in objects.parts)) > OBJECTS_BYTES:
        step *= COARSER
    return Encoding(0, 0, False, geometry, "parts", 0, content, 0, None)


def _packed(part: Array, step: float) -> bytes:
    content = factored(part, step, False) if len(part) else b""
    return PART_HEAD.pack(part.shape[1], len(content)) + content


def _objects(row: Encoding) -> Objects:
    table, content, parts = _table(row), row.descriptors, []
    while content:
        width, size = PART_HEAD.unpack(content[: PART_HEAD.size].ljust(PART_HEAD.size))
        own, content = content[PART_HEAD.size : PART_HEAD.size + size], content[PART_HEAD.size + size :]
        parts.append(unit(multiplied(own, width) if own else np.zeros((0, width))))
    embeddings, *descriptions = parts
    return Objects(
        table[:, 3:].astype(float), table[:, 0], embeddings * table[:, 2:3], table[:, 1], tuple(descriptions)
    )


def _table(row: Encoding) -> Array:
    return np.frombuffer(row.geometry, "<f4").reshape(-1, GEOMETRY_COLUMNS)


OBJECTS = Codec[Objects]("objects", _objects_row, _objects)
CLOSER_LOOK = Codec[CloserLook]("looks", _look_row, _look)
