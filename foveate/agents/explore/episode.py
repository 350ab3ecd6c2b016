"""One exploration of one scene, a fixation at a time. It needs no event loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.view import View
from foveate.core.boxes import Box
from foveate.core.detections import Detection, Fixation, merged
from foveate.core.errors import PolicyError
from foveate.core.model import Picture

FIXATION_MS = 200
"""About as long as a person's fixation lasts."""
Recognise = Callable[[View, Fovea], list[Detection]]


class Step(NamedTuple):
    aim: Box
    fixation: Fixation
    finds: list[Detection]
    """Those of this fixation alone."""


class Episode:
    """`view` is all that whoever chooses the saccades may know."""

    def __init__(self, scene: Picture, view: View, recognise: Recognise, name: str = "", start_ms: float = 0) -> None:
        self.view = view
        self._scene, self._recognise, self._name, self._start_ms = scene, recognise, name, start_ms

    @property
    def done(self) -> bool:
        """Whether the budget is spent."""
        return self.view.budget is not None and len(self.view.fixations) >= self.view.budget

    def step(self, aim: Sequence[float]) -> Step:
        """Fixate the box that the target would fill, and recognise what is there."""
        view, objects = self.view, self.view.objects
        fovea = Fovea(self._scene, self.checked(aim), objects.fovea_side if objects and objects.zooms else None)
        if objects:
            objects.fixate(fovea.box)
        finds = [self._placed(find) for find in self._recognise(view, fovea)]
        accepted, best = any(find.accepted for find in finds), max((find.score for find in finds), default=0.0)
        if view.target is None:
            rows, columns = view.saliency.shape
            x, y = np.divide(fovea.aim.centre, view.size)
            finds, best = [], float(view.saliency[min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)])
        time_ms = self._start_ms + FIXATION_MS * (len(view.fixations) + 1)
        fixation = Fixation(*fovea.aim.centre, time_ms, best, fovea.box, accepted, self._name)
        view.fixations.append(replace(fixation, wide=bool(view.lessons), agent=view.blackboard.agent))
        for find in finds:
            view.finds = merged(view.finds, find)
        return Step(fovea.aim, view.fixations[-1], finds)

    def _placed(self, find: Detection) -> Detection:
        box, agent = find.box.clipped(self.view.size), self.view.blackboard.agent
        return replace(
            find, box=box, score=float(find.score), accepted=bool(find.accepted), scene=self._name, agent=agent
        )

    def checked(self, aim: Any) -> Box:
        try:
            box = Box(*map(float, aim))
        except (TypeError, ValueError):
            box = Box(0, 0, 0, 0)
        if not (all(map(math.isfinite, box)) and min(box[2:]) > 0 and Box(0, 0, *self.view.size).holds(*box.centre)):
            raise BadAimError(
                f"a box whose centre is in the {self.view.size[0]}×{self.view.size[1]} scene, "
                f"such as view.aim(x, y); not {aim!r}"
            )
        return box


class BadAimError(PolicyError):
    """Its message is what an aim must be."""
