"""Groups of files that are one picture. Gists name the suspects, and their pixels decide."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from cachetools import LRUCache, cachedmethod

from foveate.collection.indexing.update import Progress
from foveate.core.arrays import Array, unit
from foveate.core.cores import quiet_blas
from foveate.core.places import full_path
from foveate.imaging.copies import are_copies, thumbnail
from foveate.imaging.decoders import RAW_SUFFIXES
from foveate.imaging.pictures import open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.store.groups import Groups

DIMENSIONS, LINKS, NEIGHBOURS = 192, 16, 6
SUSPECT = 0.68
"""The least cosine between the gists of two copies."""
BATCH = 500
REMEMBERED = 200


class _Content(NamedTuple):
    digest: bytes
    files: list[tuple[int, Path]]
    """Each with the time of its last change."""
    taken: datetime | None
    key: bytes | None
    """Of its whole picture. A video has none, so only its exact copies are found."""


class Duplicates:
    def __init__(self, folder: Path, groups: Groups, videos: bool) -> None:
        self._groups = groups
        contents: dict[bytes, _Content] = {}
        for path, modified_ns, digest, taken, key in groups.layer.stills():
            if key or videos:
                content = contents.setdefault(digest, _Content(digest, [], taken, key))
                content.files.append((modified_ns, folder / os.fsdecode(path)))
        self._contents = list(contents.values())
        self._areas = np.zeros(len(contents), int)
        self._leader = list(range(len(contents)))
        self._thumbnails: LRUCache[object, Array | None] = LRUCache(REMEMBERED)
        self._mutex = threading.Lock()

    def groups(self, workers: int, progress: Progress) -> list[list[Path]]:
        pairs = self._suspects()
        with quiet_blas, ThreadPoolExecutor(workers) as pool:
            for start in range(0, len(pairs), 8 * workers):
                progress(start, len(pairs))
                batch = [(a, b) for a, b in pairs[start : start + 8 * workers] if self._root(a) != self._root(b)]
                for (a, b), same in zip(batch, list(pool.map(self._are_copies, batch)), strict=True):
                    if same:
                        self._leader[self._root(a)] = self._root(b)
        progress(len(pairs), len(pairs))
        members: dict[int, list[int]] = {}
        for place in range(len(self._contents)):
            members.setdefault(self._root(place), []).append(place)
        return sorted(group for places in members.values() if len(group := self._best_first(places)) > 1)

    def _best_first(self, places: list[int]) -> list[Path]:
        """People delete all but the first. So a file that has changed is left out, and so is a link to another."""
        ranked = [
            (
                path.is_symlink(),
                _is_developed(path),
                -self._areas[place],
                content.taken is None,
                when,
                len(str(path)),
                path,
            )
            for place in places
            if (content := self._contents[place]) and (len(places) > 1 or len(content.files) > 1)
            for when, path in content.files
            if path.is_file() and path.stat().st_mtime_ns == when
        ]
        files: dict[Path, Path] = {}
        for *_, path in sorted(ranked):
            files.setdefault(full_path(path), path)
        return list(files.values())

    def _suspects(self) -> list[tuple[int, int]]:
        """Each picture's nearest, from a graph index, so that the time grows little faster than the folder."""
        places = [place for place, content in enumerate(self._contents) if content.key]
        if len(places) < 2:
            return []
        gists = np.vstack(list(self._gists(places)))
        index = faiss.IndexHNSWFlat(DIMENSIONS, LINKS, faiss.METRIC_INNER_PRODUCT)
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # The graph would otherwise differ from run to run.
        try:
            index.add(gists)
        finally:
            faiss.omp_set_num_threads(threads)
        index.hnsw.efSearch = 48
        cosines, nearest = index.search(gists, NEIGHBOURS + 1)
        pairs = {
            (min(places[row], places[other]), max(places[row], places[other]))
            for row, column in zip(*np.nonzero((cosines >= SUSPECT) & (nearest >= 0)), strict=True)
            if (other := nearest[row, column]) != row
        }
        return _in_neighbourhoods(pairs)

    def _gists(self, places: list[int]) -> Iterator[Array]:
        layer, model, whitening = self._groups.layer, self._groups.model, self._groups.population().whitening(True)
        length = len(whitening.mean)
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(max(length, DIMENSIONS), DIMENSIONS)))[0][:length]
        for start in range(0, len(places), BATCH):
            paths = layer.scanpaths([self._contents[place].key or b"" for place in places[start : start + BATCH]])
            self._areas[places[start : start + BATCH]] = [path.size[0] * path.size[1] for path in paths]
            # A model without a gist is known by the mean of its tokens.
            gists = [model.vectors(p.descriptors[: 1 if p.has_gist else None]).sum(axis=0) for p in paths]
            yield unit(whitening.apply(unit(np.array(gists))) @ rotation)

    def _are_copies(self, pair: tuple[int, int]) -> bool:
        first, second = (self._contents[place].taken for place in pair)
        # Two shots a moment apart by the camera's clock are a burst however alike they are.
        if first and second and 0 < abs((first - second).total_seconds()) < 600:
            return False
        ours, theirs = map(self._thumbnail, pair)
        return ours is not None and theirs is not None and are_copies(ours, theirs)

    @cachedmethod(lambda self: self._thumbnails, lock=lambda self: self._mutex)
    def _thumbnail(self, place: int) -> Array | None:
        """None if the file has gone or changed since it was indexed."""
        try:
            photo = open_picture(self._contents[place].files[0][1])
            return thumbnail(photo) if photo.digest == self._contents[place].digest else None
        except UnreadableImageError:
            return None

    def _root(self, place: int) -> int:
        while self._leader[place] != place:
            self._leader[place] = self._leader[self._leader[place]]
            place = self._leader[place]
        return place


def _is_developed(file: Path) -> bool:
    return file.suffix.lower()[1:] not in RAW_SUFFIXES.split()


def _in_neighbourhoods(pairs: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ordered so that the pairs of one picture come together, and it is decoded once."""
    beside: dict[int, list[int]] = {}
    for a, b in sorted(pairs):
        beside.setdefault(a, []).append(b)
        beside.setdefault(b, []).append(a)
    ordered, done = [], set[int]()
    for start in beside:
        waiting = [start]
        while waiting:
            if (place := waiting.pop()) not in done:
                done.add(place)
                waiting += (others := [other for other in beside[place] if other not in done])
                ordered += [(place, other) for other in others]
    return ordered
