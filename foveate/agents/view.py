"""One exploration, as its explorer policy sees it."""

import hashlib
import math
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.errors import PolicyError
from foveate.core.model import DenseModel, Model, Picture
from foveate.imaging.grids import grid_size
from foveate.imaging.pictures import fitted
from foveate.vision.saliency import saliency_map

T = TypeVar("T")
FIELD_PIXELS = 640 * 640
CONTEXT = 3.0
"""The fovea takes in this many times the box that it is aimed at."""
POINT_FOVEA = 32
REMEMBERED_GLIMPSES = 16
REMEMBERED_GRIDS = 4
Likeness = Callable[[Array], Array]


def surroundings(box: Box, size: Size, times: float = CONTEXT) -> Box:
    """A squarish frame that holds a box and its context, slid inside the picture."""
    side = math.sqrt(box.area) * times
    return Box.around(*box.centre, max(side, 1.5 * box.w), max(side, 1.5 * box.h)).shifted_inside(size).clipped(size)


class Sample(NamedTuple):
    picture: Picture
    box: Box


class Target:
    """What is sought: one or more boxes in pictures. All the explorers of a search share it."""

    def __init__(
        self, samples: Sequence[Sample], whole: bool = False, confirming: bool = False, likeness: Likeness | None = None
    ) -> None:
        self.samples = list(samples)
        self.picture, self.box = samples[0]
        self.whole = whole
        """The user gave whole images, not boxes."""
        self.confirming = confirming
        """The scenes are a collection's hits, so the task is to check the hints, not to search afresh."""
        self.likeness = likeness
        """When confirming a box query: the search's own measure, from the model's (..., v) vectors to (...) cosines."""
        self._grids: OrderedDict[bytes, Array] = OrderedDict()
        self._learned: dict[Hashable, Any] = {}
        self._learning = threading.RLock()

    def with_sample(self, latest: Sample) -> "Target":
        followed = Target([*self.samples, latest], self.whole)
        followed._grids = self._grids
        return followed

    def grid(self, model: DenseModel, pixels: Array) -> Array:
        """The last few are remembered, since the target's own picture is often a scene too."""
        key = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()
        if (grid := self._grids.pop(key, None)) is None:
            grid = model.grid(pixels)
        with self._learning:
            self._grids[key] = grid
            while len(self._grids) > REMEMBERED_GRIDS:
                self._grids.popitem(last=False)
        return grid

    def learn(self, key: Hashable, study: Callable[[], T]) -> T:
        """Study the target once, however many scenes are explored."""
        with self._learning:
            if key not in self._learned:
                self._learned[key] = study()
            learned: T = self._learned[key]
            return learned


@dataclass(frozen=True)
class Find:
    """A candidate for the target."""

    box: Box
    score: float
    accepted: bool = False
    inliers: int = 0
    """Keypoints that agree on one geometry. 0 unless they show it to be the very same item."""
    scene: str = ""
    frame: int | None = None

    @property
    def verified(self) -> bool:
        return self.inliers > 0


@dataclass(frozen=True)
class Fixation:
    x: float
    y: float
    time_ms: float
    score: float
    """The best find's score there; in free viewing, the saliency."""
    fovea: Box
    accepted: bool = False
    """Whether the target was recognised there."""
    scene: str = ""
    frame: int | None = None


class Field(NamedTuple):
    box: Box
    pixels: Array


class Glimpse(NamedTuple):
    """A dense model's features of a visual field."""

    box: Box
    grid: Array

    def span(self, thing: Box) -> float:
        """How many patches wide a thing is here."""
        return math.sqrt(thing.area * self.grid.shape[0] * self.grid.shape[1] / self.box.area)


class Fovea:
    """The one place that can be seen in full detail."""

    def __init__(self, picture: Picture, aim: Box) -> None:
        self._picture = picture
        self.aim = aim
        """Where the policy expects the target, and how large."""
        self.box = surroundings(aim, picture.size)
        """All that the fovea takes in."""

    def pixels(self, size: Size, box: Box | None = None) -> Array:
        """The fovea, or a part of it, resampled to `size`."""
        if box and box.shared_area(self.box) < box.area:
            raise PolicyError(f"the box {box} is not within the fovea {self.box}")
        return self._picture.view(size, box or self.box)

    def centre(self, times: float) -> Box:
        """The part of the fovea that lies within so many times the aim."""
        near = self.aim.grown(times)
        inner = Box(near.x - self.box.x, near.y - self.box.y, near.w, near.h).clipped(
            (int(self.box.w), int(self.box.h))
        )
        return Box(inner.x + self.box.x, inner.y + self.box.y, inner.w, inner.h)


class View:
    def __init__(
        self, picture: Picture, target: Target | None, model: Model, seed: int, hints: Sequence[Box], budget: int | None
    ) -> None:
        self._picture = picture
        self.size = picture.size
        self.target = target
        """None in free viewing."""
        self.model = model
        self.hints = list(hints)
        """Where tokens matched, or where the target was in the last frame. Best first."""
        self.budget = budget
        """The most fixations that the user allows, if there is a limit."""
        self.rng = np.random.default_rng(seed)
        self.fixations: list[Fixation] = []
        self.finds: list[Find] = []
        """The distinct candidates so far, best first."""
        self.glimpses: deque[Glimpse] = deque(maxlen=REMEMBERED_GLIMPSES)

    @property
    def gaze(self) -> tuple[float, float]:
        """Where the eye points. It starts at the centre."""
        return (self.fixations[-1].x, self.fixations[-1].y) if self.fixations else (self.size[0] / 2, self.size[1] / 2)

    @cached_property
    def saliency(self) -> Array:
        """Itti's map of the whole scene, with a long side of 32."""
        return saliency_map(self.field(fitted(self.size, 256)).pixels)

    @property
    def dense_model(self) -> DenseModel:
        if not hasattr(self.model, "grid"):
            raise PolicyError(f"{type(self.model).__name__} has no grid. Declare needs = ['grid']")
        return cast(DenseModel, self.model)

    def glimpse(self, patches: float, span: tuple[float, float] | None = None) -> Glimpse:
        """The model's features of the visual field, in about so many patches. The fovea can draw on them later."""
        model = self.dense_model
        box, pixels = self.field(grid_size(self.field_box(span)[2:], patches, model.patch), span)
        self.glimpses.append(Glimpse(box, self.target.grid(model, pixels) if self.target else model.grid(pixels)))
        return self.glimpses[-1]

    def shows(self, picture: Picture) -> bool:
        """Whether the scene is that very file, or a copy of it."""
        digest = getattr(picture, "digest", None)
        return digest is not None and digest == getattr(self._picture, "digest", None)

    def aim(self, x: float, y: float) -> Box:
        """A box of the target's size about a point."""
        side = max(POINT_FOVEA, max(self.size) / 16)
        return Box.around(x, y, *(self.target.box[2:] if self.target else (side, side)))

    def field_box(self, span: tuple[float, float] | None = None) -> Box:
        """The part of the scene that a field of this width and height covers now. None means all of it."""
        return Box.around(*self.gaze, *(span or self.size)).shifted_inside(self.size).clipped(self.size)

    def field(self, size: Size, span: tuple[float, float] | None = None) -> Field:
        """The visual field about the gaze, resampled to `size`. The wider it is, the coarser it must be."""
        if size[0] * size[1] > FIELD_PIXELS:
            raise PolicyError(f"the visual field holds at most {FIELD_PIXELS} pixels, not {size[0]}×{size[1]}")
        box = self.field_box(span)
        return Field(box, self._picture.view(size, box))
