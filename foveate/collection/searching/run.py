"""One search, step by step: build the query, hear the agents, refine, and list."""

import math
import os
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from foveate.agents.explore.explorer import ExplorerSetup
from foveate.agents.explore.target import Sample, Target
from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.query import Query, build_query
from foveate.agents.search.search import Limits
from foveate.collection.blocking import off_loop, with_quiet_blas
from foveate.collection.searching.examples import Examples, QueryLike
from foveate.collection.searching.listing import Copies, Listing
from foveate.collection.searching.options import SearchOptions
from foveate.collection.searching.refining import Refinement
from foveate.core.boxes import BoxLike
from foveate.core.cores import cores
from foveate.core.errors import InputError
from foveate.core.logs import log
from foveate.core.model import min_score_of
from foveate.core.options import checked_options
from foveate.core.results import Moment, SearchResult, Stats
from foveate.formats.saving import write_trace
from foveate.plugins.registry import explorer_and_recogniser, require, resolve
from foveate.store.groups import Groups

STREAM_EVERY_MS = 80
HISTORY_EVERY_MS = 30
HISTORY_DEPTH = 101


class SearchRun:
    """Checks its arguments as it is made, so that a mistake is refused before any work."""

    def __init__(
        self,
        folder: Path,
        groups: Groups,
        threads: int | None,
        query: QueryLike,
        box: BoxLike | None,
        given: Mapping[str, Any],
    ) -> None:
        self._folder, self._groups, self._model, self._threads = folder, groups, groups.model, threads
        self._options = options = checked_options(SearchOptions, given, "search")
        self._coordinator, self._emission = (resolve(kind, options[kind]) for kind in ("coordinator", "emission"))
        self._explorer, self._recogniser = explorer_and_recogniser(
            options["explorer"], options["recogniser"], "keypoints"
        )
        for plugin in (
            self._coordinator,
            self._emission,
            *((self._explorer, self._recogniser) if options["refine"] else ()),
        ):
            require(plugin, self._model)
        self._examples = Examples(query, box, options["unlike"])
        self._listing = Listing(folder, groups.layer.catalogue, self._examples)
        self._floor = options["min_score"]
        if self._floor is None and options["top"] is None:
            self._floor = min_score_of(self._model)
        self._history: list[Moment] = []

    def results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        return with_quiet_blas(self._results(streaming))

    async def _results(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        started, options = time.perf_counter(), self._options
        if not self._groups.layer.covers(self._folder):
            raise InputError(f"{self._folder} has not been indexed with this model: call update(), or `foveate index`")
        if not len(population := await off_loop(self._threads, self._groups.population)):
            yield self._finished(SearchResult([], Stats()))
            return
        paths = await off_loop(self._threads, self._examples.scanpaths, self._groups.layer, self._model)
        refinement = Refinement(self._folder, options, self._floor is not None, self._threads or cores())
        # Refining may want more hits than were heard, and then the agents are heard again, deeper.
        while (depth := refinement.depth_to_hear()) is not None:
            query = build_query(*paths, self._examples.boxed, population, self._model, self._emission, options["seed"])
            limits = self._limits(depth)
            coordinator = CoordinatorAgent(
                query, population, self._coordinator, self._emission, limits, bool(options["trace"])
            )
            async with aclosing(self._hear(coordinator)) as pauses:
                async for _ in pauses:
                    if streaming and not refinement.begun:
                        yield self._cut(_result(coordinator, self._listing.candidates(coordinator, limits)))
            candidates = self._listing.candidates(coordinator, limits)
            heard = _result(coordinator, candidates)
            async with aclosing(refinement.run(self._explorers(query), candidates, heard.stats.virtual_ms)) as reports:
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

    def _limits(self, depth: int) -> Limits:
        """Rejected files will be left out, so as many more are asked for."""
        options, spare = self._options, len(self._examples.rejected)
        top = options["top"] and max(options["top"], depth) + spare
        return Limits(top, self._floor, options["deadline_ms"], options["seed"], depth and depth + spare)

    def _explorers(self, query: Query) -> ExplorerSetup:
        samples = [Sample(shown.photo, shown.region) for shown in self._examples.like]
        target = Target(samples, not query.boxed, query.likeness if query.boxed else None)
        seed = self._options["seed"]
        return ExplorerSetup(self._explorer, self._recogniser, self._model, target, seed=seed, threads=1, refining=True)

    def _cut(self, result: SearchResult) -> SearchResult:
        """An example is a match whatever it scores, unless the user has set the threshold."""
        floor, options = -math.inf if self._floor is None else self._floor, self._options
        return replace(result, hits=self._listing.cut(result.hits, options["top"], floor, options["min_score"] is None))

    def _finished(self, result: SearchResult) -> SearchResult:
        if isinstance(file := self._options["trace"], str | os.PathLike):
            write_trace(result.trace, Path(file))
        return replace(self._cut(result), history=self._history)


def _result(coordinator: CoordinatorAgent, candidates: list[Copies]) -> SearchResult:
    return SearchResult([hit for copies in candidates for hit in copies], coordinator.stats(), coordinator.truncated)
