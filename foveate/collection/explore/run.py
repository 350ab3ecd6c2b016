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

from foveate.agents.explore.explorer import ExplorerAgent, ExplorerSetup
from foveate.agents.explore.target import Sample, Target
from foveate.agents.explore.target_input import checked_start, make_target
from foveate.agents.recognisers.words import word_hints
from foveate.collection.explore.scenes import Scene, Scenes, listed_scenes, scenes_of
from foveate.core.boxes import Box, BoxLike, numbers
from foveate.core.clock import Clock
from foveate.core.cores import using_cores
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import InputError
from foveate.core.options import Counting, Finite, Whole, checked_options
from foveate.core.results import Skipped
from foveate.core.tasks import last_of, off_loop, wait_for, with_quiet_blas
from foveate.core.trace import Event
from foveate.imaging.pictures import ImageLike
from foveate.imaging.unreadable import UnreadableImageError
from foveate.models.words import checked_words
from foveate.plugins.registry import DEFAULTS, Spec, explorer_and_recogniser, needs_of, require, resolve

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
    recogniser: Annotated[Spec, SkipValidation, Field(default=None)]
    """By default the explorer's own, or else `layout`, or `words` if there is no target."""
    model: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["model"])]
    budget: Annotated[Counting | None, Field(default=None)]
    """The most fixations in each image or frame."""
    step: Annotated[Finite, Field(default=0, ge=0)]
    """Seconds between the frames of a video that are explored. 0 is every frame."""
    threads: Annotated[Counting | None, Field(default=None)]
    seed: Annotated[Whole, Field(default=0)]
    trace: Annotated[bool, Field(default=False)]


@dataclass(frozen=True)
class Exploration:
    hits: list[Detection]
    """The best candidates, accepted or not: by scene, then best first."""
    fixations: list[Fixation]
    """Every place looked at, in order."""
    target: Box | None = None
    """The box that was sought, in the target's picture."""
    skipped: list[Skipped] = field(default_factory=list)
    trace: list[Event] = field(default_factory=list, repr=False)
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
        policy, recogniser = explorer_and_recogniser(options["explorer"], options["recogniser"], usual)
        if target is None and (box is not None or point is not None):
            raise InputError("a box or a point needs the target image that it lies in")
        sought = Target([], text=text) if text else None
        for plugin in (policy, recogniser) if text or target is not None else ():
            require(plugin, model)
        if target is not None:
            dense = "grid" in needs_of(policy) + needs_of(recogniser)
            with using_cores(options["threads"]):
                sought = make_target(target, box, point, model if dense else None, text)
        self._setup = ExplorerSetup(
            policy, recogniser, model, sought, options["budget"], options["seed"], options["threads"]
        )
        self._step = options["step"]
        self._start = None if options["start"] is None else numbers(options["start"], "start", "X,Y")
        self.truncated = False
        self._box = sought.box if sought and sought.samples else None
        self._trace: list[Event] | None = [] if options["trace"] else None
        self.skipped: list[Skipped] = []

    async def results(self, streaming: bool) -> AsyncGenerator[Exploration, None]:
        hits: list[Detection] = []
        fixations: list[Fixation] = []
        async with aclosing(with_quiet_blas(self._steps())) as steps:
            async for _, found, finished in steps:
                if finished:
                    hits += found.hits
                    fixations += found.fixations
                elif streaming:
                    yield replace(found, hits=hits + found.hits, fixations=fixations + found.fixations)
        yield Exploration(hits, fixations, self._box, self.skipped, self._trace or [], self.truncated)

    async def scenes(self) -> AsyncGenerator[tuple[Scene, Exploration], None]:
        """Each image or frame as it is finished. Nothing is kept, so a video may be of any length."""
        async with aclosing(with_quiet_blas(self._steps())) as steps:
            async for scene, found, finished in steps:
                if finished:
                    yield scene, found

    async def _steps(self) -> AsyncGenerator[tuple[Scene, Exploration, bool], None]:
        clock, seen = Clock(), 0
        for number, source in enumerate(self.sources):
            setup = self._setup
            hints: list[Box] = []
            try:
                with closing(scenes_of(source, number, self._step)) as scenes:
                    while scene := await asyncio.to_thread(next, scenes, None):
                        if not hints and setup.target and setup.target.text:
                            places = await off_loop(
                                setup.threads, word_hints, setup.model, setup.target.text, scene.picture
                            )
                        else:
                            places = hints
                        start = None if scene.frame else self._start
                        setup = replace(
                            setup, start=checked_start(start, scene.picture.size, scene.name) if start else None
                        )
                        explorer = ExplorerAgent(setup, scene.picture, scene.name, places)
                        clock.spawn(explorer.live(clock, 0, self._trace))
                        try:
                            while await clock.advance():
                                yield scene, self._found(scene, explorer), False
                        finally:
                            await clock.stop()
                        found, seen = self._found(scene, explorer), seen + 1
                        self.truncated |= explorer.truncated
                        yield scene, found, True
                        if found.hits and found.hits[0].accepted and self._setup.target:
                            # The first sample keeps the track from drifting; the latest lets the target change.
                            hints = [found.hits[0].box]
                            target = self._setup.target.with_sample(Sample(scene.picture, hints[0]))
                            setup = replace(setup, target=target)
            except UnreadableImageError as error:
                if len(self.sources) == 1 and not seen:
                    raise
                self.skipped.append(
                    Skipped(Path(source if isinstance(source, str | os.PathLike) else error.name), error.reason)
                )
        if not seen:
            raise InputError(f"no scene can be read. {self.skipped[0].path}: {self.skipped[0].reason}")

    def _found(self, scene: Scene, explorer: ExplorerAgent) -> Exploration:
        if scene.frame is None:
            usual = [find for rank, find in enumerate(explorer.finds) if find.accepted or rank < USUAL_TOP]
            hits = explorer.finds[: self._top] if self._top else usual
            return Exploration(hits, list(explorer.fixations), self._box, truncated=explorer.truncated)
        hits = [replace(find, frame=scene.frame, time=scene.time) for find in explorer.finds[:1]]
        fixations = [replace(fixation, frame=scene.frame, time=scene.time) for fixation in explorer.fixations]
        return Exploration(hits, fixations, self._box)
