"""One search from start to end: build the query, hear the agents, take closer looks, and list the hits."""

import os
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.query import Query
from foveate.agents.search.search import MOST_LOOKS, Limits, Round
from foveate.collection.search.doubt import (
    LEAST_DOUBTFUL,
    SETTLING_LOOKS,
    DoubtInspector,
    detector_words,
    doubtful,
    embedded,
)
from foveate.collection.search.exclusion import Exclusion
from foveate.collection.search.hits import Candidate, Ranking, after_look, hits_of, ranking_of
from foveate.collection.search.inspector import FileInspector
from foveate.collection.search.origins import Origins
from foveate.collection.search.outcome import decision_of, trace_of, with_reading
from foveate.collection.search.request import SearchRequest
from foveate.collection.search.scope import Scope
from foveate.core.calibration import MATCH, Curve
from foveate.core.capabilities import capabilities
from foveate.core.cores import cores
from foveate.core.logs import log_step
from foveate.core.results import HistoryEntry, Stats
from foveate.core.tasks import off_loop, with_quiet_blas
from foveate.core.trace import Event
from foveate.formats.notebook import ShownResult
from foveate.formats.traces import write_trace
from foveate.models.words import word_calibration

CANDIDATES_PER_LOOK = 2
"""Sure candidates are spared their looks, so more are needed than the budget would cover."""
STREAM_EVERY_MS = 80
HISTORY_EVERY_MS = 30
HISTORY_DEPTH = 101
"""A hundred files, beside the query's own."""


def search_results(request: SearchRequest, threads: int | None, streaming: bool) -> AsyncGenerator[ShownResult, None]:
    """The last one is the answer. If `streaming`, the ranking so far comes before it."""
    return with_quiet_blas(_results(request, threads, streaming))


async def _results(request: SearchRequest, threads: int | None, streaming: bool) -> AsyncGenerator[ShownResult, None]:
    started, options, examples = time.perf_counter(), request.options, request.examples
    scope = await off_loop(
        threads, Scope, request.parts, request.filters, bool(examples.text or examples.reading.without)
    )
    events: list[Event] = []
    if scope.chosen_count:
        parts = await off_loop(threads, examples.query_parts, lambda key: scope.home(key)[0].layer, scope.model)
        query = Query(parts, scope, scope.model, request.emission, options["seed"])
        run = SearchRun(request, scope, query, threads or cores())
        async with aclosing(run.steps(streaming)) as steps:
            async for so_far in steps:
                yield so_far
        result = replace(run.result(), history=run.history, decision=decision_of(run.coordinator, scope))
        events = run.coordinator.recorder.events
        log_step("searched", ms=round(1000 * (time.perf_counter() - started)), **vars(result.stats))
    else:
        if len(scope):
            request.refuse_filters()
        result = ShownResult([], Stats(), provisional=scope.provisional)
    result = with_reading(request, result)
    if options["trace"]:
        result = replace(result, trace=trace_of(request, scope, events, result))
    if isinstance(file := options["trace"], str | os.PathLike):
        write_trace(result.trace, Path(file))
    yield result


