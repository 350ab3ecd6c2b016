"""Array types, and the vector arithmetic that several layers need."""

import hashlib
import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def unit(vectors: Array) -> Array:
    """Scale along the last axis to length 1, as float32. A zero vector stays zero."""
    vectors = np.asarray(vectors, np.float32)
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Array = vectors / np.maximum(lengths, 1e-12)
    return scaled


def sigmoid(log_odds: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return chances


def spans(starts: Array, counts: Array) -> Array:
    """Concatenate `range(start, start + count)` for each pair."""
    ends = np.cumsum(counts)
    indices: Array = np.repeat(starts - ends + counts, counts) + np.arange(ends[-1] if len(ends) else 0)
    return indices


def fingerprint(values: Array) -> bytes:
    """A key under which to remember what was made from an array."""
    return hashlib.sha256(repr(values.shape).encode() + values.tobytes()).digest()


def common(first: Array, second: Array) -> tuple[Array, Array]:
    """Where the values that two sorted arrays share lie in each. The time goes by the shorter."""
    if len(first) > len(second):
        return common(second, first)[::-1]
    places = second.searchsorted(first).clip(max=len(second) - 1)
    shared = np.flatnonzero(second[places] == first)
    return shared, places[shared]


def among(values: Array, others: Array) -> Array:
    """As `np.isin`, for sorted arrays."""
    found = np.zeros(len(values), bool)
    found[common(values, others)[0]] = True
    return found


def sparse_zeros(shape: int | tuple[int, ...], dtype: type = float) -> Array:
    """Only the parts that are written take memory. numpy would ask for huge pages, and clear 2 MB at each write."""
    count = int(np.prod(shape))
    pages = mmap.mmap(-1, max(count * np.dtype(dtype).itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype, count).reshape(shape)
