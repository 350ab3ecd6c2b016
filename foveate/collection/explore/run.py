"""Searching inside images and videos."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Unpack

from pydantic import Field, SkipValidation
from typing_extensions import TypedDict

from foveate.agents.explore.explorer import ExplorerSetup
from foveate.agents.explore.target import Sample, Target
from foveate.agents.explore.target_input import checked_start, make_target
from foveate.agents.explore.team import Team
from foveate.agents.recognisers.words import word_hints
from foveate.collection.explore.scenes import Scene, Scenes, listed_scenes, scenes_of
from foveate.core.boxes import Box, BoxLike, numbers
from foveate.core.clock import Clock
from foveate.core.cores import using_cores
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import InputError
from foveate.core.members import Member
from foveate.core.options import Counting, Finite, Whole, checked_options
from foveate.core.results import Skipped
from foveate.core.tasks import last_of, off_loop, wait_for, with_quiet_blas
from foveate.core.trace import Trace, TracedHit, TraceHeader
from foveate.formats.replay.page import Replayable
from foveate.formats.traces import name_in_trace
from foveate.imaging.pictures import ImageLike
from foveate.imaging.unreadable import UnreadableImageError
from foveate.models.words import checked_words
from foveate.plugins.registry import (
    DEFAULTS,
    Spec,
    explorer_and_recogniser,
    label_of,
    needs_of,
    require,
    resolve,
    team_of,
)

USUAL_TOP = 20
"""How many of an image's best detections are listed even if they are not accepted."""


class ExploreOptions(TypedDict, total=False):
    point: Annotated[BoxLike | None, SkipValidation, Field(default=None)]
    """A point on the target, instead of a box."""
    text: Annotated[str | None, Field(default=None)]
    """What to look for. With a target too, the words say where to look first."""
    start: Annotated[BoxLike | None, SkipValidation, Field(default=None)]
    """The x and y of the first fixation, in each image and in a video's first frame."""
    top: Annotated[Counting | None, Field(default=None)]
    """The most candidates in each image. By default all that are accepted, and at least 20. A frame gives one."""
    explorer: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["explorer"])]
    """A list of them is a team."""
    share: Annotated[bool, Field(default=True)]
    """Whether a team's members have a blackboard in common."""
    share_delay_ms: Annotated[Finite, Field(default=0, ge=0)]
    """How long an entry on it takes to reach the others."""
    recogniser: Annotated[Spec, SkipValidation, Field(default=None)]
    """By default the explorer's own, or else `layout`, or `words` if there is no target."""
    model: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["model"])]
    budget: Annotated[Counting | None, Field(default=None)]
    """The most fixations of each explorer, in each image or frame."""
    step: Annotated[Finite, Field(default=0, ge=0)]
    """Seconds between the frames of a video that are explored. 0 is every frame."""
    threads: Annotated[Counting | None, Field(default=None)]
    seed: Annotated[Whole, Field(default=0)]
    trace: Annotated[bool, Field(default=False)]


@dataclass(frozen=True)
class Exploration(Replayable):
    hits: list[Detection]
    """The best candidates, accepted or not: by scene, then best first."""
    fixations: list[Fixation]
    """Every place looked at, in order."""
    target: Box | None = None
    """The box that was sought, in the target's picture."""
    skipped: list[Skipped] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace, repr=False)
    truncated: bool = False
    """A sweep ran out of fixations, so there may be more to find."""


def explore(
    scenes: Scenes, target: ImageLike | None = None, box: BoxLike | None = None, **options: Unpack[ExploreOptions]
) -> Exploration:
    """Look in images, folders or videos for `target`, the thing in its `box`, or `text`.

    With none of them, view freely.
    """
    return wait_for(last_of(ExplorationRun(scenes, target, box, **options).results(streaming=False)))


async def explore_stream(
    scenes: Scenes, target: ImageLike | None = None, box: BoxLike | None = None, **options: Unpack[ExploreOptions]
) -> AsyncGenerator[Exploration, None]:
    """All that is known after each fixation. The last is what `explore` returns."""
    run = await asyncio.to_thread(lambda: ExplorationRun(scenes, target, box, **options))
    async with aclosing(run.results(streaming=True)) as results:
        async for result in results:
            yield result


