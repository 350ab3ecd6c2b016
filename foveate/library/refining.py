"""Sending explorers into a search's first hits."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from pathlib import Path

from foveate.agents.explorer import ExplorerAgent, Mission
from foveate.agents.view import Find
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS, Clock
from foveate.core.model import Model, offers
from foveate.core.trace import Event
from foveate.imaging.pictures import open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.library.results import Hit, SearchResult, Skipped
from foveate.plugins.registry import Spec, needs_of, resolve

USUAL_DEPTH = 24
MOST_DEPTH = 1000
"""Refining goes on by itself to this depth at most."""
# So many explorers are out at once, each holding a decoded photo. It is fixed so that the trace is too.
SQUAD = 12
Copies = Sequence[Hit]
"""The hits of identical files. One explorer serves them all."""


def usual_depth(model: Model, explorer: Spec) -> int:
    """How many hits to refine for a person who is waiting: about two seconds' worth on two cores."""
    return USUAL_DEPTH if set(needs_of(resolve("explorer", explorer))) <= offers(model) else 0


class Refinement:
    """Its clock starts when the coordinator's stops."""

    def __init__(self, mission: Mission, folder: Path, workers: int, traced: bool) -> None:
        self._mission, self._folder = mission, folder
        self._turns = asyncio.Semaphore(workers)
        self._trace: list[Event] | None = [] if traced else None
        self._finds: dict[Path, list[Find] | None] = {}
        """None for a file that could not be opened."""
        self._skipped: list[Skipped] = []
        self._fixations = self._tick = 0

    def has_seen(self, copies: Copies) -> bool:
        return copies[0].path in self._finds

    def has_verified(self, copies: Copies) -> bool:
        return any(find.verified for find in self._finds.get(copies[0].path) or [])

    async def explore(self, images: Sequence[Copies], deadline_ms: float) -> AsyncGenerator[None, None]:
        """Yield whenever explorers have reported."""
        clock = Clock(self._tick)
        try:
            for start in range(0, len(images), SQUAD):
                for key, copies in enumerate(out := images[start : start + SQUAD]):
                    clock.spawn(self._confirm(copies, clock, key))
                told = len(self._finds)
                while await clock.advance(deadline_ms / TICK_MS):
                    self._tick = clock.tick
                    if len(self._finds) > told:
                        told = len(self._finds)
                        yield
                if not all(map(self.has_seen, out)):
                    return
        finally:
            await clock.stop()

    def applied(self, result: SearchResult) -> SearchResult:
        hits = sorted(map(self._refined, result.hits), key=lambda hit: -hit.score)
        stats = replace(
            result.stats, virtual_ms=result.stats.virtual_ms + self._tick * TICK_MS, fixations=self._fixations
        )
        return replace(result, hits=hits, stats=stats, skipped=sorted(self._skipped))

    def trace(self, start_ms: float) -> list[Event]:
        return [event._replace(time_ms=event.time_ms + start_ms) for event in self._trace or []]

    async def _confirm(self, copies: Copies, clock: Clock, key: int) -> None:
        finds = None
        for hit in copies:
            if finds is None:
                try:
                    finds = await self._look_inside(hit, clock, key)
                except UnreadableImageError as error:
                    self._skipped.append(Skipped(hit.path, error.reason))
            self._finds[hit.path] = finds

    async def _look_inside(self, hit: Hit, clock: Clock, key: int) -> list[Find]:
        async with self._turns:
            photo = await asyncio.to_thread(open_picture, hit.path)
        if photo.size != hit.size:
            raise UnreadableImageError(str(hit.path), "it has changed since it was indexed")
        name = hit.path.relative_to(self._folder).as_posix()
        explorer = ExplorerAgent(self._mission, photo, name, hit.boxes or [Box(0, 0, *hit.size)])
        await explorer.live(clock, key, self._trace, self._turns)
        self._fixations += len(explorer.view.fixations)
        return explorer.view.finds

    def _refined(self, hit: Hit) -> Hit:
        if (finds := self._finds.get(hit.path)) is None:
            return hit
        verified = bool(finds) and finds[0].verified
        boxes = hit.boxes and (tuple(find.box for find in finds if find.accepted) or hit.boxes)
        score = max(finds[0].score, hit.score) if verified else hit.score
        return replace(hit, score=score, boxes=boxes, refined=True, verified=verified)
