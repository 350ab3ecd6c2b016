"""Closer looks: the tokens that agents emit last. Each costs real work, so there is a budget of them."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.protocols import Looks
from foveate.agents.search.query import Query
from foveate.agents.search.recorder import Recorder
from foveate.agents.search.search import Limits, Search
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS, Clock, tick_at
from foveate.core.trace import Event

LOOK_MS = 200
"""A closer look takes as long as a fixation, or as long as its explorer does if that is more."""
AT_ONCE = 12
"""How many agents look at once, each holding a decoded photo. It does not follow the cores, so nor does the trace."""


class LookResult(NamedTuple):
    likeness: float = 0
    region: Box | None = None
    verified: float = 0
    verified_hits: int = 0
    """How many hits that verified: one for each identical file."""
    own: bool = False
    """Whether the picture is one of the examples, which is always verified."""
    events: Sequence[Event] = ()
    """What the explorer did, at the times on the search's clock at which it did so."""


class Inspector(Protocol):
    """What opens an agent's picture. The agents themselves read no files."""

    async def look(self, agent: ImageAgent, row: int | None, now_ms: float) -> LookResult:
        """Encode that token's region afresh, if there is a `row`. At an agent's first look, an explorer goes in too."""

    def delivered(self, agent: ImageAgent) -> None:
        """The clock has reached the end of the look, so what it showed may now be reported."""


class LookScheduler:
    """Agents ask for a look when it falls due, and get it in that order while the budget lasts."""

    def __init__(self, inspector: Inspector, limits: Limits, clock: Clock, query: Query, recorder: Recorder) -> None:
        self._inspector, self._clock, self._query, self._recorder = inspector, clock, query, recorder
        self.budget, self._most = limits.looks, limits.most_looks
        self.delivered: list[Looks] = []
        """Each tick's looks so far."""
        self._search: Search | None = None
        self.spent = 0
        self.spared: set[int] = set()
        """Agents that are only to be boxed, which costs none of the budget."""
        self.cut_short = False
        """Whether the deadline came, or the policy wanted more looks than are allowed."""
        self._expected: set[int] = set()
        """Agents that have been invited, and have yet to be granted their look."""
        self._asking: deque[ImageAgent] = deque()
        """Those of them whose delay has run out."""
        self._looking: dict[int, asyncio.Future[LookResult]] = {}
        self._arrived: list[tuple[int, float, float]] = []
        self._unseen_rows: dict[int, list[int]] = {}

    def begin_round(self, search: Search) -> None:
        """The counts of earlier rounds carry over. The policy decides afresh whom to spare."""
        if earlier := self._search:
            search.looked, search.last_verified = earlier.looked, earlier.last_verified
            search.verified_hits = earlier.verified_hits
        self._search, self.spared = search, set()

    def invite(self, agent: ImageAgent) -> None:
        """The agent will ask for a look at its next best region."""
        if agent.number not in self._expected and agent.number not in self._looking:
            self._expected.add(agent.number)
            agent.ask_to_look(self._clock, self._asking.append)

    def expects(self, agent: ImageAgent) -> bool:
        return agent.number in self._expected

    def dismiss(self, agent: ImageAgent) -> None:
        self._expected.discard(agent.number)

    async def run(self, ask_budget: Callable[[], Awaitable[int]], last_tick: float) -> AsyncGenerator[Looks, None]:
        """Yield each tick's looks, until the budget is spent, nobody is left to look, or the deadline comes."""
        try:
            while True:
                if self.spent >= self.budget and not self._looking:
                    wanted = await ask_budget()
                    self.budget = max(self.budget, min(wanted, self._most))
                    self.cut_short = self.spent >= self.budget and wanted > self.budget
                self._grant()
                waiting = self._expected if self.spent < self.budget else self._expected & self.spared
                if not (self._looking or waiting):
                    return
                if not await self._clock.advance(last_tick):
                    self.cut_short = True
                    return
                if self._arrived:
                    arrived, self._arrived = self._arrived, []
                    self.delivered.append(Looks(*map(np.array, zip(*arrived, strict=True))))
                    yield self.delivered[-1]
        finally:
            for work in self._looking.values():
                work.cancel()
            await asyncio.gather(*self._looking.values(), return_exceptions=True)

    def _grant(self) -> None:
        assert self._search
        for agent in list(self._asking):
            free = agent.number in self.spared
            if agent.number not in self._expected:
                self._asking.remove(agent)
            elif len(self._looking) < AT_ONCE and (free or self.spent < self.budget):
                self._asking.remove(agent)
                self._expected.remove(agent.number)
                self.spent += not free
                afresh = self._search.can_look_closer and self._search.close_ups[agent.number] and not free
                row = self._next_row(agent) if afresh else None
                # The work starts now, beside the clock, so that looks which overlap in time share the cores.
                now_ms = self._clock.now_ms
                self._looking[agent.number] = asyncio.ensure_future(self._inspector.look(agent, row, now_ms))
                self._clock.spawn(self._deliver(agent, row, now_ms, max(self.spent, 1)))

    async def _deliver(self, agent: ImageAgent, row: int | None, start_ms: float, granted: int) -> None:
        assert self._search
        await self._clock.until(tick_at(start_ms + LOOK_MS), agent.number)
        result = await self._looking[agent.number]
        # The agent parks before each act, even within one tick, so that real time cannot reorder the trace.
        for event in result.events:
            await self._clock.until(tick_at(event.time_ms), agent.number)
            self._recorder.add(event)
        await self._clock.until(tick_at(self._clock.now_ms + TICK_MS), agent.number)
        del self._looking[agent.number]
        self._recorder.act("look", agent, row, result.likeness, result.region)
        self._arrived.append((agent.number, result.likeness, result.verified))
        self._search.looked[agent.number] += 1
        self._search.verified_hits += result.verified_hits
        if result.verified_hits and not result.own:
            self._search.last_verified = max(self._search.last_verified, granted)
        self._inspector.delivered(agent)

    def _next_row(self, agent: ImageAgent) -> int | None:
        """The row of the agent's best FOA that it has not yet looked at closely."""
        if agent.number not in self._unseen_rows:
            foas = agent.emitted.foas
            best_first = np.argsort(-self._query.target_cosines(foas), kind="stable")
            self._unseen_rows[agent.number] = foas.rows[best_first].tolist()
        rows = self._unseen_rows[agent.number]
        return rows.pop(0) if rows else None