class SearchRun:
    """Tells the coordinator what is wanted, until there are enough candidates and their looks are done."""

    def __init__(self, request: SearchRequest, scope: Scope, query: Query, workers: int) -> None:
        self._scope, self._query, self._examples, self._workers = scope, query, request.examples, workers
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
        """Extra agents to wake, because some are rejected or kept out, and one file's tiles or frames merge."""
        self._frame_scores: dict[bytes, float | None] = {}
        self._first_round = True
        self._candidates: list[Candidate] = []
        """As their stored tokens rank them."""
        self._curve = None if self._examples.everything else _curve_for(query, scope)
        self._cut_off = self._chosen_cut_off()
        every_match = options["top"] is None and options["min_score"] is None
        self._settles = bool(
            every_match and query.words_alone and self._curve and word_calibration(scope.model).settled
        )
        """Whether the detector is to look at the doubtful hits."""
        self._exclusion = Exclusion(scope, self._examples.unwanted) if self._examples.unwanted else None
        self._shown_ms = 0
        self.history: list[HistoryEntry] = []

    async def steps(self, streaming: bool) -> AsyncGenerator[ShownResult, None]:
        """Most searches pass through this loop once."""
        while True:
            async with aclosing(self.coordinator.run_round(self._round())) as ticks:
                async for _ in ticks:
                    if so_far := self._after_tick(streaming):
                        yield so_far
            await self._include_examples()
            self._first_round, ranking = False, self._ranking()
            # More files come before a moment's exact ends, in case the deadline leaves no time for both.
            while ranking.unheard and not self._is_crowded(ranking):
                await self._hear_frames(ranking.unheard)
                ranking = self._ranking()
            if self._is_crowded(ranking):
                self._extra += 2 * ranking.merged
                continue
            self._candidates = ranking.candidates
            async with aclosing(self._looks()) as looks:
                async for _ in looks:
                    if self._options["history"]:
                        self._remember([hit.path for each in self._rescored() for hit in each.hits][:HISTORY_DEPTH])
                    if streaming:
                        yield self.result()
            if not (self.coordinator.look_scheduler and (depth := self._depth_for_budget())):
                return
            self._depth = depth

    async def _looks(self) -> AsyncGenerator[None, None]:
        """Those that settle doubt, and then those that refine or box. Yield before they begin, and as they arrive."""
        options, coordinator, first = self._options, self.coordinator, self._inspector is None
        if self._settles and (doubts := await self._doubts()):
            yield
            async with aclosing(coordinator.look_in_turn(*doubts, SETTLING_LOOKS, scoring=True)) as looks:
                async for _ in looks:
                    yield
            self._candidates = self._rescored()
        wanted = self._candidates
        if not options["refine"]:
            listed = {hit.path for hit in self.result().hits} if options["tight_boxes"] else ()
            wanted = [each for each in wanted[: options["top"]] if each.hits[0].path in listed]
        if not wanted or self._examples.everything:
            return
        if first:
            yield
        self._inspector = inspector = self._inspector or self._new_inspector()
        inspector.expect(wanted)
        agents = [candidate.agent for candidate in wanted]
        async with aclosing(
            coordinator.look_closer(inspector, agents)
            if options["refine"]
            else coordinator.look_in_turn(inspector, agents, options["tight_boxes"], scoring=False)
        ) as looks:
            async for _ in looks:
                yield

    async def _doubts(self) -> tuple[DoubtInspector, list[ImageAgent]] | None:
        """The doubtful agents and what looks inside them, if there are any and the detector can read the words."""
        calibration, text, words = word_calibration(self._scope.model), self._examples.text, self._query.words
        assert self._curve and calibration.settled and text and words
        if not (unsure := doubtful(self._candidates, self._curve)):
            return None
        names = await off_loop(self._workers, embedded, detector_words(text, words), self._scope.detector)
        if names is None:
            return None
        line = replace(calibration.settled, base=calibration.settled.base + calibration.settled_offset * words.offset)
        return DoubtInspector(self._scope, unsure, names, line, self._workers), [each.agent for each in unsure]

    def result(self) -> ShownResult:
        return self._listed(self._rescored(), self.coordinator.truncated)

    def _chosen_cut_off(self) -> float:
        if (given := self._options["min_score"]) is not None:
            return given
        if self._curve:
            return round(self._curve.score(MATCH), 3)
        return 0 if self._examples.everything else capabilities(self._scope.model).settings.min_score

    def _round(self) -> Round:
        top, floor = self._options["top"], self._options["min_score"]
        if top is None and floor is None:
            floor = self._curve.score(LEAST_DOUBTFUL) if self._curve and self._settles else self._cut_off
        least = self._depth + self._extra if self._depth else 0
        return Round(None if top is None else max(top, self._depth) + self._extra, floor, least)

    async def _include_examples(self) -> None:
        """A box matches its own photo, even if the thing in it is too small to have a token there."""
        if self._options["min_score"] is None and (keys := self._examples.boxed_members):
            numbers, chosen = self._scope.numbers(keys), self._scope.chosen
            numbers = np.unique(numbers[numbers >= 0])
            await self.coordinator.include(numbers if chosen is None else numbers[chosen[numbers]], self._cut_off)

    async def _hear_frames(self, keys: list[bytes]) -> None:
        """A video's moment lasts while the frames beside its best one match too, so those are heard as well."""
        scores = await self.coordinator.scores_of(self._scope.numbers(keys))
        self._frame_scores.update(zip(keys, scores, strict=True))
        if self._exclusion:
            # A frame that is kept out ends the moment beside it.
            self._frame_scores |= dict.fromkeys(self._exclusion.members(keys), 0)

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
        kept_out = self._exclusion.agents(self._origins.of(leaders)) if self._exclusion else set()
        leaders = [agent for agent in leaders if agent not in kept_out]
        if (floor := wanted.min_score) is not None:
            kept = {
                agent
                for agent, origin in self._origins.of(leaders if marked else []).items()
                if origin.digest in marked
            }
            kept.update(leaders[: wanted.least])
            leaders = [agent for agent in leaders if agent in kept or coordinator.score(agent) >= floor]
        standings, origins = coordinator.standings(leaders), self._origins.of(leaders)
        ranking = ranking_of(standings, origins, self._frame_scores, self._examples)
        return ranking._replace(merged=ranking.merged + len(kept_out))

    def _rescored(self) -> list[Candidate]:
        """The candidates, with the scores and the boxes that the looks so far have given them."""
        if not (self._inspector or self._settles):
            return self._candidates
        score, detections = self.coordinator.score, self._inspector.detections if self._inspector else {}
        looked = [after_look(each, score(each.agent), detections.get(each.agent, {})) for each in self._candidates]
        return sorted(looked, key=lambda each: -each.score)

    def _listed(self, candidates: list[Candidate], truncated: bool) -> ShownResult:
        top, min_score = self._options["top"], self._options["min_score"]
        hits = hits_of(candidates, self._cut_off, self._curve, self._examples)
        if min_score is not None:
            hits = [hit for hit in hits if hit.score >= min_score]
        elif top is None:
            hits = [hit for hit in hits if not hit.weak]
        stats, skipped = self.coordinator.stats(), []
        if self._inspector:
            stats, skipped = replace(stats, fixations=self._inspector.fixations), sorted(self._inspector.skipped)
        return ShownResult(
            hits[:top], stats, truncated, skipped, cut_off=self._cut_off, provisional=self._scope.provisional
        )

    def _after_tick(self, streaming: bool) -> ShownResult | None:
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
        return self._listed(self._ranking().candidates, truncated=False)

    def _remember(self, files: list[Path]) -> None:
        stats = self.coordinator.stats()
        self.history.append(HistoryEntry(stats.virtual_ms, stats.tokens_emitted + stats.looks, files))


def _curve_for(query: Query, scope: Scope) -> Curve | None:
    if (calibration := capabilities(scope.model).settings.calibration) is None:
        return None
    return calibration.words if query.in_words else calibration.box if query.boxed else calibration.whole_image
