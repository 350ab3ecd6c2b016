"""Keeping a layer's population in step with the catalogue: a fitted base, tails of newer members, and tombstones."""

import threading

import numpy as np

from foveate.core.arrays import Array
from foveate.core.logs import log_step
from foveate.core.model import Model
from foveate.store.base import Base, BaseFolder
from foveate.store.choice import Choice, FileTable, Filter
from foveate.store.database import UnwritableIndexError
from foveate.store.layer import Layer
from foveate.store.population import Population
from foveate.store.segments import fit_segment, tail_segment

# A collection up to this size is refitted on any change; a larger one after this many changes, or a tenth.
REFIT_IMAGES = 2000


class Groups:
    def __init__(self, layer: Layer, model: Model) -> None:
        self.layer, self.model = layer, model
        self._folder = BaseFolder(layer.database, layer.identity, model)
        self._mutex = threading.Lock()
        self._base: Base | None = None
        self._unsaved: Base | None = None
        """Fitted for a search on a disk that cannot be written."""
        self._population: Population | None = None
        self._revision = -1
        self._files: tuple[Population, FileTable] | None = None

    def population(self) -> Population:
        with self._mutex:
            revision, searchable = self.layer.changes(self._revision)
            if self._population is None or revision != self._revision:
                self._population, self._revision = self._caught_up(searchable), revision
            return self._population

    def choose(self, population: Population, wanted: Filter) -> Choice | None:
        """None if the filter lets everything through."""
        if wanted == Filter() or (wanted == Filter(videos=False) and not self.layer.catalogue.has_videos()):
            return None
        if (files := self._files) is None or files[0] is not population:
            files = self._files = population, FileTable(population)
        return files[1].choose(wanted)

    def settle(self, exactly: bool) -> None:
        """At the end of an update, refit if the collection has drifted from the base: far, or at all."""
        # Not under the mutex: searches go on with the old base until the new one is saved.
        keys = self.layer.keys()
        self._fitted(keys, 0 if exactly or len(keys) <= REFIT_IMAGES else min(len(keys) // 10, REFIT_IMAGES))

    def _caught_up(self, searchable: dict[bytes, bool] | None) -> Population:
        """Only a new base, or a prune, needs every key to be read."""
        held, base = self._population, self._folder.load(self._base) or self._unsaved
        if held is not None and searchable is not None and base and base.segment is held.segments[0]:
            alive, new = held.marked(searchable)
            if alive.sum() + len(new) <= 2 * len(base.segment.keys):
                return self._extended(held, alive, new)
        keys = self.layer.keys()
        segment = self._fitted(keys, None).segment
        bare = Population(self.layer, [segment], np.zeros(len(segment.keys), bool))
        return self._extended(bare, *bare.marked(dict.fromkeys(keys, True)))

    def _extended(self, held: Population, alive: Array, new: list[bytes]) -> Population:
        tails = [tail_segment(self.layer, self.model, new, held.segments[0])] if new else []
        return Population(self.layer, held.segments + tails, np.concatenate([alive, np.ones(len(new), bool)]))

    def _fitted(self, keys: list[bytes], tolerated: int | None) -> Base:
        """`tolerated` is the drift that an update puts up with. It is None for a search."""
        base = self._folder.load(self._base)
        if self._unsaved and (base is None or _outgrown(base, keys, tolerated)):
            base = self._unsaved
        if base is None or _outgrown(base, keys, tolerated):
            base = self._refit(base, keys, tolerated)
        self._base = base
        return base

    def _refit(self, base: Base | None, keys: list[bytes], tolerated: int | None) -> Base:
        database, settling, segment = self.layer.database, tolerated is not None, None
        try:
            with database.explained(), database.lock("groups"):
                base = self._folder.load(base)
                if base is None or _outgrown(base, keys, tolerated):
                    log_step("fitting groups", images=len(keys))
                    segment = fit_segment(self.layer, self.model, keys)
                    base = self._folder.save(segment, not settling)
                    if settling:
                        self.layer.record({})  # A new revision tells other processes to look again.
                return base
        except UnwritableIndexError:
            if settling:
                raise
            self._unsaved = Base("", segment or fit_segment(self.layer, self.model, keys), True)
            return self._unsaved


def _outgrown(base: Base, keys: list[bytes], tolerated: int | None) -> bool:
    if tolerated is None:
        return len(keys) > 2 * len(base.segment.keys)
    fitted = base.segment.keys.tolist()
    return base.provisional or (fitted != keys and len(set(fitted).symmetric_difference(keys)) > tolerated)
