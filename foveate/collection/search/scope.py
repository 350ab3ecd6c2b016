"""All that one search ranges over: one collection, or several as if they were one."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from foveate.agents.later_tokens import LaterTokens
from foveate.core.arrays import Array
from foveate.core.scanpath import Scanpath
from foveate.store.ann.filters import Filter
from foveate.store.ann.snapshot import Group
from foveate.store.ann.vector_index import VectorIndex
from foveate.store.catalogue.catalogue import Catalogue, Source
from foveate.store.shard import Host, Shard
from foveate.store.stages import Readiness, Stages

T = TypeVar("T")
MOST_ASKED_AT_ONCE = 32


class Part(NamedTuple):
    """What a search needs of a collection."""

    folder: Path
    stages: Stages
    later_tokens: LaterTokens
    host: Host
    videos: bool


class Scope:
    """The shards' agents are numbered one after another. Each shard gives its best, and the best of all are kept."""

    def __init__(self, parts: Sequence[Part], filters: Sequence[Filter], words: bool) -> None:
        self._parts = parts
        # Scores can be compared only within one layer.
        ready = Readiness(*map(sum, zip(*self._each(lambda place: parts[place].host.readiness()), strict=True)))
        self._stage, self.provisional = ready.stage(words, parts[0].folder), ready.lacking > 0
        self.model, self.detector = parts[0].stages.all[self._stage].model, parts[0].later_tokens.detector
        self._shards: list[Shard] = self._each(lambda place: parts[place].host.shard(self._stage, filters[place]))
        self._facts = facts = self._each(lambda place: self._shards[place].facts())
        self._starts = np.cumsum([0, *(each.size for each in facts)])
        self.chosen: Array | None = None
        if any(each.chosen is not None for each in facts):
            self.chosen = np.concatenate([np.ones(size, bool) if own is None else own for size, own, _ in facts])
        self.chosen_count = len(self) if self.chosen is None else int(self.chosen.sum())
        self._first = first = next((place for place, each in enumerate(facts) if each.size), 0)
        self.usual_length, self.whitening = facts[first].usual_length, cache(self._shards[first].whitening)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def group(self, vector: Array, gist: bool, size: int, among: Array | None = None) -> Group:
        """A picture that several shards hold is one agent."""

        def best(place: int) -> tuple[Array, Array, list[bytes]]:
            own = None if among is None else among[self._starts[place] : self._starts[place + 1]]
            if not (self._facts[place].size if own is None else own.any()):
                return np.zeros(0, int), np.zeros(0, np.float32), []
            (agents, activation), keys = self._shards[place].group(vector, gist, size, own)
            return agents + self._starts[place], activation, keys

        agents, activations, keys = zip(*self._each(best), strict=True)
        rows = {key: row for row, key in reversed(list(enumerate(key for own in keys for key in own)))}
        kept, activation = np.array(sorted(rows.values()), int), np.concatenate(activations)
        kept = kept[np.argsort(-activation[kept], kind="stable")[:size]]
        return Group(np.concatenate(agents)[kept], activation[kept])

    def load(self, agents: Array) -> tuple[list[bytes], list[Scanpath], Array]:
        if len(self._shards) == 1:
            return self._shards[0].load(agents)
        owners = self._starts.searchsorted(agents, "right") - 1
        loaded: dict[int, tuple[bytes, Scanpath, Array]] = {}

        def load(place: int) -> None:
            if len(own := agents[owners == place]):
                keys, paths, lengths = self._shards[place].load(own - self._starts[place])
                each = np.split(lengths, np.cumsum([len(path) for path in paths]))
                loaded.update(zip(own.tolist(), zip(keys, paths, each, strict=False), strict=True))

        self._each(load)
        keys, paths, lengths = zip(*(loaded[number] for number in agents.tolist()), strict=True)
        return list(keys), list(paths), np.concatenate(lengths)

    def numbers(self, keys: Sequence[bytes]) -> Array:
        numbers = np.full(len(keys), -1)
        for start, own in zip(self._starts, self._each(lambda place: self._shards[place].numbers(keys)), strict=False):
            numbers = np.where((numbers < 0) & (own >= 0), start + own, numbers)
        return numbers

    def names(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        return {
            key: source.member.named(self.name(files[0])) for key, (source, files) in self.files(keys).items() if files
        }

    def name(self, file: Path) -> str:
        """As a trace gives it: within the folder, if there is only one."""
        return (file.relative_to(self._parts[0].folder) if len(self._parts) == 1 else file).as_posix()

    def files(self, keys: Sequence[bytes]) -> dict[bytes, tuple[Source, list[Path]]]:
        """For those of these members that some file holds: each such file that the filter lets through."""
        found: dict[bytes, tuple[Source, list[Path]]] = {}
        for part, shard, facts in zip(self._parts, self._shards, self._facts, strict=True) if keys else ():
            sources = part.stages.first.layer.catalogue.sources(keys)
            paths = {path for source in sources.values() for path in source.paths}
            chosen = paths if facts.chosen is None or not paths else shard.chosen_files(list(paths))
            for key, source in sources.items():
                files = found.setdefault(key, (source, []))[1]
                own = (part.folder / os.fsdecode(path) for path in source.paths if path in chosen)
                files += [file for file in own if file not in files]
        return found

    def home(self, key: bytes) -> tuple[VectorIndex, LaterTokens]:
        """Of the collection that holds a member, or else of the first that holds any."""
        holding = (part for part in self._parts if len(self._parts) > 1 and part.stages.first.layer.has(key))
        part = next(holding, self._parts[self._first])
        return part.stages.all[self._stage], part.later_tokens

    def catalogue(self, key: bytes) -> Catalogue:
        """One that lists the member. Another may have only begun on the same video."""
        catalogues = [part.stages.first.layer.catalogue for part in self._parts]
        return next((each for each in catalogues[:-1] if each.sources([key])), catalogues[-1])

    def _each(self, work: Callable[[int], T]) -> list[T]:
        if len(self._parts) == 1:
            return [work(0)]
        with ThreadPoolExecutor(min(len(self._parts), MOST_ASKED_AT_ONCE)) as threads:
            return list(threads.map(work, range(len(self._parts))))
