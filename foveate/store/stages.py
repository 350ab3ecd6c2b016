"""A model's layers arrive in turn. This says which of them a search can use."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foveate.core.capabilities import capabilities
from foveate.core.errors import NotIndexedError
from foveate.core.model import Model
from foveate.store.ann.vector_index import VectorIndex
from foveate.store.catalogue.catalogue import Catalogue
from foveate.store.catalogue.layer import Layer

# A few new photos do not take the whole collection back to its first layer. They join the results as they are done.
FEW_SHARE = 0.02


class Readiness(NamedTuple):
    """How many members have the model's last layer, and how many have only its first."""

    done: int
    lacking: int

    def stage(self, words: bool, where: object) -> int:
        """The layer to search: 0 or -1. Words need the last, and search what has it so far."""
        if words and self.lacking and not self.done:
            raise NotIndexedError(
                f"{where} is not indexed for words yet: call update(), or `foveate index`, and let it run"
            )
        return -1 if words or self.lacking <= FEW_SHARE * self.done else 0


class Stages:
    def __init__(self, catalogue: Catalogue, models: Sequence[tuple[Model, str, str]], threads: int) -> None:
        """`models` holds the model that each layer completes, with its identity and origin."""
        self.all: list[VectorIndex] = []
        for model, identity, origin in models:
            below = self.all[-1].layer if self.all else None
            self.all.append(
                VectorIndex(
                    Layer(catalogue, identity, below, origin, capabilities(model).settings.rounding), model, threads
                )
            )
        self.first, self.last = self.all[0], self.all[-1]
        self._lacking: set[bytes] = set()
        self._revision = -1
        self._mutex = threading.Lock()

    def lacking(self) -> int:
        """How many members have the first layer but not yet the last."""
        if self.first is self.last:
            return 0
        with self._mutex:
            now = self.last.layer.database.read("SELECT revision, purged FROM collection")[0]
            if now["purged"] > self._revision:
                self._lacking, self._revision = set(), -1
            if now["revision"] != self._revision:
                for key, lacks in self.last.layer.lacking(self._revision).items():
                    (self._lacking.add if lacks else self._lacking.discard)(key)
                self._revision = now["revision"]
            return len(self._lacking)

    def readiness(self, folder: Path) -> Readiness:
        if not self.first.layer.covers(folder):
            raise NotIndexedError(f"{folder} has not been indexed with this model: call update(), or `foveate index`")
        return Readiness(len(self.last.snapshot()), self.lacking())

    def for_search(self, folder: Path, words: bool) -> VectorIndex:
        return self.all[self.readiness(folder).stage(words, folder)]

    def keep_up(self, stage: VectorIndex) -> None:
        """Now and then in a long update, so that a search meanwhile finds little left to sort."""
        if stage is self.last or stage is self._for_pictures():
            stage.keep_up()

    def settle(self, done: VectorIndex, exactly: bool) -> None:
        """At the end of an update that has come as far as `done`."""
        done.settle(exactly)
        if done is not self.first and self._for_pictures() is self.last:
            self.first.drop_provisional()

    def _for_pictures(self) -> VectorIndex:
        lacking = self.lacking()
        return self.all[Readiness(lacking and len(self.last.snapshot()), lacking).stage(False, None)]
