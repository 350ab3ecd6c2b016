"""One search, step by step: build the query, hear the agents, refine, and list."""

import os
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foveate.agents.explore.explorer import ExplorerSetup
from foveate.agents.explore.target import Sample, Target
from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.cut_off import cut_off, lowest_cut_off
from foveate.agents.search.query import Query
from foveate.agents.search.search import Limits
from foveate.collection.blocking import off_loop, with_quiet_blas
from foveate.collection.searching.boxing import SearchBoxing
from foveate.collection.searching.examples import Examples
from foveate.collection.searching.listing import Copies, Listing
from foveate.collection.searching.options import SearchOptions
from foveate.collection.searching.refining import Refinement
from foveate.collection.surveying import Surveys
from foveate.core.boxes import BoxLike
from foveate.core.cores import cores
from foveate.core.logs import log
from foveate.core.model import offers
from foveate.core.options import checked_options
from foveate.core.results import Moment, SearchResult, Stats
from foveate.core.words import checked_words
from foveate.formats.saving import write_trace
from foveate.imaging.example import QueryLike
from foveate.plugins.registry import explorer_and_recogniser, require, resolve
from foveate.store.groups import Groups
from foveate.store.stages import Stages

STREAM_EVERY_MS = 80
HISTORY_EVERY_MS = 30
HISTORY_DEPTH = 101


class SearchRun:
    """Checks its arguments as it is made, so that a mistake is refused before any work."""

    def __init__(
        self,
        folder: Path,
        stages: Stages,
        surveys: Surveys,
        threads: int | None,
        query: QueryLike,
        box: BoxLike | None,
        given: Mapping[str, Any],
    ) -> None:
        self._folder, self._stages, self._surveys, self._threads = folder, stages, surveys, threads
        self._model = model = stages.last.model
        self._options = options = checked_options(SearchOptions, given, "search")
        self._coordinator, self._emission = (resolve(kind, options[kind]) for kind in ("coordinator", "emission"))
        self._explorer, self._recogniser = explorer_and_recogniser(
            options["explorer"], options["recogniser"], "instances"
        )
        for plugin in (
            self._coordinator,
            self._emission,
            *((self._explorer, self._recogniser) if options["refine"] else ()),
        ):
            require(plugin, self._model)
        text = None if options["text"] is None else checked_words(options["text"], model)
        self._examples = Examples(query, box, options["unlike"], text, model)
        self._listing = Listing(folder, stages.first.layer.catalogue, self._examples)
        self._thresholded = options["min_score"] is not None or options["top"] is None
        self._provisional = False
        self._history: list[Moment] = []

    def results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        return with_quiet_blas(self._results(streaming))

    async def _results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        started, options = time.perf_counter(), self._options
        groups = await off_loop(self._threads, self._stages.for_search, self._folder, bool(self._examples.text))
        self._model, self._provisional = groups.model, self._stages.lacking() > 0
        if not len(population := await off_loop(self._threads, groups.population)):
            yield self._finished(SearchResult([], Stats()))
            return
        asked = await off_loop(self._threads, self._examples.asked, groups.layer, self._model)
        refinement = Refinement(self._folder, options, self._listing.is_own, self._threads or cores())
        spare = len(self._examples.rejected)
        # The agents are heard again, deeper, if tiles have crowded out files or refining wants more hits.
        while (depth := refinement.depth_to_hear()) is not None:
            query = Query(asked, population, self._model, self._emission, options["seed"])
            limits, traced = self._limits(query, depth, spare), bool(options["trace"])
            coordinator = CoordinatorAgent(query, population, self._coordinator, self._emission, limits, traced)
            async with aclosing(self._hear(coordinator)) as pauses:
                async for _ in pauses:
                    if streaming and not refinement.begun:
                        so_far = self._listing.candidates(coordinator, limits)[0]
                        yield self._cut(_result(coordinator, so_far, limits.min_score or 0))
            candidates, tiles = self._listing.candidates(coordinator, limits)
            if limits.top and len(candidates) < limits.top - spare and tiles > spare - len(self._examples.rejected):
                spare += 2 * tiles
                continue
            least = options["min_score"]
            if least is None:
                least = cut_off(query, self._model, *self._listing.others(coordinator), len(population))
            heard = _result(coordinator, candidates, least)
            async with aclosing(
                refinement.run(self._explorers(query, groups), candidates, heard.stats.virtual_ms)
            ) as reports:
                async for _ in reports:
                    if streaming:
                        yield self._cut(refinement.applied(heard))
        result = refinement.applied(heard)
        log.info("searched", ms=round(1000 * (time.perf_counter() - started)), **vars(result.stats))
        yield self._finished(replace(result, trace=coordinator.trace + refinement.trace(heard.stats.virtual_ms)))

    async def _hear(self, coordinator: CoordinatorAgent) -> AsyncGenerator[None, None]:
        """Pauses as often as a stream shows the ranking."""
        shown_ms, self._history = 0, []
        async with aclosing(coordinator.run()) as ticks:
            async for _ in ticks:
                now_ms = coordinator.clock.now_ms
                if self._options["history"] and (
                    not self._history or now_ms >= self._history[-1][0] + HISTORY_EVERY_MS
                ):
                    files = self._listing.files(coordinator.leaders(HISTORY_DEPTH))
                    self._history.append(Moment(now_ms, coordinator.stats().tokens_emitted, files))
                if now_ms >= shown_ms + STREAM_EVERY_MS:
                    shown_ms = now_ms
                    yield

    def _limits(self, query: Query, depth: int, spare: int) -> Limits:
        """So many `spare` agents will give no hit of their own."""
        options, floor = self._options, self._options["min_score"]
        if floor is None and options["top"] is None:
            floor = lowest_cut_off(query, self._model)
        top = options["top"] and max(options["top"], depth) + spare
        return Limits(top, floor, options["deadline_ms"], options["seed"], depth and depth + spare)

    def _explorers(self, query: Query, groups: Groups) -> ExplorerSetup:
        samples = [Sample(shown.photo, shown.region) for shown in self._examples.like]
        target = Target(samples, not query.boxed, query.likeness if query.boxed else None, self._examples.text)
        # A recogniser that does not ask for instances is spared their cost.
        if (
            query.boxed
            and "grid" in offers(self._model)
            and getattr(self._recogniser, "takes_instances", self._recogniser is None)
        ):
            surveyor = partial(self._surveys.of, groups=groups, whitening=query.whitening)
            target.boxing = SearchBoxing(surveyor, query, self._examples.like)
        seed = self._options["seed"]
        return ExplorerSetup(self._explorer, self._recogniser, self._model, target, seed=seed, threads=1, refining=True)

    def _cut(self, result: SearchResult) -> SearchResult:
        """An example is a match whatever it scores, unless the user has set the threshold."""
        hits = result.hits
        if self._thresholded:
            spared = self._options["min_score"] is None
            hits = [hit for hit in hits if hit.score >= result.cut_off or (hit.example and spared)]
        hits = self._listing.marked_up(hits[: self._options["top"]], result.cut_off)
        return replace(result, hits=hits, provisional=self._provisional)

    def _finished(self, result: SearchResult) -> SearchResult:
        if isinstance(file := self._options["trace"], str | os.PathLike):
            write_trace(result.trace, Path(file))
        return replace(self._cut(result), history=self._history)


def _result(coordinator: CoordinatorAgent, candidates: list[Copies], least: float) -> SearchResult:
    hits = [hit for copies in candidates for hit in copies]
    return SearchResult(hits, coordinator.stats(), coordinator.truncated, cut_off=least)
