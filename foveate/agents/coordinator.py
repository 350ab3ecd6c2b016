"""The coordinator agent: it runs the clock, wakes whom its policy names, and delivers each tick's tokens."""

import asyncio
import copy
import math
import os
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import numpy as np

from foveate.agents.guard import ask, emission_times, name_of
from foveate.agents.image_agent import ImageAgent
from foveate.agents.protocols import Cast
from foveate.agents.query import Query
from foveate.agents.search import Ledger, Search, Wish
from foveate.agents.tokens import Tokens, TokenTable, emitted_columns
from foveate.core.arrays import Array
from foveate.core.clock import TICK_MS, Clock
from foveate.core.errors import PolicyError
from foveate.core.trace import Event
from foveate.store.groups import Population


@dataclass(frozen=True)
class Stats:
    agents_woken: int = 0
    tokens_emitted: int = 0
    tokens_delayed: int = 0
    tokens_compared: int = 0
    virtual_ms: float = 0
    fixations: int = 0


class CoordinatorAgent:
    def __init__(self, query: Query, population: Population, cast: Cast, wish: Wish, trace: list[Event] | None) -> None:
        self.clock = Clock()
        self._ledger = Ledger()
        self.search = Search(query, population, cast.model, wish, self.clock, self._ledger)
        self._population, self._wish, self._trace = population, wish, trace
        self._policy, self._emission = copy.copy(cast.coordinator), cast.emission
        self._table = TokenTable()
        self._outbox: list[int] = []
        self._open: set[int] = set()
        self._delayed: dict[int, int] = {}
        self._spoke = np.zeros(len(population), bool)
        self.emitted = 0

    async def run(self) -> AsyncGenerator[None, None]:
        """Yield after each tick in which tokens were heard."""
        deadline = math.inf if self._wish.deadline_ms is None else self._wish.deadline_ms / TICK_MS
        try:
            if self.search.size and len(self.search.query):
                if self._trace is not None:
                    fired = zip(
                        self.search.query.column("rows").tolist(), self.search.query.fire_ms.tolist(), strict=True
                    )
                    self._trace += [Event(0, "query", "", row, round(time, 4)) for row, time in fired]
                await ask(self._policy, "start", self.search)
                await self._carry_out([])
            while self._open and await self.clock.advance(deadline):
                if self._outbox:
                    await self._deliver()
                    yield
            self.search.truncated |= bool(self._open)
        finally:
            await self.clock.stop()

    def leaders(self, count: int | None) -> list[int]:
        """The best of the agents that have emitted something."""
        numbers = np.flatnonzero(self._spoke)
        scores = self.search.scores[numbers]
        if not np.isfinite(scores).all():
            raise PolicyError(f"{name_of(self._policy)} gave a score that is NaN or infinite")
        best: list[int] = numbers[np.argsort(-scores, kind="stable")[:count]].tolist()
        return best

    def ranking(self, count: int | None) -> list[tuple[ImageAgent, float]]:
        return [(self._ledger.agents[number], float(self.search.scores[number])) for number in self.leaders(count)]

    def evidence(self, agents: list[ImageAgent]) -> list[Array]:
        """For each agent, each row of its scanpath's cosine with the query's target. Zero if it was not emitted."""
        if not agents:
            return []
        tokens = self._table.take([row for agent in agents for row in agent.emitted])
        likeness = self.search.cosines(tokens)[:, self.search.query.column("rows").argmin()]
        rows, start, found = tokens.column("rows"), 0, []
        for agent in agents:
            found.append(np.zeros(len(agent.path)))
            found[-1][rows[start : start + agent.sent]] = likeness[start : start + agent.sent]
            start += agent.sent
        return found

    def stats(self) -> Stats:
        woken, delayed = len(self._ledger.agents), sum(self._delayed.values())
        return Stats(woken, self.emitted, delayed, self._ledger.compared, self.clock.now_ms)

    async def _deliver(self) -> None:
        volley = self._table.take(self._outbox)
        self._outbox.clear()
        speakers = volley.agents
        self.emitted += len(speakers)
        self._spoke[speakers] = True
        np.subtract.at(self.search.remaining, speakers, 1)
        np.add.at(self.search.heard, speakers[~volley.is_gist], 1)
        if self._trace is not None:
            self._trace += self._emissions(volley)
        await ask(self._policy, "hear", self.search, volley)
        await self._carry_out(speakers[self.search.remaining[speakers] == 0].tolist())

    async def _carry_out(self, finished: list[int]) -> None:
        """Act on the policy's orders. Agents with nothing more to say are decided as they stand."""
        if finished:
            self.search.decide(finished)
        acts, self._ledger.acts = self._ledger.acts, []
        if woken := [agent for act, agent, _ in acts if act == "wake"]:
            await asyncio.to_thread(self._load, woken)
        for act, agent, ms in acts:
            left = len(agent.ticks) - agent.sent
            if act == "wake":
                if left and not agent.decided:
                    self.search.remaining[agent.number] = left
                    self._open.add(agent.number)
                    self.clock.spawn(agent.live(self.clock, self._outbox))
                self._note("wake", agent)
            elif act == "decide":
                self._open.discard(agent.number)
                self._note("decide", agent, None, float(self.search.scores[agent.number]))
            elif left:
                self._delayed.setdefault(agent.number, left)
                self._note("delay", agent, int(self._table.columns["rows"][agent.emitted.stop]), ms)

    def _load(self, agents: list[ImageAgent]) -> None:
        numbers = np.array([agent.number for agent in agents])
        digests = [self._population.digests[agent.number] for agent in agents]
        paths, lengths = self._population.load(numbers)
        seeds = [self._wish.seed << 64 | int.from_bytes(digest[:8]) for digest in digests]
        columns = emitted_columns(numbers, paths, emission_times(self._emission, paths, seeds), lengths=lengths)
        first = self._table.append(columns)
        ticks = np.ceil(columns["fire_ms"].clip(max=1e15) / TICK_MS).astype(int).tolist()
        owners, starts, counts = np.unique(columns["agents"], return_index=True, return_counts=True)
        spans = dict(zip(owners.tolist(), zip(starts.tolist(), counts.tolist(), strict=True), strict=True))
        names = {} if self._trace is None else self._population.catalogue.paths(digests)
        for agent, path, digest in zip(agents, paths, digests, strict=True):
            start, count = spans.get(agent.number, (0, 0))
            agent.path, agent.first, agent.ticks = path, first + start, ticks[start : start + count]
            agent.name = os.fsdecode(names[digest][0]) if digest in names else ""

    def _note(self, kind: str, agent: ImageAgent, token: int | None = None, value: float | None = None) -> None:
        if self._trace is not None:
            rounded = None if value is None else round(value, 4)
            self._trace.append(Event(self.clock.now_ms, kind, agent.name, token, rounded))  # type: ignore[arg-type]

    def _emissions(self, volley: Tokens) -> list[Event]:
        agents = [self._ledger.agents[number] for number in volley.agents.tolist()]
        cosines = self.search.cosines(volley)
        best, matches = cosines.max(axis=1).tolist(), self.search.query.column("rows")[cosines.argmax(axis=1)].tolist()
        return [
            Event(self.clock.now_ms, "emit", agent.name, row, round(cosine, 4), agent.path.box(row), match)
            for agent, row, cosine, match in zip(agents, volley.column("rows").tolist(), best, matches, strict=True)
        ]
