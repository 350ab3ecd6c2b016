"""The coordinator agent: it takes a search through its rounds and its closer looks, and keeps the ranking."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveate.agents.search.emission import Emission
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.looks import Inspector, LookScheduler
from foveate.agents.search.policies.look_policy import LookPolicy
from foveate.agents.search.protocols import Coordinator, LookBudgeter, LookPlanner, Looks, LookScorer, QueryListener
from foveate.agents.search.query import Query
from foveate.agents.search.roster import Roster
from foveate.agents.search.round import RoundRun
from foveate.agents.search.search import Limits, Round
from foveate.agents.search.tokens import Tokens, split_as
from foveate.core.arrays import Array
from foveate.core.blame import ask, name_of
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS
from foveate.core.contracts import meets
from foveate.core.errors import PolicyError
from foveate.core.results import Stats
from foveate.store.ann.snapshot import Searchable


class Standing(NamedTuple):
    """One agent's place in the ranking, from nothing but what it has emitted."""

    agent: ImageAgent
    score: float
    foas_heard: int
    boxes: tuple[Box, ...]


class CoordinatorAgent:
    """One serves a whole search, on one clock and into one trace.

    A search is usually one `run_round`, and then `look_closer`. If it turns out to need more agents, it goes on with a
    further round, under a fresh copy of the policy. When that wakes an agent again, it is told at once what the agent
    has already emitted. So any policy can be resumed, and no token or look is paid for twice.
    """

    def __init__(
        self, query: Query, snapshot: Searchable, policy: Coordinator, emission: Emission, limits: Limits, traced: bool
    ) -> None:
        self._roster, self._query, self._policy = Roster(query, snapshot, emission, limits, traced), query, policy
        self.clock, self.recorder = self._roster.clock, self._roster.recorder
        self.out_of_time = False
        """Whether the deadline came while there was still something to hear."""
        self.look_scheduler: LookScheduler | None = None
        """None until the looks begin."""
        self._compared = self._looks_in_turn = 0
        if not meets(policy, QueryListener):
            self.recorder.arrivals(query.tokens)

    @property
    def decision(self) -> tuple[ImageAgent | None, int] | None:
        return self._roster.decision

    @property
    def truncated(self) -> bool:
        """Whether a budget or the deadline ended the search before its ranking was certain."""
        looks_cut_short = self.look_scheduler is not None and self.look_scheduler.cut_short
        return self._round.search.truncated or self.out_of_time or looks_cut_short

    async def run_round(self, wanted: Round) -> AsyncGenerator[None, None]:
        """Under a fresh copy of the policy. Yield whenever it has heard something."""
        self._round = state = RoundRun(self._roster, self._policy, wanted)
        state.search.compared = self._compared
        async with aclosing(state.run()) as ticks:
            async for _ in ticks:
                yield
        self.out_of_time |= state.under_way
        self._compared = state.search.compared

    async def scores_of(self, numbers: Array) -> list[float | None]:
        """Hear these particular agents, and leave the ranking as it is. None is for one that the deadline cut off."""
        ranked, only = self._round, np.isin(np.arange(len(self._roster.snapshot)), numbers)
        async with aclosing(self.run_round(Round(len(numbers), only=only))) as ticks:
            async for _ in ticks:
                pass
        aside, scores = self._round, np.where(numbers >= 0, self._round.checked_scores(numbers), 0)
        self._round, ranked.search.compared = ranked, self._compared
        return [None if number in aside.speaking else score for number, score in zip(numbers, scores, strict=True)]

    async def include(self, numbers: Array, least: float) -> None:
        """Put these agents in the ranking, with at least this score. Any that the policy left asleep are heard now."""
        state, asleep = self._round, numbers[~self._round.spoke[numbers]]
        for number, score in zip(asleep.tolist(), await self.scores_of(asleep) if len(asleep) else [], strict=True):
            if score is not None and number in self._roster.agents:
                state.woken.add(number)
                state.spoke[number], state.search.scores[number] = True, score
                state.search.heard[number] = len(self._roster.agents[number].emitted.foas)
        state.search.scores[numbers] = state.search.scores[numbers].clip(least)
        self._round.record_scores("example")

    async def look_closer(self, inspector: Inspector, agents: Sequence[ImageAgent]) -> AsyncGenerator[None, None]:
        """These agents, best first, go on to closer looks unless they have had one. Yield as looks arrive."""
        search, policy, plain = self._round.search, self._round.policy, LookPolicy(trust=0)
        planner, scorer, budgeter = (
            policy if meets(policy, protocol) else plain for protocol in (LookPlanner, LookScorer, LookBudgeter)
        )
        scheduler = self.look_scheduler or LookScheduler(
            inspector, self._roster.limits, self.clock, self._query, self.recorder
        )
        self.look_scheduler, numbers = scheduler, np.array([agent.number for agent in agents])
        self._round.look_scheduler, self._round.lookers = scheduler, set(numbers.tolist())
        scheduler.begin_round(search)
        try:
            for agent in agents:
                if not search.looked[agent.number]:
                    scheduler.invite(agent)
            await ask(planner, "plan_looks", search, numbers)
            for earlier in scheduler.delivered:
                if (still := np.isin(earlier.agents, numbers)).any():
                    await ask(scorer, "hear_looks", search, Looks(*(column[still] for column in earlier)))
            self._round.record_scores()
            async with aclosing(scheduler.run(lambda: self._budget(budgeter), self._roster.last_tick)) as ticks:
                async for looks in ticks:
                    await ask(scorer, "hear_looks", search, looks)
                    self._round.checked_scores(numbers)
                    self._round.record_scores()
                    yield
        finally:
            await self.clock.stop()

    async def look_in_turn(
        self, inspector: Inspector, agents: Sequence[ImageAgent], budget: int, scoring: bool
    ) -> AsyncGenerator[None, None]:
        """Looks that no policy steers: each agent is delayed by those before it. Yield as looks arrive.

        If `scoring`, a look's likeness becomes its agent's score. Those who ask once the budget is spent get no look.
        """
        search = self._round.search
        scheduler = LookScheduler(
            inspector, replace(self._roster.limits, looks=budget), self.clock, self._query, self.recorder
        )
        scheduler.begin_round(search)
        for place, agent in enumerate(agents):
            scheduler.invite(agent)
            agent.delay(place * TICK_MS)

        async def fixed_budget() -> int:
            return budget

        try:
            async with aclosing(scheduler.run(fixed_budget, self._roster.last_tick)) as ticks:
                async for looks in ticks:
                    if scoring:
                        search.scores[looks.agents] = looks.likeness
                    self._round.record_scores()
                    # They may still ask for the looks that the policy steers.
                    search.looked[looks.agents] = 0
                    yield
        finally:
            await self.clock.stop()
        self._looks_in_turn += scheduler.spent
        self.out_of_time |= scheduler.cut_short

    def leaders(self, count: int | None) -> list[ImageAgent]:
        """The best of the agents that have emitted something."""
        numbers = np.flatnonzero(self._round.spoke)
        scores = self._round.checked_scores(numbers)
        return [self._roster.agents[number] for number in numbers[np.argsort(-scores, kind="stable")[:count]].tolist()]

    def score(self, agent: ImageAgent) -> float:
        return self._round.score(agent)

    def standings(self, agents: Sequence[ImageAgent]) -> list[Standing]:
        search, emitted = self._round.search, [agent.emitted for agent in agents]
        placing = None
        if self._query.boxed and agents:
            placing = split_as(emitted, self._query.placing(Tokens.joined(emitted)))
        standings = []
        for place, agent in enumerate(agents):
            boxes = search.box_rule.boxes(agent.path, emitted[place].rows, placing[place]) if placing else ()
            heard = int(search.heard[agent.number]) if agent.after is None else agent.after
            standings.append(Standing(agent, self.score(agent), heard, boxes))
        return standings

    def stats(self) -> Stats:
        roster, compared = self._roster, self._round.search.compared
        delayed = sum(roster.delayed.values()) + len(roster.delayed_query)
        looks = self._looks_in_turn + (self.look_scheduler.spent if self.look_scheduler else 0)
        return Stats(len(roster.ever_woken), roster.emitted, delayed, compared, self.clock.now_ms, looks=looks)

    async def _budget(self, policy: object) -> int:
        budget = await ask(policy, "look_budget", self._round.search)
        if not isinstance(budget, int | np.integer):
            raise PolicyError(f"{name_of(policy)}.look_budget must return a whole number, not {budget!r}")
        return int(budget)
