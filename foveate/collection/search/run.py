"""One search from start to end: build the query, hear the agents, take closer looks, and list the hits."""

import os
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path

from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.cut_off import cut_off, lowest_cut_off
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.query import Query
from foveate.agents.search.search import MOST_LOOKS, Limits, Round
from foveate.collection.search.hits import Candidate, Ranking, after_look, cut_off_after_looks, hits_of, ranking_of
from foveate.collection.search.inspector import FileInspector
from foveate.collection.search.origins import Origins
from foveate.collection.search.request import SearchRequest
from foveate.collection.search.scope import Scope
from foveate.core.cores import cores
from foveate.core.logs import log_step
from foveate.core.results import HistoryEntry, SearchResult, Stats
from foveate.core.tasks import off_loop, with_quiet_blas
from foveate.formats.notebook import ShownResult
from foveate.formats.outputs import write_trace

CANDIDATES_PER_LOOK = 2
"""Sure candidates are spared their looks, so more are needed than the budget would cover."""
STREAM_EVERY_MS = 80
HISTORY_EVERY_MS = 30
HISTORY_DEPTH = 101
"""A hundred files, beside the query's own."""


def search_results(request: SearchRequest, threads: int | None, streaming: bool) -> AsyncGenerator[SearchResult, None]:
    """The last one is the answer. If `streaming`, the ranking so far comes before it."""
    return with_quiet_blas(_results(request, threads, streaming))


async def _results(request: SearchRequest, threads: int | None, streaming: bool) -> AsyncGenerator[SearchResult, None]:
    started, options, examples = time.perf_counter(), request.options, request.examples
    scope = await off_loop(threads, Scope, request.parts, request.filters, bool(examples.text))
    if scope.chosen_count:
        parts = await off_loop(threads, examples.query_parts, lambda key: scope.home(key)[0].layer, scope.model)
        query = Query(parts, scope, scope.model, request.emission, options["seed"])
        run = SearchRun(request, scope, query, threads or cores())
        async with aclosing(run.steps(streaming)) as steps:
            async for so_far in steps:
                yield so_far
        result = replace(run.result(), trace=run.coordinator.recorder.events, history=run.history)
        log_step("searched", ms=round(1000 * (time.perf_counter() - started)), **vars(result.stats))
    else:
        if len(scope):
            request.refuse_filters()
        result = ShownResult([], Stats(), provisional=scope.provisional)
    if isinstance(file := options["trace"], str | os.PathLike):
        write_trace(result.trace, Path(file))
    yield result