class ExplorationRun:
    """One target, and the scenes in which to look for it."""

    def __init__(
        self, scenes: Scenes, target: ImageLike | None, box: BoxLike | None, **options: Unpack[ExploreOptions]
    ) -> None:
        options = checked_options(ExploreOptions, options, "explore")
        self.sources, self._top, point = listed_scenes(scenes), options["top"], options["point"]
        model = resolve("model", options["model"])
        text = None if options["text"] is None else checked_words(options["text"], model)
        usual = "words" if text and target is None else "layout"
        members = [explorer_and_recogniser(each, options["recogniser"], usual) for each in team_of(options["explorer"])]
        plugins = [plugin for member in members for plugin in member]
        if target is None and (box is not None or point is not None):
            raise InputError("a box or a point needs the target image that it lies in")
        sought = Target([], text=text) if text else None
        for plugin in plugins if text or target is not None else ():
            require(plugin, model)
        if target is not None:
            dense = any("grid" in needs_of(plugin) for plugin in plugins)
            with using_cores(options["threads"]):
                sought = make_target(target, box, point, model if dense else None, text)
        self._setups = [
            ExplorerSetup(*member, model, sought, options["budget"], options["seed"], options["threads"])
            for member in members
        ]
        self._delay_ms = options["share_delay_ms"] if options["share"] else None
        self._step = options["step"]
        self._start = None if options["start"] is None else numbers(options["start"], "start", "X,Y")
        self.truncated = False
        self._box = sought.box if sought and sought.samples else None
        self.trace = Trace()
        self._traced_hits: list[TracedHit] = []
        self._pictures: dict[str, ImageLike] = {}
        if options["trace"]:
            policies = [label_of("explorer", policy) for policy, _ in members]
            example = None if target is None else name_in_trace(target, "the target", self._pictures)
            self.trace.header = TraceHeader(
                "explore", policies, os.getcwd(), text, example, self._box, self._traced_hits, pictures=self._pictures
            )
        self.skipped: list[Skipped] = []

    async def results(self, streaming: bool) -> AsyncGenerator[Exploration, None]:
        hits: list[Detection] = []
        fixations: list[Fixation] = []
        async with aclosing(with_quiet_blas(self._steps(streaming))) as steps:
            async for _, found, finished in steps:
                if finished:
                    hits += found.hits
                    fixations += found.fixations
                else:
                    yield replace(found, hits=hits + found.hits, fixations=fixations + found.fixations)
        yield Exploration(hits, fixations, self._box, self.skipped, self.trace, self.truncated)

    async def scenes(self) -> AsyncGenerator[tuple[Scene, Exploration], None]:
        """Each image or frame as it is finished. Nothing is kept, so a video may be of any length."""
        async with aclosing(with_quiet_blas(self._steps(streaming=False))) as steps:
            async for scene, found, _ in steps:
                yield scene, found

    async def _steps(self, streaming: bool) -> AsyncGenerator[tuple[Scene, Exploration, bool], None]:
        clock, seen, sought = Clock(), 0, self._setups[0].target
        for number, source in enumerate(self.sources):
            target, hints = sought, list[Box]()
            try:
                with closing(scenes_of(source, number, self._step)) as scenes:
                    while scene := await asyncio.to_thread(next, scenes, None):
                        team, reported = await self._team(scene, target, hints, clock), 0
                        team.spawn()
                        try:
                            while await clock.advance():
                                if streaming and len(team.fixations) > reported:
                                    reported = len(team.fixations)
                                    yield scene, self._found(scene, team), False
                        finally:
                            await clock.stop()
                        found, seen = self._found(scene, team), seen + 1
                        self.truncated |= team.truncated
                        self._record(source, scene, team, found)
                        yield scene, found, True
                        if found.hits and found.hits[0].accepted and sought:
                            # The first sample keeps the track from drifting; the latest lets the target change.
                            hints = [found.hits[0].box]
                            target = sought.with_sample(Sample(scene.picture, hints[0]))
            except UnreadableImageError as error:
                if len(self.sources) == 1 and not seen:
                    raise
                self.skipped.append(
                    Skipped(Path(source if isinstance(source, str | os.PathLike) else error.name), error.reason)
                )
        if not seen:
            raise InputError(f"no scene can be read. {self.skipped[0].path}: {self.skipped[0].reason}")

    async def _team(self, scene: Scene, target: Target | None, hints: list[Box], clock: Clock) -> Team:
        first = self._setups[0]
        if not hints and target and target.text:
            hints = await off_loop(first.threads, word_hints, first.model, target.text, scene.picture)
        start = checked_start(self._start, scene.picture.size, scene.name) if self._start and not scene.frame else None
        setups = [replace(setup, target=target, start=start) for setup in self._setups]
        return Team(setups, scene.picture, scene.name, hints, self._delay_ms, clock)

    def _record(self, source: ImageLike, scene: Scene, team: Team, found: Exploration) -> None:
        if self.trace.header:
            name = Member(b"", time=scene.time).named(scene.name)
            self.trace += (event._replace(image=name) for event in team.events)
            self._traced_hits += (TracedHit(name, hit.score, [hit.box]) for hit in found.hits if hit.accepted)
            if not isinstance(source, str | os.PathLike):
                self._pictures[name] = source

    def _found(self, scene: Scene, team: Team) -> Exploration:
        finds = team.finds
        if scene.frame is None:
            usual = [find for rank, find in enumerate(finds) if find.accepted or rank < USUAL_TOP]
            hits = finds[: self._top] if self._top else usual
            return Exploration(hits, list(team.fixations), self._box, truncated=team.truncated)
        hits = [replace(find, frame=scene.frame, time=scene.time) for find in finds[:1]]
        fixations = [replace(fixation, frame=scene.frame, time=scene.time) for fixation in team.fixations]
        return Exploration(hits, fixations, self._box)
