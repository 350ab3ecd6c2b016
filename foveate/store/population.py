"""The collection at one moment, and which of its members hold a token of a given type."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import faiss
import numpy as np

from foveate.core.arrays import Array, spans
from foveate.core.scanpath import Scanpath
from foveate.core.space import Whitening
from foveate.store.codes import turned
from foveate.store.layer import Layer
from foveate.store.segments import KEY, Segment

SCANNED_TOKENS = 40_000
SCANNED_PER_IMAGE = 40
FILTERED_REACH = 3.6
"""A filter scans more types, since its best lie further off. Passing over the others' codes is cheap, but not free."""


class Group(NamedTuple):
    agents: Array
    activation: Array
    """Falling estimates of each agent's best cosine, from its stored codes."""


class Sleepers(Protocol):
    """What a search asks of the agents that it may wake: a `Population`, or several as one."""

    @property
    def usual_length(self) -> float: ...
    def __len__(self) -> int: ...
    def whitening(self, gist: bool) -> Whitening: ...
    def group(self, vector: Array, gist: bool, size: int, among: Array | None = None) -> Group: ...
    def load(self, agents: Array) -> tuple[list[bytes], list[Scanpath], Array]: ...
    def names(self, keys: Sequence[bytes]) -> dict[bytes, str]: ...


class Population:
    """Its agents are numbered from 0. It never changes, so searches share it."""

    def __init__(self, layer: Layer, segments: list[Segment], alive: Array) -> None:
        """`alive` says of each of the segments' members in turn whether it is still in the collection."""
        self.layer, self.segments, self._alive = layer, segments, alive
        self._keys = np.concatenate([segment.keys for segment in segments])[alive]
        self._agent_of = np.where(alive, np.cumsum(alive) - 1, -1)
        counts = np.concatenate([segment.counts for segment in segments])
        self._starts, self._counts = (np.cumsum(counts) - counts)[alive], counts[alive]
        self._lengths = np.concatenate([segment.lengths for segment in segments])

    def __len__(self) -> int:
        return len(self._keys)

    @cached_property
    def usual_length(self) -> float:
        """Of a token after whitening."""
        return float(np.median(self._lengths[:1000]))

    def keys(self, agents: Array | list[int]) -> list[bytes]:
        keys: list[bytes] = self._keys[agents].tolist()
        return keys

    def numbers(self, keys: Sequence[bytes]) -> Array:
        """Of the agents with these keys, and -1 where there is none."""
        wanted, numbers, first = np.frombuffer(b"".join(keys), KEY), np.full(len(keys), -1), 0
        for segment in self.segments:
            if len(segment.keys):
                places = segment.keys.searchsorted(wanted).clip(max=len(segment.keys) - 1)
                here = segment.keys[places] == wanted
                numbers[here] = self._agent_of[first + places[here]]
            first += len(segment.keys)
        return numbers

    def marked(self, searchable: Mapping[bytes, bool]) -> tuple[Array, list[bytes]]:
        """`alive` after these changes, and the members that no segment has yet."""
        alive, left, first = self._alive.copy(), np.array(sorted(searchable), self._keys.dtype), 0
        for segment in self.segments:
            if len(segment.keys) and len(left):
                places = segment.keys.searchsorted(left).clip(max=len(segment.keys) - 1)
                here = segment.keys[places] == left
                alive[first + places[here]] = [searchable[key] for key in left[here].tolist()]
                left = left[~here]
            first += len(segment.keys)
        return alive, [key for key in left.tolist() if searchable[key]]

    def whitening(self, gist: bool) -> Whitening:
        return self.segments[0].type_lists[gist].whitening

    def load(self, agents: Array) -> tuple[list[bytes], list[Scanpath], Array]:
        """The agents' keys and scanpaths, and the whitened length of each of their tokens."""
        keys = self.keys(agents)
        return keys, self.layer.scanpaths(keys), self._lengths[spans(self._starts[agents], self._counts[agents])]

    def names(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        """As a trace gives them."""
        sources = self.layer.catalogue.sources(keys)
        return {key: source.member.named(os.fsdecode(source.paths[0])) for key, source in sources.items()}

    def group(self, vector: Array, gist: bool, size: int, among: Array | None = None) -> Group:
        """The `size` agents with the closest token to a whitened vector. Fewer only if no others have a token.

        `among` is true for each agent that may be one of them.
        """
        tokens = sum(segment.type_lists[gist].lists.ntotal for segment in self.segments)
        wanted, members = size * (1 if gist else 4) + 16, None
        if among is not None:
            tokens = min(tokens, int(among.sum() if gist else self._counts[among].sum()))
            members = self._alive.copy()
            members[self._alive] = among
        while True:
            agents, cosines = self._nearest_tokens(vector, gist, wanted, members, wanted >= tokens)
            firsts = np.sort(np.unique(agents, return_index=True)[1])[:size]
            if len(firsts) == size or wanted >= tokens:
                return Group(agents[firsts], cosines[firsts])
            wanted *= 4

    def _nearest_tokens(
        self, vector: Array, gist: bool, wanted: int, members: Array | None, fully: bool
    ) -> tuple[Array, Array]:
        agents, cosines, first, floor = [np.zeros(0, int)], [np.zeros(0, np.float32)], 0, -np.inf
        for segment in self.segments:
            lists = segment.type_lists[gist].lists
            if lists.ntotal:
                share, selector = max(SCANNED_TOKENS, wanted * SCANNED_PER_IMAGE / 4) / lists.ntotal, None
                if members is not None:
                    own = members[first : first + len(segment.keys)]
                    bits = np.packbits(own, bitorder="little")
                    kept, selector = max(own.mean(), 1e-9), faiss.IDSelectorBitmap(bits)
                    share *= min(1 / kept, FILTERED_REACH / kept**0.5)
                types = lists.nlist if fully else min(math.ceil(lists.nlist * share), lists.nlist)
                probing = faiss.SearchParametersIVF(nprobe=types, sel=selector)
                (found,), (images,) = lists.search(turned(vector[None]), min(wanted, lists.ntotal), params=probing)
                agents.append(self._agent_of[first + images[images >= 0]])
                cosines.append(found[images >= 0])
                # Below the last token that this segment gave, its images would be unfairly missing.
                floor = max(floor, found[-1]) if wanted < lists.ntotal else floor
            first += len(segment.keys)
        owners, likeness = np.concatenate(agents), np.concatenate(cosines)
        order = np.lexsort((owners, -likeness))
        order = order[(owners[order] >= 0) & (likeness[order] >= floor)]
        return owners[order], likeness[order]
