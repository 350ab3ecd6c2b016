"""What an explorer looks for."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache, cachedmethod

from foveate.core.arrays import Array, fingerprint
from foveate.core.boxes import Box
from foveate.core.model import DenseModel, Picture

T = TypeVar("T")
REMEMBERED_GRIDS = 4
Likeness = Callable[[Array], Array]


class Sample(NamedTuple):
    picture: Picture
    box: Box


class Target:
    """One or more boxes in pictures. All the explorers of a search share it."""

    def __init__(self, samples: Sequence[Sample], whole: bool = False, likeness: Likeness | None = None) -> None:
        self.samples = list(samples)
        self.picture, self.box = samples[0]
        self.whole = whole
        """The user gave whole images, not boxes."""
        self.likeness = likeness
        """After a box query: the search's own measure, from the model's (..., v) vectors to (...) cosines."""
        self._grids: LRUCache[bytes, Array] = LRUCache(REMEMBERED_GRIDS)
        self._learned: dict[Hashable, Any] = {}
        self._learning = threading.RLock()

    def with_sample(self, latest: Sample) -> "Target":
        followed = Target([*self.samples, latest], self.whole)
        followed._grids = self._grids
        return followed

    @cachedmethod(
        lambda self: self._grids, lambda self, model, pixels: fingerprint(pixels), lambda self: self._learning
    )
    def grid(self, model: DenseModel, pixels: Array) -> Array:
        """The last few are remembered, since the target's own picture is often a scene too."""
        return model.grid(pixels)

    def learn(self, key: Hashable, study: Callable[[], T]) -> T:
        """Study the target once, however many scenes are explored."""
        with self._learning:
            if key not in self._learned:
                self._learned[key] = study()
            learned: T = self._learned[key]
            return learned
