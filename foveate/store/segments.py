"""An immutable batch of images whose tokens are sorted into types, and how one is built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import faiss
import numpy as np

from foveate.core.arrays import Array
from foveate.core.model import Model, space_of
from foveate.core.scanpath import Scanpath
from foveate.core.space import Whitening
from foveate.store.codes import code_length, empty_lists, turned
from foveate.store.layer import Layer

KINDS = ("foas", "gists")
"""FOAs and gists are never compared with each other, so each kind has its own types and whitening."""
# Up to this many tokens a full scan takes a few milliseconds, so there is one type.
FLAT_TOKENS = 60_000
TOKENS_PER_TYPE = 800
MAX_TYPES = 4096
FEW_IMAGES, SAMPLE_IMAGES = 100, 1000
"""The first is enough to count tokens by, and the second to fit a whitening or types."""
SAMPLE_PER_TYPE = 30
BATCH = 100
KEY = np.dtype("V32")


class TypeLists(NamedTuple):
    """One kind's whitening, and its inverted lists of codes, each labelled with its image."""

    whitening: Whitening
    lists: Any


@dataclass(frozen=True)
class Segment:
    keys: Array
    """Its members', in order."""
    counts: Array
    """Tokens in each image."""
    lengths: Array
    """Each token's length after whitening. With it, a cosine needs only the query to be whitened."""
    type_lists: tuple[TypeLists, ...]
    """One for each of `KINDS`; none when there are no images."""


def fit_segment(layer: Layer, model: Model, keys: list[bytes]) -> Segment:
    """Fit whitening and types on a sample, then sort every token. Sorted keys make the sample a fair one."""
    type_lists = tuple(_fit(layer, model, keys, kind) for kind in range(len(KINDS))) if keys else ()
    return _filled(layer, model, keys, type_lists)


def tail_segment(layer: Layer, model: Model, keys: list[bytes], base: Segment) -> Segment:
    """Images that came after the base: its whitening, and a single type."""
    type_lists = tuple(
        TypeLists(own, empty_lists(np.zeros((1, lists.d), np.float32))) for own, lists in base.type_lists
    )
    return _filled(layer, model, keys, type_lists)


def _fit(layer: Layer, model: Model, keys: list[bytes], kind: int) -> TypeLists:
    def sample(images: int) -> Array:
        batches = _batches(layer, model, keys[:images])
        return np.concatenate([batch.vectors[batch.kinds == kind] for batch in batches])

    space, gists = space_of(model), KINDS[kind] == "gists"
    images = min(len(keys), FEW_IMAGES if space else SAMPLE_IMAGES)
    vectors = sample(images)
    # Gists are only centred: their strongest directions are the very categories that people search for.
    power = getattr(model, "whitening", None)
    whitening = space.of(gists) if space else Whitening.fit(vectors, 0.0 if power and gists else power, images)
    tokens, length = len(vectors) * len(keys) // images, code_length(vectors.shape[1])
    if tokens <= FLAT_TOKENS:
        return TypeLists(whitening, empty_lists(np.zeros((1, length), np.float32)))
    types = min(tokens // TOKENS_PER_TYPE, MAX_TYPES)
    if (wanted := max(images * types * SAMPLE_PER_TYPE // len(vectors), SAMPLE_IMAGES)) > images:
        vectors = sample(wanted)
    for start in range(0, len(vectors), 4096):
        vectors[start : start + 4096] = whitening.apply(vectors[start : start + 4096])
    means = faiss.Kmeans(vectors.shape[1], types, niter=8, spherical=True, seed=0, min_points_per_centroid=1)
    means.train(vectors)
    return TypeLists(whitening, empty_lists(turned(means.centroids)))


def _filled(layer: Layer, model: Model, keys: list[bytes], type_lists: tuple[TypeLists, ...]) -> Segment:
    counts: list[int] = []
    lengths = [np.zeros(0, np.float32)]
    for batch in _batches(layer, model, keys):
        owners = len(counts) + np.repeat(np.arange(len(batch.counts)), batch.counts)
        counts += batch.counts
        lengths.append(np.empty(len(owners), np.float32))
        for kind, (whitening, lists) in enumerate(type_lists):
            chosen = batch.kinds == kind
            projected = whitening.project(batch.vectors[chosen])
            lengths[-1][chosen] = length = np.maximum(np.linalg.norm(projected, axis=1), 1e-9)
            lists.add_with_ids(turned(projected / length[:, None]), owners[chosen])
    return Segment(np.array(keys, KEY), np.array(counts, np.int64), np.concatenate(lengths), type_lists)


class _Batch(NamedTuple):
    vectors: Array
    kinds: Array
    counts: list[int]


def _batches(layer: Layer, model: Model, keys: Sequence[bytes]) -> Iterator[_Batch]:
    for start in range(0, len(keys), BATCH):
        paths = layer.scanpaths(keys[start : start + BATCH])
        vectors = model.vectors(np.concatenate([path.descriptors for path in paths]))
        kinds = np.concatenate([_kinds(path) for path in paths])
        yield _Batch(np.asarray(vectors, np.float32), kinds, [len(path) for path in paths])


def _kinds(path: Scanpath) -> Array:
    return (np.arange(len(path)) < path.has_gist).astype(int)
