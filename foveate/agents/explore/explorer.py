"""The explorer agent: it drives an episode as its policy directs."""

import asyncio
import copy
import inspect
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from foveate.agents.explore.blackboard import Blackboard
from foveate.agents.explore.episode import BadAimError, Episode, Step
from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.protocols import ClassifierReader, Explorer, Finisher, Recogniser, Starter
from foveate.agents.explore.scene_objects import SceneObjects
from foveate.agents.explore.target import Target
from foveate.agents.explore.view import View
from foveate.core.blame import ask, blamed_on, name_of
from foveate.core.boxes import Box
from foveate.core.contracts import meets
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import PolicyError
from foveate.core.model import Model, Picture
from foveate.core.tasks import off_loop
from foveate.core.trace import Event

MOST_FIXATIONS = 20_000
"""With no budget, an explorer that gets this far is taken never to stop."""


@dataclass(frozen=True)
class ExplorerSetup:
    """What stays the same for an explorer from scene to scene."""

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
        self,
        setup: ExplorerSetup,
        scene: Picture,
        name: str,
        hints: Sequence[Box] = (),
        listed: bool = True,
        blackboard: Blackboard | None = None,
        start_ms: float = 0,
    ) -> None:
        self._setup, self._name = setup, name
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
            blackboard,
        )
        self._episode = Episode(scene, self._view, self._recognise, name, start_ms)
        recogniser = setup.recogniser or setup.policy
        self._view.teachable = meets(recogniser, ClassifierReader) and recogniser.takes_lessons
        self._loop = asyncio.get_running_loop()
        self.fixations: list[Fixation] = []
        self.finds: list[Detection] = []
        """Both hold only what has been reported. The episode may be a step ahead."""

    @property
    def truncated(self) -> bool:
        return self._view.truncated

    async def fixate(self, turns: asyncio.Semaphore | None = None) -> AsyncGenerator[list[Event], None]:
        """Explore alone, and yield each fixation's events. It is reported only when the caller asks for the next.

        `turns` limits how many explorers compute at once.
        """
        turn = turns or nullcontext()
        while True:
            async with turn:
                if (aim := await self.choose()) is None:
                    await self.finish()
                    return
                step = await self.look(aim, self._setup.threads)
            yield self.events(step)
            self.report(step)

    async def choose(self) -> Box | None:
        """Where to fixate next. None if the policy stops, or the budget is spent."""
        view, policy = self._view, name_of(self._policy)
        if not view.fixations and meets(self._policy, Starter):
            await self._call("start")
        if self._episode.done:
            return None
        if view.budget is None and len(view.fixations) == MOST_FIXATIONS:
            raise PolicyError(f"{policy} never stops: saccade must return None in the end")
        aim = view.aim(*view.gaze) if self._setup.start and not view.fixations else await self._call("saccade")
        try:
            return None if aim is None else self._episode.checked(aim)
        except BadAimError as error:
            raise PolicyError(f"{policy}.saccade must return None, or {error}") from None

    async def look(self, aim: Box, threads: int | None) -> Step:
        return await off_loop(threads, self._episode.step, aim)

    def report(self, step: Step) -> None:
        self.fixations.append(step.fixation)
        self.finds = self._view.finds

    async def finish(self) -> None:
        if meets(self._policy, Finisher):
            await self._call("finish")
            self.finds = self._view.finds

    def events(self, step: Step) -> list[Event]:
        """Of a step that has yet to be reported."""
        at = step.fixation
        event = Event(at.time_ms, "find", self._name, len(self.fixations), agent=at.agent)
        return [
            event._replace(kind="fixate", value=round(at.score, 4), box=step.aim, fovea=at.fovea, accepted=at.accepted),
            *(event._replace(value=round(f.score, 4), box=f.box, accepted=f.accepted) for f in step.finds),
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
            return await off_loop(self._setup.threads, getattr(self._policy, method), self._view)