class SearchRun:
    """Tells the coordinator what is wanted, until there are enough candidates and their looks are done."""

    def __init__(self, request: SearchRequest, scope: Scope, query: Query, workers: int) -> None:
        self._scope, self._query, self._examples = scope, query, request.examples
        self._options = options = request.options
        limits = Limits(
            options["seed"], options["deadline_ms"], options["refine"], options["top"], scope.chosen, MOST_LOOKS
        )
        self.coordinator = CoordinatorAgent(
            query, scope, request.coordinator, request.emission, limits, bool(options["trace"])
        )
        self._new_inspector = partial(
            FileInspector, scope, query, self._examples, request.explorer_and_recogniser, options, workers
        )
        self._inspector: FileInspector | None = None
        """None until the looks begin."""
        self._origins = Origins(scope)
        self._rejected = len(self._examples.rejected) + len(self._examples.rejected_frames)
        self._depth = CANDIDATES_PER_LOOK * options["refine"]
        """How many candidates are wanted whatever their scores, because looks may yet raise them."""
        self._extra = self._rejected
        """Extra agents to wake, because some are rejected, and the tiles and frames of one file merge into one hit."""
        self._frame_scores: dict[bytes, float | None] = {}
        self._first_round = True
        self._candidates: list[Candidate] = []
        """As their stored tokens rank them."""
        self._cut_off = 0.0
        self._shown_ms = 0
        self.history: list[HistoryEntry] = []

    async def steps(self, streaming: bool) -> AsyncGenerator[SearchResult, None]:
        """Most searches pass through this loop once."""
        while True:
            async with aclosing(self.coordinator.run_round(self._round())) as ticks:
                async for _ in ticks:
                    if so_far := self._after_tick(streaming):
                        yield so_far
            self._first_round, ranking = False, self._ranking()
            # More files come before a moment's exact ends, in case the deadline leaves no time for both.
            while ranking.unheard and not self._is_crowded(ranking):
                await self._hear_frames(ranking.unheard)
                ranking = self._ranking()
            if self._is_crowded(ranking):
                self._extra += 2 * ranking.merged
                continue
            self._candidates, self._cut_off = ranking.candidates, self._found_cut_off()
            if not (self._options["refine"] and self._candidates):
                return
            if streaming and not self._inspector:
                yield self.result()
            self._inspector = self._inspector or self._new_inspector()
            self._inspector.expect(self._candidates)
            agents = [candidate.agent for candidate in self._candidates]
            async with aclosing(self.coordinator.look_closer(self._inspector, agents)) as looks:
                async for _ in looks:
                    if self._options["history"]:
                        self._remember([hit.path for each in self._looked_at() for hit in each.hits][:HISTORY_DEPTH])
                    if streaming:
                        yield self.result()
            if not (depth := self._depth_for_budget()):
                return
            self._depth = depth

    def result(self) -> SearchResult:
        candidates, threshold = self._looked_at(), self._cut_off
        if self._inspector and self._options["min_score"] is None:
            threshold = cut_off_after_looks(threshold, self._candidates, candidates)
        return self._listed(candidates, threshold, self.coordinator.truncated)

    def _round(self) -> Round:
        top, floor = self._options["top"], self._options["min_score"]
        if top is None and floor is None:
            floor = lowest_cut_off(self._query, self._scope.model)
        least = self._depth + self._extra if self._depth else 0
        return Round(None if top is None else max(top, self._depth) + self._extra, floor, least)

    async def _hear_frames(self, keys: list[bytes]) -> None:
        """A video's moment lasts while the frames beside its best one match too, so those are heard as well."""
        scores = await self.coordinator.scores_of(self._scope.numbers(keys))
        self._frame_scores.update(zip(keys, scores, strict=True))

    def _is_crowded(self, ranking: Ranking) -> bool:
        """Whether tiles or frames that merged into one hit may have crowded other files out."""
        wanted = max(self._options["top"] or 0, self._depth)
        return len(ranking.candidates) < wanted and ranking.merged > self._extra - self._rejected

    def _depth_for_budget(self) -> int | None:
        """If the policy has raised the budget of looks past the number of candidates, how many are now wanted."""
        scheduler, count = self.coordinator.look_scheduler, len(self._candidates)
        assert scheduler
        outgrown = scheduler.budget > max(scheduler.spent, self._options["refine"])
        more_exist = self._depth <= count < MOST_LOOKS
        if not (outgrown and more_exist) or scheduler.cut_short or self.coordinator.out_of_time:
            return None
        return CANDIDATES_PER_LOOK * max(scheduler.budget, count)

    def _ranking(self) -> Ranking:
        """What may be listed, and what looks may yet raise into the list."""
        coordinator, wanted, marked = self.coordinator, self._round(), self._examples.marked
        leaders = coordinator.leaders(wanted.top)
        if (floor := wanted.min_score) is not None:
            kept = {
                agent
                for agent, origin in self._origins.of(leaders if marked else []).items()
                if origin.digest in marked
            }
            kept.update(leaders[: wanted.least])
            leaders = [agent for agent in leaders if agent in kept or coordinator.score(agent) >= floor]
        return ranking_of(coordinator.standings(leaders), self._origins.of(leaders), self._frame_scores, self._examples)

    def _found_cut_off(self) -> float:
        if (given := self._options["min_score"]) is not None:
            return given

        def counts(agent: ImageAgent) -> bool:
            chosen, origin = self._scope.chosen, self._origins.of([agent]).get(agent)
            return bool(origin and origin.digest not in self._examples.own and (chosen is None or chosen[agent.number]))

        return cut_off(self._query, self._scope.model, self.coordinator, counts, self._scope.chosen_count)

    def _looked_at(self) -> list[Candidate]:
        """The candidates, with the scores and the boxes that the looks so far have given them."""
        if not self._inspector:
            return self._candidates
        score, detections = self.coordinator.score, self._inspector.detections
        looked = [after_look(each, score(each.agent), detections.get(each.agent, {})) for each in self._candidates]
        return sorted(looked, key=lambda each: -each.score)

    def _listed(self, candidates: list[Candidate], threshold: float, truncated: bool) -> SearchResult:
        top, min_score = self._options["top"], self._options["min_score"]
        hits = hits_of(candidates, threshold, self._examples)
        if min_score is not None:
            hits = [hit for hit in hits if hit.score >= min_score]
        elif top is None:
            hits = [hit for hit in hits if not hit.weak]
        stats, skipped = self.coordinator.stats(), []
        if self._inspector:
            stats, skipped = replace(stats, fixations=self._inspector.fixations), sorted(self._inspector.skipped)
        return ShownResult(
            hits[:top], stats, truncated, skipped, cut_off=threshold, provisional=self._scope.provisional
        )

    def _after_tick(self, streaming: bool) -> SearchResult | None:
        """The ranking so far, if it is time to stream one."""
        if not self._first_round:
            # A further round builds its ranking up afresh, which would be a step back to show.
            return None
        now_ms = self.coordinator.clock.now_ms
        if self._options["history"] and (not self.history or now_ms >= self.history[-1][0] + HISTORY_EVERY_MS):
            origins = self._origins.of(self.coordinator.leaders(HISTORY_DEPTH)).values()
            self._remember(list(dict.fromkeys(file for origin in origins for file in origin.files)))
        if not streaming or now_ms < self._shown_ms + STREAM_EVERY_MS:
            return None
        self._shown_ms = now_ms
        return self._listed(self._ranking().candidates, self._round().min_score or 0, truncated=False)

    def _remember(self, files: list[Path]) -> None:
        stats = self.coordinator.stats()
        self.history.append(HistoryEntry(stats.virtual_ms, stats.tokens_emitted + stats.looks, files))
