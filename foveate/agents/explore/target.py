"""What an explorer looks for."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache, cachedmethod

from foveate.core.arrays import Array, fingerprint
from foveate.core.boxes import Box
from foveate.core.detections import Detection
from foveate.core.errors import PolicyError
from foveate.core.model import DenseModel, Picture

T = TypeVar("T")
REMEMBERED_GRIDS = 4
Likeness = Callable[[Array], Array]
InstanceFinder = Callable[[Picture, Sequence[Box]], list[Detection]]
"""From a scene and its hints to the instances in it."""


class Glimpse(NamedTuple):
    """A dense model's features of a part of a picture."""

    box: Box
    grid: Array

    def span(self, thing: Box) -> float:
        """How many patches wide a thing is here."""
        return math.sqrt(thing.area * self.grid.shape[0] * self.grid.shape[1] / self.box.area)


class Sample(NamedTuple):
    picture: Picture
    box: Box


class Target:
    """Boxes in pictures, or words, or both. All the explorers of a search share it."""

    def __init__(
        self,
        samples: Sequence[Sample],
        whole: bool = False,
        likeness: Likeness | None = None,
        text: str | None = None,
        find_instances: InstanceFinder | None = None,
    ) -> None:
        self.samples, self.text = list(samples), text
        self.whole = whole
        """The user gave whole images, not boxes."""
        self.likeness = likeness
        """After a box query: the search's own measure, from the model's (..., v) vectors to (...) cosines."""
        self.find_instances = find_instances
        """In a search for a thing. Explorers reach it through `view.instances`."""
        self._grids: LRUCache[bytes, Array] = LRUCache(REMEMBERED_GRIDS)
        self._learned: dict[Hashable, Any] = {}
        self._learning = threading.RLock()

    @property
    def picture(self) -> Picture:
        return self._sample(0).picture

    @property
    def box(self) -> Box:
        return self._sample(0).box

    @property
    def latest(self) -> Sample:
        return self._sample(-1)

    def _sample(self, place: int) -> Sample:
        if not self.samples:
            raise PolicyError(
                "words alone give no picture of the target. Add an example, or use `guided` and its usual recogniser"
            )
        return self.samples[place]

    def with_sample(self, latest: Sample) -> "Target":
        followed = Target([*self.samples, latest], self.whole, text=self.text)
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
