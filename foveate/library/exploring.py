"""Searching inside images and videos."""

import asyncio
import os
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypedDict, Unpack

from foveate.agents.explorer import ExplorerAgent, Mission
from foveate.agents.view import Find, Fixation, Sample
from foveate.core.boxes import Box
from foveate.core.clock import Clock
from foveate.core.errors import InputError, unknown
from foveate.core.trace import Event
from foveate.imaging import video
from foveate.imaging.pictures import ImageLike, Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.library.blocking import last_of, wait_for, with_quiet_blas
from foveate.library.results import Skipped
from foveate.library.searching import BoxLike, whole_number
from foveate.library.targets import make_target
from foveate.library.walking import image_files
from foveate.plugins.registry import DEFAULTS, Spec, needs_of, require, resolve

Scenes: TypeAlias = ImageLike | Sequence[ImageLike]


class ExploreOptions(TypedDict, total=False):
    point: BoxLike | None
    """A point on the target, instead of a box."""
    top: int
    """The most candidates in each image. Default 20. A video gives one for each frame."""
    explorer: Spec
    model: Spec
    budget: int | None
    """The most fixations in each image or frame."""
    seed: int
    trace: bool


@dataclass(frozen=True)
class Exploration:
    hits: list[Find]
    """The best candidates, accepted or not: by scene, then best first."""
    fixations: list[Fixation]
    """Every place looked at, in order."""
    target: Box | None = None
    """The box that was sought, in the target's picture."""
    skipped: list[Skipped] = field(default_factory=list)
    trace: list[Event] = field(default_factory=list, repr=False)


class Scene(NamedTuple):
    name: str
    frame: int | None
    picture: Photo


def explore(
    scenes: Scenes, target: ImageLike | None = None, box: BoxLike | None = None, **options: Unpack[ExploreOptions]
) -> Exploration:
    """Look for `target`, or the thing in its `box`, in images, folders or videos. With no target, view freely."""
    return wait_for(last_of(Expedition(scenes, target, box, **options).results(streaming=False)))


async def explore_stream(
    scenes: Scenes, target: ImageLike | None = None, box: BoxLike | None = None, **options: Unpack[ExploreOptions]
) -> AsyncGenerator[Exploration, None]:
    """All that is known after each fixation. The last is what `explore` returns."""
    expedition = await asyncio.to_thread(lambda: Expedition(scenes, target, box, **options))
    async with aclosing(expedition.results(streaming=True)) as results:
        async for result in results:
            yield result


class Expedition:
    """One target, and the scenes in which to look for it."""

    def __init__(
        self, scenes: Scenes, target: ImageLike | None, box: BoxLike | None, **options: Unpack[ExploreOptions]
    ) -> None:
        for name in options.keys() - ExploreOptions.__annotations__.keys():
            raise InputError(unknown("explore option", name, ExploreOptions.__annotations__))
        self.sources = _listed(scenes)
        self._top = whole_number("top", options.get("top", 20), 1)
        budget, point = options.get("budget"), options.get("point")
        policy, model = (resolve(kind, options.get(kind, DEFAULTS[kind])) for kind in ("explorer", "model"))
        if target is None and (box is not None or point is not None):
            raise InputError("a box or a point needs the target image that it lies in")
        sought = None
        if target is not None:
            require(policy, model)
            sought = make_target(target, box, point, model if "grid" in needs_of(policy) else None)
        budget = None if budget is None else whole_number("budget", budget, 1)
        self._mission = Mission(policy, model, sought, budget, whole_number("seed", options.get("seed", 0), 0))
        self._box = sought.box if sought else None
        self._trace: list[Event] | None = [] if options.get("trace") else None
        self.skipped: list[Skipped] = []

    async def results(self, streaming: bool) -> AsyncGenerator[Exploration, None]:
        hits: list[Find] = []
        fixations: list[Fixation] = []
        async with aclosing(with_quiet_blas(self._steps())) as steps:
            async for _, found, finished in steps:
                if finished:
                    hits += found.hits
                    fixations += found.fixations
                elif streaming:
                    yield replace(found, hits=hits + found.hits, fixations=fixations + found.fixations)
        yield Exploration(hits, fixations, self._box, self.skipped, self._trace or [])

    async def scenes(self) -> AsyncGenerator[tuple[Scene, Exploration], None]:
        """Each image or frame as it is finished. Nothing is kept, so a video may be of any length."""
        async with aclosing(with_quiet_blas(self._steps())) as steps:
            async for scene, found, finished in steps:
                if finished:
                    yield scene, found

    async def _steps(self) -> AsyncGenerator[tuple[Scene, Exploration, bool], None]:
        tick, seen = 0, 0
        for number, source in enumerate(self.sources):
            mission = self._mission
            hints: list[Box] = []
            try:
                with closing(_scenes(source, number)) as scenes:
                    while scene := await asyncio.to_thread(next, scenes, None):
                        explorer, clock = ExplorerAgent(mission, scene.picture, scene.name, hints), Clock(tick)
                        clock.spawn(explorer.live(clock, 0, self._trace, asyncio.Semaphore()))
                        try:
                            while await clock.advance():
                                yield scene, self._found(scene, explorer), False
                        finally:
                            await clock.stop()
                        found, tick, seen = self._found(scene, explorer), clock.tick, seen + 1
                        yield scene, found, True
                        if found.hits and found.hits[0].accepted and self._mission.target:
                            # The first sample keeps the track from drifting; the latest lets the target change.
                            hints = [found.hits[0].box]
                            target = self._mission.target.with_sample(Sample(scene.picture, hints[0]))
                            mission = replace(mission, target=target)
            except UnreadableImageError as error:
                if len(self.sources) == 1 and not seen:
                    raise
                self.skipped.append(
                    Skipped(Path(source if isinstance(source, str | os.PathLike) else error.name), error.reason)
                )
        if not seen:
            raise InputError(f"no scene can be read. {self.skipped[0].path}: {self.skipped[0].reason}")

    def _found(self, scene: Scene, explorer: ExplorerAgent) -> Exploration:
        view = explorer.view
        if scene.frame is None:
            return Exploration(view.finds[: self._top], list(view.fixations), self._box)
        hits = [replace(find, frame=scene.frame) for find in view.finds[:1]]
        fixations = [replace(fixation, frame=scene.frame) for fixation in view.fixations]
        return Exploration(hits, fixations, self._box)


def _listed(scenes: Scenes) -> list[ImageLike]:
    listed: list[ImageLike] = []
    for scene in scenes if isinstance(scenes, list | tuple) else [scenes]:
        if isinstance(scene, str | os.PathLike) and not os.path.exists(scene):
            raise InputError(f"there is no scene {os.fspath(scene)}")
        listed += image_files(Path(scene)) if isinstance(scene, str | os.PathLike) and os.path.isdir(scene) else [scene]  # type: ignore[list-item]
    if not listed:
        raise InputError("there are no images to explore")
    return listed


def _scenes(source: ImageLike, number: int) -> Generator[Scene, None, None]:
    if not isinstance(source, str | os.PathLike):
        yield Scene(f"image {number + 1}", None, open_picture(source))
    elif Path(source).suffix.lower() in video.SUFFIXES:
        with closing(video.frames(Path(source))) as frames:
            yield from (Scene(os.fspath(source), frame, photo) for frame, photo in enumerate(frames))
    else:
        yield Scene(os.fspath(source), None, open_picture(source))
