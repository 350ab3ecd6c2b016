"""Sending explorers into a search's first hits."""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from foveate.agents.explore.explorer import ExplorerAgent, ExplorerSetup
from foveate.agents.explore.finds import Find
from foveate.collection.searching.listing import Copies, Listing
from foveate.collection.searching.options import SearchOptions
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS, Clock
from foveate.core.model import Model, offers
from foveate.core.results import Hit, SearchResult, Skipped
from foveate.core.trace import Event
from foveate.imaging.unreadable import UnreadableImageError
from foveate.plugins.registry import Spec, explorer_and_recogniser, needs_of

_Place = tuple[Path, float | None]
USUAL_DEPTH = 24
MOST_DEPTH = 1000
"""Refining goes on by itself to this depth at most."""
# So many explorers are out at once, each holding a decoded photo. It is fixed so that the trace is too.
EXPLORERS_AT_ONCE = 12


def usual_depth(model: Model, explorer: Spec, recogniser: Spec = None) -> int:
    """How many hits to refine for a person who is waiting: about two seconds' worth on two cores."""
    plugins = explorer_and_recogniser(explorer, recogniser, "instances")
    return USUAL_DEPTH if all(set(needs_of(plugin)) <= offers(model) for plugin in plugins) else 0


class Refinement:
    """Explores the first `refine` hits, on a clock that starts when the coordinator's stops.

    While it verifies hits and the list has room for more, it goes on: by `refine` past the last, and further the
    deeper that one lay.
    """

    def __init__(self, folder: Path, options: SearchOptions, listing: Listing, workers: int) -> None:
        self._folder, self._options, self._listing = folder, options, listing
        self._turns = asyncio.Semaphore(workers)
        self._trace: list[Event] | None = [] if options["trace"] else None
        self._finds: dict[_Place, list[Find] | None] = {}
        """None for a file that could not be opened."""
        self._skipped: list[Skipped] = []
        self._fixations = self._tick = 0
        self._depth = options["refine"]
        self._wanted: int | None = 2 * self._depth
        self._cut_short = False
        self._listed: set[_Place] = set()
        self.begun = False

    def depth_to_hear(self) -> int | None:
        """How many hits the next `run` must be given, whatever their scores. None when it is done."""
        return self._wanted

    async def run(self, setup: ExplorerSetup, images: Sequence[Copies], start_ms: float) -> AsyncGenerator[None, None]:
        """Yield at first, and whenever explorers have reported."""
        refine, top, deadline_ms = self._options["refine"], self._options["top"], self._options["deadline_ms"]
        self._listed = {_place(hit) for copies in images[:top] for hit in copies}
        left_ms = math.inf if deadline_ms is None else deadline_ms - start_ms
        most, more_exist, self._wanted = max(MOST_DEPTH, refine), len(images) >= (self._wanted or math.inf), None
        while unseen := [copies for copies in images[: min(self._depth, most)] if _place(copies[0]) not in self._finds]:
            if not self.begun:
                self.begun = True
                yield
            async with aclosing(self._explore(setup, unseen, left_ms)) as reports:
                async for _ in reports:
                    yield
            if any(_place(copies[0]) not in self._finds for copies in unseen):
                self._cut_short = True
                return
            verified = [rank for rank, copies in enumerate(images, 1) if self._refined(copies[0]).verified]
            # The query's own file is always verified, and says nothing of what lies deeper.
            last = max((rank for rank in verified if not self._listing.is_own(images[rank - 1][0])), default=0)
            if last and sum(len(images[rank - 1]) for rank in verified) < (top or math.inf):
                self._depth = last + refine + 2 * min(last, refine)
        if len(images) >= most:
            self._cut_short = self._depth > most
        elif self._depth > len(images) and more_exist:
            self._wanted = 2 * self._depth

    def applied(self, result: SearchResult) -> SearchResult:
        if not self.begun:
            return result
        hits = sorted(map(self._refined, result.hits), key=lambda hit: -hit.score)
        virtual_ms = result.stats.virtual_ms + self._tick * TICK_MS
        stats = replace(result.stats, virtual_ms=virtual_ms, fixations=self._fixations)
        truncated = result.truncated or self._cut_short
        return replace(result, hits=hits, stats=stats, truncated=truncated, skipped=sorted(self._skipped))

    def trace(self, start_ms: float) -> list[Event]:
        return [event._replace(time_ms=event.time_ms + start_ms) for event in self._trace or []]

    async def _explore(
        self, setup: ExplorerSetup, images: Sequence[Copies], until_ms: float
    ) -> AsyncGenerator[None, None]:
        clock = Clock(self._tick)
        try:
            for start in range(0, len(images), EXPLORERS_AT_ONCE):
                for key, copies in enumerate(out := images[start : start + EXPLORERS_AT_ONCE]):
                    clock.spawn(self._confirm(setup, copies, clock, key))
                told = len(self._finds)
                while await clock.advance(until_ms / TICK_MS):
                    self._tick = clock.tick
                    if len(self._finds) > told:
                        told = len(self._finds)
                        yield
                if any(_place(copies[0]) not in self._finds for copies in out):
                    return
        finally:
            await clock.stop()

    async def _confirm(self, setup: ExplorerSetup, copies: Copies, clock: Clock, key: int) -> None:
        """One explorer serves them all."""
        finds = None
        for hit in copies:
            if finds is None:
                try:
                    finds = await self._look_inside(setup, hit, clock, key)
                except UnreadableImageError as error:
                    self._skipped.append(Skipped(hit.path, error.reason))
            self._finds[_place(hit)] = finds

    async def _look_inside(self, setup: ExplorerSetup, hit: Hit, clock: Clock, key: int) -> list[Find]:
        async with self._turns:
            photo = await asyncio.to_thread(self._listing.picture, hit)
        if photo.size != hit.size:
            raise UnreadableImageError(str(hit.path), "it has changed since it was indexed")
        name = hit.path.relative_to(self._folder).as_posix() + ("" if hit.time is None else f"#t={hit.time:g}")
        explorer = ExplorerAgent(setup, photo, name, hit.boxes or [Box(0, 0, *hit.size)], _place(hit) in self._listed)
        await explorer.live(clock, key, self._trace, self._turns)
        self._fixations += len(explorer.fixations)
        return explorer.finds

    def _refined(self, hit: Hit) -> Hit:
        if (finds := self._finds.get(_place(hit))) is None:
            return hit
        verified = bool(finds) and finds[0].verified
        boxes = hit.boxes and (tuple(find.box for find in finds if find.accepted) or hit.boxes)
        score = max(finds[0].score, hit.score) if verified else hit.score
        return replace(hit, score=score, boxes=boxes, refined=True, verified=verified)


def _place(hit: Hit) -> _Place:
    return hit.path, hit.time
