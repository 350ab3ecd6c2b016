"""One search of a collection, from the user's arguments to ranked hits."""

import math
import os
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypedDict

from foveate.agents.coordinator import CoordinatorAgent
from foveate.agents.explorer import Mission
from foveate.agents.locating import matched_boxes
from foveate.agents.protocols import Cast
from foveate.agents.query import Query, build_query
from foveate.agents.search import Wish
from foveate.agents.view import Sample, Target
from foveate.core.boxes import Box, checked_box
from foveate.core.cores import cores, quiet_blas
from foveate.core.errors import InputError, unknown
from foveate.core.logs import log
from foveate.core.model import Model, min_score_of
from foveate.core.tokens import Scanpath
from foveate.core.trace import Event
from foveate.library.blocking import off_loop
from foveate.library.refining import Refinement
from foveate.library.results import Hit, Moment, SearchResult
from foveate.library.saving import write_trace
from foveate.library.seeing import see, see_box, stored_scanpath
from foveate.plugins.registry import DEFAULTS, Spec, require, resolve
from foveate.store.catalogue import Catalogue, as_stored
from foveate.store.groups import Groups, Population
from foveate.vision.pictures import ImageLike, Photo, open_picture

MOST_EXAMPLES = 200
STREAM_EVERY_MS = 80
HISTORY_EVERY_MS = 30
HISTORY_DEPTH = 101
BoxLike: TypeAlias = str | Sequence[float]


class Example(NamedTuple):
    """A picture, or a box in one."""

    image: ImageLike
    box: BoxLike | None = None


QueryLike: TypeAlias = ImageLike | Example | Sequence[Example | ImageLike]


class SearchOptions(TypedDict, total=False):
    top: int | None
    """How many hits. Default 10. None means every one above `min_score`."""
    min_score: float | None
    """With `top=None` it defaults to the model's threshold; otherwise to none."""
    unlike: QueryLike
    refine: int
    """Send explorers into this many of the first hits. Default 0."""
    coordinator: Spec
    emission: Spec
    explorer: Spec
    deadline_ms: float | None
    """Stop at this virtual time."""
    seed: int
    trace: bool | str | os.PathLike[str]
    """Fill `result.trace`. Given a path, also write it there as JSON lines."""
    history: bool
    """Fill `result.history` with the leading files as the ranking firmed up."""


@dataclass(frozen=True)
class Searchable:
    """The parts of an open collection that a search needs."""

    folder: Path
    model: Model
    catalogue: Catalogue
    groups: Groups
    threads: int | None


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


