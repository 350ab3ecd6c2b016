"""The explorer agent: it drives an episode as its policy directs, on the shared clock."""

import asyncio
import copy
import inspect
import math
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from typing import Any

from foveate.agents.explore.episode import BadAimError, Episode, Step
from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.protocols import ClassifierReader, Explorer, Finisher, Recogniser, Starter
from foveate.agents.explore.scene_objects import SceneObjects
from foveate.agents.explore.target import Target
from foveate.agents.explore.view import View
from foveate.core.blame import ask, blamed_on, name_of
from foveate.core.boxes import Box
from foveate.core.clock import Clock, tick_at
from foveate.core.contracts import meets
from foveate.core.cores import using_cores
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import PolicyError
from foveate.core.model import Model, Picture
from foveate.core.trace import Event

MOST_FIXATIONS = 20_000
"""With no budget, an explorer that gets this far is taken never to stop."""


@dataclass(frozen=True)
class ExplorerSetup:
    """What all the explorers of one call share."""

    policy: Explorer
    recogniser: Recogniser | None
    """None if the policy is its own."""
    model: Model
    target: Target | None
    budget: int | None = None
    seed: int = 0
    threads: int | None = None
    """Cores for each explorer."""
    refining: bool = False
    """The scenes are a search's hits."""
    start: tuple[float, float] | None = None
    """The first fixation."""
    objects: SceneObjects | None = None
    """In a labelling, where each scene has a setup of its own."""


class ExplorerAgent:
    def __init__(
        self, setup: ExplorerSetup, scene: Picture, name: str, hints: Sequence[Box] = (), listed: bool = True
    ) -> None:
        self._setup, self._scene, self._name = setup, scene, name
        self._policy = copy.copy(setup.policy)
        self._view = View(
            scene,
            setup.target,
            setup.model,
            setup.seed,
            hints,
            setup.budget,
            setup.refining,
            listed,
            setup.start,
            setup.objects,
        )
        recogniser = setup.recogniser or setup.policy
        self._view.teachable = meets(recogniser, ClassifierReader) and recogniser.takes_lessons
        self._loop = asyncio.get_running_loop()
        self.fixations: list[Fixation] = []
        self.finds: list[Detection] = []
        """Both hold only what has been reported. The episode may be a step ahead."""

    @property
    def truncated(self) -> bool:
        return self._view.truncated

    async def live(self, clock: Clock, key: int, trace: list[Event] | None) -> None:
        """Explore on a clock, reporting each fixation when its time comes."""
        async with aclosing(self.fixate(clock.now_ms)) as steps:
            async for events in steps:
                await clock.until(tick_at(events[0].time_ms), key)
                if trace is not None:
                    trace += events

    async def fixate(
        self, start_ms: float = 0, turns: asyncio.Semaphore | None = None
    ) -> AsyncGenerator[list[Event], None]:
        """Yield each fixation's events. It joins `fixations` and `finds` only when the caller asks for the next.

        `turns` limits how many explorers compute at once.
        """
        view, policy, turn = self._view, name_of(self._policy), turns or nullcontext()
        episode = Episode(self._scene, view, self._recognise, self._name, start_ms)
        if meets(self._policy, Starter):
            async with turn:
                await self._call("start")
        while not episode.done:
            if view.budget is None and len(view.fixations) == MOST_FIXATIONS:
                raise PolicyError(f"{policy} never stops: saccade must return None in the end")
            async with turn:
                starting = self._setup.start and not view.fixations
                if (aim := view.aim(*view.gaze) if starting else await self._call("saccade")) is None:
                    break
                try:
                    step = await self._off_loop(episode.step, aim)
                except BadAimError as error:
                    raise PolicyError(f"{policy}.saccade must return None, or {error}") from None
            yield self._events(step)
            self.fixations.append(step.fixation)
            self.finds = view.finds
        if meets(self._policy, Finisher):
            async with turn:
                await self._call("finish")
            self.finds = view.finds

    def _events(self, step: Step) -> list[Event]:
        number, now_ms = len(self.fixations), step.fixation.time_ms
        return [
            Event(now_ms, "fixate", self._name, number, round(step.fixation.score, 4), step.aim),
            *(Event(now_ms, "find", self._name, number, round(find.score, 4), find.box) for find in step.finds),
        ]

    def _recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        """Called off the loop, to which an `async` recogniser is sent back."""
        recogniser: Any = self._setup.recogniser or self._policy
        with blamed_on(recogniser, "recognise"):
            if inspect.iscoroutine(finds := recogniser.recognise(view, fovea)):
                finds = asyncio.run_coroutine_threadsafe(finds, self._loop).result()
        culprit = f"{name_of(recogniser)}.recognise"
        if not isinstance(finds, list) or not all(isinstance(find, Detection) for find in finds):
            raise PolicyError(f"{culprit} must return a list of foveate.Find, not {finds!r}")
        for find in finds:
            if not math.isfinite(find.score):
                raise PolicyError(f"{culprit} gave a score that is NaN or infinite")
            if not fovea.box.grown(1 + 1e-9).holds(*find.box.centre):
                raise PolicyError(f"{culprit} found {find.box}, whose centre is outside the fovea {fovea.box}")
        return finds

    async def _call(self, method: str) -> Any:
        if inspect.iscoroutinefunction(getattr(self._policy, method)):
            return await ask(self._policy, method, self._view)
        with blamed_on(self._policy, method):
            return await self._off_loop(getattr(self._policy, method), self._view)

    async def _off_loop(self, work: Callable[..., Any], *arguments: object) -> Any:
        with using_cores(self._setup.threads):
            return await asyncio.to_thread(work, *arguments)
