"""The explorer agent: it moves an eye over one scene, as its policy directs."""

import asyncio
import copy
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foveate.agents.guard import ask, blamed_on, name_of
from foveate.agents.protocols import Explorer
from foveate.agents.recognition import recognise
from foveate.agents.view import Find, Fixation, Fovea, Target, View
from foveate.core.boxes import Box
from foveate.core.clock import Clock, tick_at
from foveate.core.cores import using_cores
from foveate.core.errors import PolicyError
from foveate.core.model import Model, Picture
from foveate.core.trace import Event

FIXATION_MS = 200
MOST_FIXATIONS = 20_000
SAME_THING = 0.3


@dataclass(frozen=True)
class Mission:
    """What the explorers of one search share."""

    policy: Explorer
    model: Model
    target: Target | None
    budget: int | None = None
    seed: int = 0
    threads: int | None = None
    """Cores for each explorer."""


class ExplorerAgent:
    def __init__(self, mission: Mission, scene: Picture, name: str, hints: Sequence[Box] = ()) -> None:
        self._mission, self._scene, self._name = mission, scene, name
        self._policy = copy.copy(mission.policy)
        self.view = View(scene, mission.target, mission.model, mission.seed, hints, mission.budget)

    async def live(self, clock: Clock, key: int, trace: list[Event] | None, turns: asyncio.Semaphore) -> None:
        """`turns` limits how many explorers compute at once."""
        view, budget = self.view, self._mission.budget
        if hasattr(self._policy, "start"):
            async with turns:
                await self._call("start", view)
        while budget is None or len(view.fixations) < budget:
            if budget is None and len(view.fixations) == MOST_FIXATIONS:
                raise PolicyError(f"{name_of(self._policy)} never stops: saccade must return None in the end")
            async with turns:
                if (aim := await self._call("saccade", view)) is None:
                    return
                fovea = Fovea(self._scene, self._checked(aim))
                finds = await self._recognise(fovea)
            # Only after the tick is anything recorded, so real time cannot reorder the trace.
            await clock.until(clock.tick + tick_at(FIXATION_MS), key)
            self._remember(fovea, finds, clock.now_ms, trace)

    async def _recognise(self, fovea: Fovea) -> list[Find]:
        if not hasattr(self._policy, "recognise"):
            return await self._off_loop(recognise, self.view, fovea)  # type: ignore[no-any-return]
        finds = await self._call("recognise", self.view, fovea)
        culprit = f"{name_of(self._policy)}.recognise"
        if not isinstance(finds, list) or not all(isinstance(find, Find) for find in finds):
            raise PolicyError(f"{culprit} must return a list of foveate.Find, not {finds!r}")
        for find in finds:
            if not math.isfinite(find.score):
                raise PolicyError(f"{culprit} gave a score that is NaN or infinite")
            if not fovea.box.holds(*find.box.centre):
                raise PolicyError(f"{culprit} found {find.box}, whose centre is outside the fovea {fovea.box}")
        return finds

    def _remember(self, fovea: Fovea, finds: list[Find], now_ms: float, trace: list[Event] | None) -> None:
        view, number = self.view, len(self.view.fixations)
        best = float(max((find.score for find in finds), default=0))
        if view.target is None:
            rows, columns = view.saliency.shape
            x, y = np.divide(fovea.aim.centre, view.size)
            best = float(view.saliency[min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)])
        accepted = any(find.accepted for find in finds)
        view.fixations.append(Fixation(*fovea.aim.centre, now_ms, best, fovea.box, accepted, self._name))
        finds = [
            Find(find.box.clipped(view.size), float(find.score), bool(find.accepted), find.inliers, self._name)
            for find in (finds if view.target else [])
        ]
        for find in finds:
            view.finds = _merged(view.finds, find)
        if trace is not None:
            trace.append(Event(now_ms, "fixate", self._name, number, round(best, 4), fovea.aim))
            trace += [Event(now_ms, "find", self._name, number, round(find.score, 4), find.box) for find in finds]

    def _checked(self, aim: Any) -> Box:
        try:
            box = Box(*map(float, aim))
        except (TypeError, ValueError):
            box = Box(0, 0, 0, 0)
        if not (all(map(math.isfinite, box)) and min(box[2:]) > 0 and Box(0, 0, *self._scene.size).holds(*box.centre)):
            raise PolicyError(
                f"{name_of(self._policy)}.saccade must return None, or a box whose centre is in the "
                f"{self._scene.size[0]}×{self._scene.size[1]} scene, such as view.aim(x, y); not {aim!r}"
            )
        return box

    async def _call(self, method: str, *arguments: object) -> Any:
        if inspect.iscoroutinefunction(getattr(self._policy, method)):
            return await ask(self._policy, method, *arguments)
        with blamed_on(self._policy, method):
            return await self._off_loop(getattr(self._policy, method), *arguments)

    async def _off_loop(self, work: Callable[..., Any], *arguments: object) -> Any:
        with using_cores(self._mission.threads):
            return await asyncio.to_thread(work, *arguments)


def _merged(finds: list[Find], new: Find) -> list[Find]:
    """Two finds on one thing count once, as the better of them."""

    def same(old: Find) -> bool:
        shared = old.box.shared_area(new.box)
        return shared > 0 and (old.box.overlap(new.box) > SAME_THING or shared > 0.7 * min(old.box.area, new.box.area))

    rivals = [old for old in finds if same(old)]
    if any(old.score >= new.score for old in rivals):
        return finds
    return sorted([*(old for old in finds if old not in rivals), new], key=lambda find: -find.score)
