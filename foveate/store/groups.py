"""Groups: which images hold a token of a given type."""

import math
import threading
from typing import NamedTuple

import faiss
import numpy as np

from foveate.core.arrays import Array, spans
from foveate.core.logs import log
from foveate.core.model import Model
from foveate.core.tokens import Scanpath
from foveate.store.base import Base, BaseFolder
from foveate.store.catalogue import Catalogue
from foveate.store.database import UnwritableIndexError
from foveate.store.segments import Segment, fit_segment, tail_segment
from foveate.store.whitening import Whitening

# A collection up to this size is refitted on any change; a larger one after this many changes, or a tenth.
REFIT_IMAGES = 2000
SCANNED_TOKENS = 40_000
SCANNED_PER_IMAGE = 40


class Group(NamedTuple):
    agents: Array
    activation: Array
    """Falling estimates of each agent's best cosine, from its stored codes."""


class Population:
    """The collection at one moment, with its agents numbered from 0. It never changes, so searches share it."""

    def __init__(self, catalogue: Catalogue, segments: list[Segment], present: set[bytes]) -> None:
        self.catalogue = catalogue
        self.segments = segments
        stored = [digest for segment in segments for digest in segment.digests]
        alive = np.array([digest in present for digest in stored], bool)
        self.digests = [digest for digest in stored if digest in present]
        self._agent_of = np.where(alive, np.cumsum(alive) - 1, -1)
        counts = np.concatenate([segment.counts for segment in segments])
        self._starts, self._counts = (np.cumsum(counts) - counts)[alive], counts[alive]
        self._lengths = np.concatenate([segment.lengths for segment in segments])

    def __len__(self) -> int:
        return len(self.digests)

    def whitening(self, gist: bool) -> Whitening:
        return self.segments[0].sorters[gist].whitening

    def load(self, agents: Array) -> tuple[list[Scanpath], Array]:
        """The agents' scanpaths, and the whitened length of each of their tokens."""
        paths = self.catalogue.scanpaths([self.digests[agent] for agent in agents.tolist()])
        return paths, self._lengths[spans(self._starts[agents], self._counts[agents])]

    def group(self, vector: Array, gist: bool, size: int) -> Group:
        """The `size` agents with the closest token to a whitened vector. Fewer only if no others have a token."""
        tokens = sum(segment.sorters[gist].lists.ntotal for segment in self.segments)
        wanted = size * (1 if gist else 4) + 16
        while True:
            agents, cosines = self._nearest_tokens(vector, gist, wanted)
            firsts = np.sort(np.unique(agents, return_index=True)[1])[:size]
            if len(firsts) == size or wanted >= tokens:
                return Group(agents[firsts], cosines[firsts])
            wanted *= 4

    def _nearest_tokens(self, vector: Array, gist: bool, wanted: int) -> tuple[Array, Array]:
        agents, cosines, first, floor = [np.zeros(0, int)], [np.zeros(0, np.float32)], 0, -np.inf
        for segment in self.segments:
            lists = segment.sorters[gist].lists
            if lists.ntotal:
                share = max(SCANNED_TOKENS, wanted * SCANNED_PER_IMAGE / 4) / lists.ntotal
                probing = faiss.SearchParametersIVF(nprobe=min(math.ceil(lists.nlist * share), lists.nlist))
                (found,), (images,) = lists.search(vector[None], min(wanted, lists.ntotal), params=probing)
                agents.append(self._agent_of[first + images[images >= 0]])
                cosines.append(found[images >= 0])
                # Below the last token that this segment gave, its images would be unfairly missing.
                floor = max(floor, found[-1]) if wanted < lists.ntotal else floor
            first += len(segment.digests)
        owners, likeness = np.concatenate(agents), np.concatenate(cosines)
        order = np.lexsort((owners, -likeness))
        order = order[(owners[order] >= 0) & (likeness[order] >= floor)]
        return owners[order], likeness[order]


class Groups:
    """Keeps a population in step with the catalogue: a fitted base, tails of newer images, and tombstones."""

    def __init__(self, catalogue: Catalogue, model: Model) -> None:
        self._catalogue, self._model = catalogue, model
        self._folder = BaseFolder(catalogue.database.folder, catalogue.identity)
        self._mutex = threading.Lock()
        self._base: Base | None = None
        self._unsaved: Base | None = None
        """Fitted for a search on a disk that cannot be written."""
        self._population: Population | None = None
        self._revision = -1

    def population(self) -> Population:
        with self._mutex:
            revision = self._catalogue.revision()
            if self._population is None or revision != self._revision:
                digests = self._catalogue.digests()
                base = self._fitted(digests, None).segment
                held = self._population.segments if self._population else []
                segments = held if held and held[0] is base else [base]
                known = {digest for segment in segments for digest in segment.digests}
                if new := [digest for digest in digests if digest not in known]:
                    segments = [*segments, tail_segment(self._catalogue, self._model, new, base)]
                self._population, self._revision = Population(self._catalogue, segments, set(digests)), revision
            return self._population

    def settle(self, exactly: bool) -> None:
        """At the end of an update, refit if the collection has drifted from the base: far, or at all."""
        # Not under the mutex: searches go on with the old base until the new one is saved.
        digests = self._catalogue.digests()
        self._fitted(digests, 0 if exactly or len(digests) <= REFIT_IMAGES else min(len(digests) // 10, REFIT_IMAGES))

    def _fitted(self, digests: list[bytes], tolerated: int | None) -> Base:
        """`tolerated` is the drift that an update puts up with. It is None for a search."""
        base = self._folder.load(self._base)
        if self._unsaved and (base is None or _outgrown(base, digests, tolerated)):
            base = self._unsaved
        if base is None or _outgrown(base, digests, tolerated):
            base = self._refit(base, digests, tolerated)
        self._base = base
        return base

    def _refit(self, base: Base | None, digests: list[bytes], tolerated: int | None) -> Base:
        database, settling, segment = self._catalogue.database, tolerated is not None, None
        try:
            with database.explained(), database.lock("groups"):
                base = self._folder.load(base)
                if base is None or _outgrown(base, digests, tolerated):
                    log.info("fitting groups", images=len(digests))
                    segment = fit_segment(self._catalogue, self._model, digests)
                    base = self._folder.save(segment, not settling)
                    if settling:
                        self._catalogue.record([], {})  # A new revision tells other processes to look again.
                return base
        except UnwritableIndexError:
            if settling:
                raise
            self._unsaved = Base("", segment or fit_segment(self._catalogue, self._model, digests), True)
            return self._unsaved


def _outgrown(base: Base, digests: list[bytes], tolerated: int | None) -> bool:
    fitted = base.segment.digests
    if tolerated is None:
        return len(digests) > 2 * len(fitted)
    return base.provisional or (fitted != digests and len(set(fitted).symmetric_difference(digests)) > tolerated)
