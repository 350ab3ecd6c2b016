"""Sending explorers into a search's first hits."""

import asyncio
import math
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path

from foveate.agents.explorer import ExplorerAgent, Mission
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS, Clock, tick_at
from foveate.core.model import Model, offers
from foveate.core.trace import Event
from foveate.library.results import Hit, SearchResult, Skipped
from foveate.plugins.registry import Spec, needs_of, resolve
from foveate.vision.pictures import UnreadableImageError, open_picture

USUAL_DEPTH = 24
# So many explorers are out at once, each holding a decoded photo. It is fixed so that the trace is too.
SQUAD = 12


def usual_depth(model: Model, explorer: Spec) -> int:
    """How many hits to refine for a person who is waiting: about two seconds' worth on two cores."""
    return USUAL_DEPTH if set(needs_of(resolve("explorer", explorer))) <= offers(model) else 0


class Refinement:
    def __init__(self, mission: Mission, folder: Path, workers: int, trace: list[Event] | None) -> None:
        self._mission, self._folder, self._trace = mission, folder, trace
        self._turns = asyncio.Semaphore(workers)
        self._reports: dict[Path, Hit] = {}
        self._skipped: list[Skipped] = []
        self._fixations = 0

    async def run(
        self, result: SearchResult, depth: int, deadline_ms: float | None
    ) -> AsyncGenerator[SearchResult, None]:
        """Yield the result afresh whenever explorers have reported."""
        clock = Clock(tick_at(result.stats.virtual_ms))
        deadline = math.inf if deadline_ms is None else deadline_ms / TICK_MS
        chosen = result.hits[:depth]
        try:
            for start in range(0, len(chosen), SQUAD):
                for key, hit in enumerate(chosen[start : start + SQUAD]):
                    clock.spawn(self._confirm(hit, clock, key))
                told = len(self._reports)
                while await clock.advance(deadline):
                    if len(self._reports) > told:
                        told = len(self._reports)
                        yield self._merged(result, clock)
                if len(self._reports) < min(start + SQUAD, len(chosen)):
                    break
        finally:
            await clock.stop()
        yield replace(self._merged(result, clock), truncated=result.truncated or len(self._reports) < len(chosen))

    async def _confirm(self, hit: Hit, clock: Clock, key: int) -> None:
        try:
            async with self._turns:
                photo = await asyncio.to_thread(open_picture, hit.path)
            if photo.size != hit.size:
                raise UnreadableImageError(str(hit.path), "it has changed since it was indexed")
            name = hit.path.relative_to(self._folder).as_posix()
            explorer = ExplorerAgent(self._mission, photo, name, hit.boxes or [Box(0, 0, *hit.size)])
            await explorer.live(clock, key, self._trace, self._turns)
        except UnreadableImageError as error:
            self._skipped.append(Skipped(hit.path, error.reason))
            self._reports[hit.path] = hit
            return
        self._fixations += len(explorer.view.fixations)
        finds = explorer.view.finds
        verified = bool(finds) and finds[0].verified
        boxes = tuple(find.box for place, find in enumerate(finds) if find.accepted or not place) or hit.boxes
        score = max(finds[0].score, hit.score) if verified else hit.score
        self._reports[hit.path] = replace(
            hit, score=score, boxes=boxes if hit.boxes else (), refined=True, verified=verified
        )

    def _merged(self, result: SearchResult, clock: Clock) -> SearchResult:
        hits = sorted((self._reports.get(hit.path, hit) for hit in result.hits), key=lambda hit: -hit.score)
        stats = replace(result.stats, virtual_ms=clock.now_ms, fixations=self._fixations)
        return replace(result, hits=hits, stats=stats, skipped=sorted(self._skipped))
