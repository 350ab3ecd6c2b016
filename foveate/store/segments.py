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
from foveate.store.layer import Layer

KINDS = ("foas", "gists")
"""FOAs and gists are never compared with each other, so each kind has its own types and whitening."""
# Up to this many tokens a full scan takes a few milliseconds, so there is one type.
FLAT_TOKENS = 60_000
TOKENS_PER_TYPE = 800
MAX_TYPES = 4096
SAMPLE_IMAGES = 1000
SAMPLE_PER_TYPE = 30
RANGE_TOKENS = 2000
BATCH = 100
KEY = np.dtype("V32")


class TypeLists(NamedTuple):
    """One kind's whitening, and its inverted lists of 4-bit codes, each labelled with its image."""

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
    """Images that came after the base: its whitening and code ranges, and a single type."""
    type_lists = []
    for whitening, base_lists in base.type_lists:
        lists = _lists(np.zeros((1, base_lists.d), np.float32))
        lists.sq, lists.is_trained = base_lists.sq, True
        type_lists.append(TypeLists(whitening, lists))
    return _filled(layer, model, keys, tuple(type_lists))


def _fit(layer: Layer, model: Model, keys: list[bytes], kind: int) -> TypeLists:
    def sample(images: int) -> Array:
        batches = _batches(layer, model, keys[:images])
        return np.concatenate([batch.vectors[batch.kinds == kind] for batch in batches])

    images = min(len(keys), SAMPLE_IMAGES)
    vectors = sample(images)
    if space := space_of(model):
        whitening = space.of(KINDS[kind] == "gists")
    else:
        # Gists are only centred: their strongest directions are the very categories that people search for.
        power = getattr(model, "whitening", None)
        whitening = Whitening.fit(vectors, 0.0 if power and KINDS[kind] == "gists" else power, images)
    tokens = len(vectors) * len(keys) // images
    types = 1 if tokens <= FLAT_TOKENS else min(tokens // TOKENS_PER_TYPE, MAX_TYPES)
    if types > 1 and types * SAMPLE_PER_TYPE > len(vectors):
        vectors = sample(images * types * SAMPLE_PER_TYPE // len(vectors))
    vectors = vectors if types > 1 else vectors[:RANGE_TOKENS]
    for start in range(0, len(vectors), 4096):
        vectors[start : start + 4096] = whitening.apply(vectors[start : start + 4096])
    centroids = np.zeros((1, vectors.shape[1]), np.float32)
    if types > 1:
        means = faiss.Kmeans(vectors.shape[1], types, niter=8, spherical=True, seed=0, min_points_per_centroid=1)
        means.train(vectors)
        centroids = means.centroids
    lists = _lists(centroids)
    # Too few tokens say nothing of the range that later ones need, so the whole of a unit vector's is kept.
    spread = np.outer([-1, 1], np.full(vectors.shape[1], min(4 / vectors.shape[1] ** 0.5, 1), np.float32))
    lists.sq.train(
        np.vstack([vectors[:RANGE_TOKENS], spread] if len(vectors) < 200 else [vectors[:RANGE_TOKENS]]).astype(
            np.float32
        )
    )
    lists.is_trained = True
    return TypeLists(whitening, lists)


def _lists(centroids: Array) -> Any:
    length = centroids.shape[1]
    types = faiss.IndexFlatIP(length)
    types.add(centroids)
    code = faiss.ScalarQuantizer.QT_4bit
    return faiss.IndexIVFScalarQuantizer(types, length, len(centroids), code, faiss.METRIC_INNER_PRODUCT, False)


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
            lists.add_with_ids(projected / length[:, None], owners[chosen])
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
