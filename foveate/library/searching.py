"""One search of a collection, from the user's arguments to ranked hits."""

import math
import os
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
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
from foveate.core.cores import cores
from foveate.core.errors import InputError, unknown
from foveate.core.logs import log
from foveate.core.model import Model, min_score_of
from foveate.core.tokens import Scanpath
from foveate.core.trace import Event
from foveate.imaging.pictures import ImageLike, Photo, open_picture
from foveate.library.blocking import off_loop, with_quiet_blas
from foveate.library.refining import MOST_DEPTH, Copies, Refinement
from foveate.library.results import Hit, Moment, SearchResult
from foveate.library.saving import write_trace
from foveate.library.seeing import Crop, see, see_box, stored_scanpath
from foveate.plugins.registry import DEFAULTS, Spec, require, resolve
from foveate.store.catalogue import Catalogue, as_stored
from foveate.store.groups import Groups, Population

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
        self._floor_given = options.get("min_score") is not None
        self._wish = Wish(self._top, min_score, deadline, whole_number("seed", options.get("seed", 0), 0))
        coordinator, emission, self._explorer = (
            resolve(kind, options.get(kind, DEFAULTS[kind])) for kind in ("coordinator", "emission", "explorer")
        )
        for policy in (coordinator, emission, *([self._explorer] if self._refine else [])):
            require(policy, source.model)
        self._cast = Cast(source.model, coordinator, emission)
        self._trace_to = options.get("trace", False)
        self._known_files: dict[int, list[Path]] = {}
        self._given: dict[Path, list[Box]] = {}
        self._history = options.get("history", False)
        like, unlike = _examples(query, box), _examples(options.get("unlike", []), None)
        if not like or len(like) + len(unlike) > MOST_EXAMPLES:
            raise InputError(
                f"a search takes from 1 to {MOST_EXAMPLES} examples, not {len(like) and len(like + unlike)}"
            )
        self._boxed = any(example.box is not None for example in like)
        self._like, self._unlike = [_opened(example) for example in like], [_opened(example) for example in unlike]
        liked, disliked = ([_digest(sample) for sample in samples] for samples in (self._like, self._unlike))
        self._rejected = set(disliked) - set(liked)
        self._marked: dict[bytes | None, list[Box]] = {}
        for digest, example, sample in zip(liked, like, self._like, strict=True):
            if digest != liked[0]:
                self._marked.setdefault(digest, []).extend([sample.box] if example.box is not None else [])

    def run(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        return with_quiet_blas(self._results(streaming))

    async def _results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        started = time.perf_counter()
        refinement: Refinement | None = None
        # Under a threshold, being verified decides who is listed, so refining goes on until `refine` in a row are not.
        goes_on = self._floor > -math.inf
        depth, heard = self._refine, self._refine * (1 + goes_on)
        population, make_query = await off_loop(self._source.threads, self._prepare)
        while True:
            trace: list[Event] | None = [] if self._trace_to else None
            extra = len(self._rejected)
            wish = replace(self._wish, top=self._top and max(self._top, heard) + extra, least=heard and heard + extra)
            coordinator = CoordinatorAgent(make_query(), population, self._cast, wish, trace)
            shown_ms = 0
            moments: list[tuple[int, int, list[int]]] = []
            async with aclosing(coordinator.run()) as ticks:
                async for _ in ticks:
                    now_ms = coordinator.clock.now_ms
                    if self._history and (not moments or now_ms >= moments[-1][0] + HISTORY_EVERY_MS):
                        moments.append((now_ms, coordinator.emitted, coordinator.leaders(HISTORY_DEPTH)))
                    if streaming and not refinement and now_ms >= shown_ms + STREAM_EVERY_MS:
                        shown_ms = now_ms
                        yield self._cut(self._result(coordinator, population, wish)[0])
            result, images = self._result(coordinator, population, wish)
            if not (self._refine and images):
                break
            if not refinement:
                refinement = self._refinement(coordinator)
                if streaming:
                    yield self._cut(result)
            left_ms = math.inf if wish.deadline_ms is None else wish.deadline_ms - result.stats.virtual_ms
            most = max(MOST_DEPTH, self._refine)
            while unseen := [copies for copies in images[: min(depth, most)] if not refinement.has_seen(copies)]:
                async with aclosing(refinement.explore(unseen, left_ms)) as reports:
                    async for _ in reports:
                        if streaming:
                            yield self._cut(refinement.applied(result))
                verified = [rank for rank, copies in enumerate(images, 1) if refinement.has_verified(copies)]
                if not all(map(refinement.has_seen, unseen)):
                    most = 0
                elif goes_on and sum(len(images[rank - 1]) for rank in verified) < (self._top or math.inf):
                    depth = max(verified, default=0) + self._refine
            if depth <= len(images) or len(images) < heard or len(images) >= most:
                cut_short = not all(map(refinement.has_seen, images[:depth])) or depth > len(images) >= max(most, heard)
                result = replace(result, truncated=result.truncated or cut_short)
                break
            heard = 2 * depth
        if refinement:
            trace = [*(trace or []), *refinement.trace(result.stats.virtual_ms)]
            result = refinement.applied(result)
        if isinstance(self._trace_to, str | os.PathLike):
            write_trace(trace or [], Path(self._trace_to))
        log.info("searched", ms=round(1000 * (time.perf_counter() - started)), **vars(result.stats))
        yield replace(self._cut(result), trace=trace or [], history=self._named(moments, population))

    def _refinement(self, coordinator: CoordinatorAgent) -> Refinement:
        likeness = coordinator.search.likeness if self._boxed else None
        target = Target(self._like, whole=not self._boxed, confirming=True, likeness=likeness)
        mission = Mission(self._explorer, self._source.model, target, seed=self._wish.seed, threads=1)
        return Refinement(mission, self._source.folder, self._source.threads or cores(), bool(self._trace_to))

    def _prepare(self) -> tuple[Population, Callable[[], Query]]:
        source = self._source
        if source.catalogue.indexed_folder() != source.folder:
            raise InputError(f"{source.folder} has not been indexed with this model: call update(), or `foveate index`")
        population = source.groups.population()
        if not len(population):
            return population, Query.empty
        like, unlike = ([self._scanpath(sample) for sample in samples] for samples in (self._like, self._unlike))
        return population, partial(build_query, like, unlike, self._boxed, population, self._cast, self._wish.seed)

    def _scanpath(self, sample: Sample) -> Scanpath:
        model, photo = self._source.model, sample.picture
        assert isinstance(photo, Photo)
        stored = stored_scanpath(self._source.catalogue, photo)
        if self._boxed:
            path = see_box(model, photo, sample.box, stored)
        elif sample.box[2:] != photo.size:
            path = as_stored(see(model, Crop(photo, sample.box)))
        else:
            path = stored or as_stored(see(model, photo))
        photo.release()  # There may be hundreds of examples, each a large photo.
        return path

    def _result(
        self, coordinator: CoordinatorAgent, population: Population, wish: Wish
    ) -> tuple[SearchResult, list[Copies]]:
        ranking = [
            (agent, score)
            for rank, (agent, score) in enumerate(coordinator.ranking(wish.top))
            if (digest := population.digests[agent.number]) not in self._rejected
            and (score >= self._floor or rank < wish.least or digest in self._marked)
        ]
        agents = [agent for agent, _ in ranking]
        files = self._files({agent.number for agent in agents}, population)
        evidence = coordinator.evidence(agents) if self._boxed else [None] * len(agents)
        images: list[Copies] = []
        for (agent, score), likeness in zip(ranking, evidence, strict=True):
            boxes = () if likeness is None else matched_boxes(agent.path, likeness)
            heard = int(coordinator.search.heard[agent.number]) if agent.after is None else agent.after
            given = self._marked.get(population.digests[agent.number])
            hit = Hit(
                Path(),
                score,
                agent.path.size,
                boxes,
                similar=agent.similar,
                foas_heard=heard,
                example=given is not None,
            )
            if files[agent.number]:
                images.append([replace(hit, path=file) for file in files[agent.number]])
                self._given |= dict.fromkeys(files[agent.number] if given else [], given or [])
        hits = [hit for copies in images for hit in copies]
        return SearchResult(hits, coordinator.stats(), coordinator.search.truncated), images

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
        """The user's own examples are matches whatever they score, and keep the boxes that they were given."""
        kept = [hit for hit in result.hits if hit.score >= self._floor or (hit.example and not self._floor_given)]
        return replace(result, hits=[_with_boxes(hit, self._given.get(hit.path, [])) for hit in kept[: self._top]])


def _with_boxes(hit: Hit, given: list[Box]) -> Hit:
    others = [box for box in hit.boxes if not any(box.holds(*own.centre) or own.holds(*box.centre) for own in given)]
    return replace(hit, boxes=(*given, *others)) if given else hit


def _digest(sample: Sample) -> bytes | None:
    assert isinstance(sample.picture, Photo)
    return sample.picture.digest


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
