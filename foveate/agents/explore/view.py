"""One exploration, as its explorer policy sees it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from foveate.agents.explore.blackboard import Blackboard
from foveate.agents.explore.scene_objects import SceneObjects
from foveate.agents.explore.sweep.classifier import SweepClassifier
from foveate.agents.explore.target import Glimpse, Target
from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.capabilities import capabilities
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import PolicyError
from foveate.core.model import DenseModel, Model, Picture
from foveate.imaging.grids import grid_size
from foveate.imaging.pictures import Photo, fitted
from foveate.models.saliency import saliency_map

FIELD_PIXELS = 640 * 640
"""The most that a policy may see at once. To see a large scene finely, it must move its gaze."""
POINT_FOVEA = 32
"""In free viewing, an aim has at least this side in pixels."""
REMEMBERED_GLIMPSES = 16
SALIENCY_PATCHES = 22 * 22
"""As many as the default model sees when it indexes."""
SALIENCY_SIDE = 32
ITTI_SIDE = 256
"""The long side of the field from which a map is made, if the model has no grid."""


class Field(NamedTuple):
    box: Box
    pixels: Array


class View:
    def __init__(
        self,
        picture: Picture,
        target: Target | None,
        model: Model,
        seed: int = 0,
        hints: Sequence[Box] = (),
        budget: int | None = None,
        refining: bool = False,
        listed: bool = True,
        start: tuple[float, float] | None = None,
        objects: SceneObjects | None = None,
        blackboard: Blackboard | None = None,
    ) -> None:
        self._picture, self._start = picture, start or (picture.size[0] / 2, picture.size[1] / 2)
        self.size = picture.size
        self.target = target
        """None in free viewing."""
        self.model = model
        self.hints = list(hints)
        """Where tokens matched, or where the target was in the last frame. Best first."""
        self.refining = refining
        """The scene is a search's hit, so the task is to check the hints, not to search afresh."""
        self.listed = listed
        """False for a hit that ranks too low to be listed unless it is verified."""
        self.budget = budget
        """The most fixations that the user allows, if there is a limit."""
        self.objects = objects
        """In a labelling: what the detector has seen so far. Each fixation adds to it."""
        self._instances: list[Detection] | None = None
        self.blackboard = blackboard or Blackboard()
        """What the others of its team have shared. It stays empty for a lone explorer."""
        # Each member draws numbers of its own, and the first draws those of a lone explorer.
        self.rng = np.random.default_rng([seed, self.blackboard.agent] if self.blackboard.agent else seed)
        self.fixations: list[Fixation] = []
        self.finds: list[Detection] = []
        """The distinct candidates so far, best first."""
        self.glimpses: deque[Glimpse] = deque(maxlen=REMEMBERED_GLIMPSES)
        self.teachable = False
        """Whether the recogniser judges by `lessons`, once a policy has set them."""
        self.lessons: SweepClassifier | None = None
        self.truncated = False
        """A policy sets this if it runs out of fixations while promising ground is unseen."""

    @property
    def gaze(self) -> tuple[float, float]:
        """Where the eye points. It starts at the centre, unless the user has said where."""
        return (self.fixations[-1].x, self.fixations[-1].y) if self.fixations else self._start

    @cached_property
    def saliency(self) -> Array:
        """The model's map of the whole scene, with a long side of 32."""
        return cv2.resize(self.saliency_in(SALIENCY_PATCHES), fitted(self.size, SALIENCY_SIDE))

    def saliency_in(self, patches: float) -> Array:
        """The same, from a field of about this many patches. A model that has no map of its own gives Itti's."""
        able = capabilities(self.model)
        size = fitted(self.size, ITTI_SIDE)
        if able.saliency is None:
            return saliency_map(self.field(size).pixels)
        if able.dense is not None:
            size = grid_size(self.size, patches, able.dense.patch)
        return able.saliency.saliency(self.field(size).pixels)

    @property
    def instances(self) -> list[Detection]:
        """In a search's hit, and in labelling: the detector's objects that the target chooses, best first."""
        if self.objects:
            return self.objects.instances
        wanted = self.listed or any(find.verified for find in self.finds)
        if wanted and self._instances is None and self.target and self.target.find_instances:
            found = self.target.find_instances(self._picture, self.hints)
            self._instances = [replace(find, box=find.box.clipped(self.size)) for find in found]
        return self._instances or []

    @property
    def dense_model(self) -> DenseModel:
        if (dense := capabilities(self.model).dense) is None:
            raise PolicyError(f"{type(self.model).__name__} has no grid. Declare needs = ['grid']")
        return dense

    def glimpse(self, patches: float, span: tuple[float, float] | None = None) -> Glimpse:
        """The model's features of the visual field, in about this many patches. The fovea can draw on them later."""
        model = self.dense_model
        box, pixels = self.field(grid_size(self.field_box(span)[2:], patches, model.patch), span)
        self.glimpses.append(Glimpse(box, self.target.grid(model, pixels) if self.target else model.grid(pixels)))
        return self.glimpses[-1]

    def revise(self, finds: Sequence[Detection]) -> None:
        """Put these in place of the candidates so far. Each must be centred where a fovea of its team has been."""
        placed = []
        for find in finds:
            showing = (
                each for each in (*self.fixations, *self.blackboard.fixations) if each.fovea.holds(*find.box.centre)
            )
            if (fixation := next(showing, None)) is None:
                raise PolicyError(f"view.revise was given {find.box}, whose centre no fovea has taken in")
            placed.append(replace(find, box=find.box.clipped(self.size), scene=fixation.scene, agent=fixation.agent))
        self.finds = sorted(placed, key=lambda find: -find.score)

    def shows(self, picture: Picture) -> bool:
        """Whether the scene is that very file, or a copy of it."""
        if not (isinstance(picture, Photo) and isinstance(self._picture, Photo)):
            return False
        return picture.digest is not None and picture.digest == self._picture.digest

    def aim(self, x: float, y: float) -> Box:
        """A box of the target's size about a point."""
        side = max(POINT_FOVEA, max(self.size) / 16)
        return Box.around(x, y, *(self.target.box[2:] if self.target and self.target.samples else (side, side)))

    def field_box(self, span: tuple[float, float] | None = None) -> Box:
        """The part of the scene that a field of this width and height covers now. None means all of it."""
        return Box.around(*self.gaze, *(span or self.size)).shifted_inside(self.size).clipped(self.size)

    def field(self, size: Size, span: tuple[float, float] | None = None) -> Field:
        """The visual field about the gaze, resampled to `size`. The wider it is, the coarser it must be."""
        if size[0] * size[1] > FIELD_PIXELS:
            raise PolicyError(f"the visual field holds at most {FIELD_PIXELS} pixels, not {size[0]}×{size[1]}")
        box = self.field_box(span)
        return Field(box, self._picture.view(size, box))