class Request:
    """Checks its arguments as it is made, so that a mistake is refused before any work."""

    def __init__(self, source: Searchable, query: QueryLike, box: BoxLike | None, options: SearchOptions) -> None:
        for name in options.keys() - SearchOptions.__annotations__.keys():
            raise InputError(unknown("search option", name, SearchOptions.__annotations__))
        self._source = source
        self._top = None if (top := options.get("top", 10)) is None else whole_number("top", top, 1)
        self._refine = whole_number("refine", options.get("refine", 0), 0)
        min_score, deadline = (_number(name, options.get(name)) for name in ("min_score", "deadline_ms"))
        if deadline is not None and deadline < 0:
            raise InputError(f"deadline_ms cannot be negative, but it is {deadline:g}")
        if top is None and min_score is None:
            min_score = min_score_of(source.model)
        self._floor = -math.inf if min_score is None else min_score
        depth = self._top and max(self._top, self._refine)
        self._wish = Wish(depth, min_score, deadline, whole_number("seed", options.get("seed", 0), 0), self._refine)
        coordinator, emission, self._explorer = (
            resolve(kind, options.get(kind, DEFAULTS[kind])) for kind in ("coordinator", "emission", "explorer")
        )
        for policy in (coordinator, emission, *([self._explorer] if self._refine else [])):
            require(policy, source.model)
        self._cast = Cast(source.model, coordinator, emission)
        self._trace_to = options.get("trace", False)
        self._known_files: dict[int, list[Path]] = {}
        self._history = options.get("history", False)
        like, unlike = _examples(query, box), _examples(options.get("unlike", []), None)
        if not like or len(like) + len(unlike) > MOST_EXAMPLES:
            raise InputError(
                f"a search takes from 1 to {MOST_EXAMPLES} examples, not {len(like) and len(like + unlike)}"
            )
        self._boxed = any(example.box is not None for example in like + unlike)
        self._like, self._unlike = [_opened(example) for example in like], [_opened(example) for example in unlike]

    async def run(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        with quiet_blas:
            async with aclosing(self._results(streaming)) as results:
                async for result in results:
                    yield result

    async def _results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        started = time.perf_counter()
        population, query = await off_loop(self._source.threads, self._prepare)
        trace: list[Event] | None = [] if self._trace_to else None
        coordinator = CoordinatorAgent(query, population, self._cast, self._wish, trace)
        shown_ms = 0
        moments: list[tuple[int, int, list[int]]] = []
        async with aclosing(coordinator.run()) as ticks:
            async for _ in ticks:
                if self._history and (not moments or coordinator.clock.now_ms >= moments[-1][0] + HISTORY_EVERY_MS):
                    moments.append((coordinator.clock.now_ms, coordinator.emitted, coordinator.leaders(HISTORY_DEPTH)))
                if streaming and coordinator.clock.now_ms >= shown_ms + STREAM_EVERY_MS:
                    shown_ms = coordinator.clock.now_ms
                    yield self._cut(self._result(coordinator, population))
        result = self._result(coordinator, population)
        if self._refine and result.hits:
            likeness = coordinator.search.likeness if self._boxed else None
            target = Target(self._like, whole=not self._boxed, confirming=True, likeness=likeness)
            mission = Mission(self._explorer, self._source.model, target, seed=self._wish.seed, threads=1)
            refinement = Refinement(mission, self._source.folder, self._source.threads or cores(), trace)
            if streaming:
                yield self._cut(result)
            async with aclosing(refinement.run(result, self._refine, self._wish.deadline_ms)) as reports:
                async for result in reports:
                    if streaming:
                        yield self._cut(result)
        if isinstance(self._trace_to, str | os.PathLike):
            write_trace(trace or [], Path(self._trace_to))
        log.info("searched", ms=round(1000 * (time.perf_counter() - started)), **vars(result.stats))
        yield replace(self._cut(result), trace=trace or [], history=self._named(moments, population))

    def _prepare(self) -> tuple[Population, Query]:
        source = self._source
        if source.catalogue.indexed_folder() != source.folder:
            raise InputError(f"{source.folder} has not been indexed with this model: call update(), or `foveate index`")
        population = source.groups.population()
        if not len(population):
            return population, Query.empty()
        like, unlike = ([self._scanpath(sample) for sample in samples] for samples in (self._like, self._unlike))
        return population, build_query(like, unlike, self._boxed, population, self._cast, self._wish.seed)

    def _scanpath(self, sample: Sample) -> Scanpath:
        model, photo = self._source.model, sample.picture
        assert isinstance(photo, Photo)
        stored = stored_scanpath(self._source.catalogue, photo)
        path = see_box(model, photo, sample.box, stored) if self._boxed else stored or as_stored(see(model, photo))
        photo.release()  # There may be hundreds of examples, each a large photo.
        return path

    def _result(self, coordinator: CoordinatorAgent, population: Population) -> SearchResult:
        ranking = coordinator.ranking(self._wish.top)
        ranking = [pair for rank, pair in enumerate(ranking) if pair[1] >= self._floor or rank < self._refine]
        agents = [agent for agent, _ in ranking]
        files = self._files({agent.number for agent in agents}, population)
        evidence = coordinator.evidence(agents) if self._boxed else [None] * len(agents)
        hits = []
        for (agent, score), likeness in zip(ranking, evidence, strict=True):
            boxes = () if likeness is None else matched_boxes(agent.path, likeness)
            heard = int(coordinator.search.heard[agent.number]) if agent.after is None else agent.after
            hits += [
                Hit(file, score, agent.path.size, boxes, similar=agent.similar, foas_heard=heard)
                for file in files[agent.number]
            ]
        return SearchResult(hits, coordinator.stats(), coordinator.search.truncated)

    def _named(self, moments: list[tuple[int, int, list[int]]], population: Population) -> list[Moment]:
        files = self._files({agent for *_, agents in moments for agent in agents}, population)
        return [
            Moment(ms, tokens, [file for agent in agents for file in files[agent]]) for ms, tokens, agents in moments
        ]

    def _files(self, agents: set[int], population: Population) -> dict[int, list[Path]]:
        """Identical copies are one agent and several files. One that has just been deleted is none."""
        new = {agent: population.digests[agent] for agent in agents - self._known_files.keys()}
        names = self._source.catalogue.paths(list(new.values()))
        for agent, digest in new.items():
            self._known_files[agent] = [self._source.folder / os.fsdecode(name) for name in names.get(digest, [])]
        return self._known_files

    def _cut(self, result: SearchResult) -> SearchResult:
        return replace(result, hits=[hit for hit in result.hits[: self._top] if hit.score >= self._floor])


def _number(name: str, value: object) -> float | None:
    if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return None if value is None else float(value)


def _examples(query: QueryLike, box: BoxLike | None) -> list[Example]:
    if not isinstance(query, list | tuple):
        return [Example(query, box)]  # type: ignore[arg-type]
    if box is not None:
        raise InputError("`box` goes with a single image. Give each Example a box of its own")
    items = [query] if isinstance(query, Example) else query
    return [item if isinstance(item, Example) else Example(item) for item in items]


def _opened(example: Example) -> Sample:
    photo = open_picture(example.image)
    return Sample(photo, Box(0, 0, *photo.size) if example.box is None else checked_box(example.box, photo.size))
