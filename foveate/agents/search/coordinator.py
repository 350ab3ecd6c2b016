"""The coordinator agent: it runs the clock, wakes and delays whom its policy names, and delivers their tokens."""

import copy
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from foveate.agents.search.emission import Emission
from foveate.agents.search.image_agent import ImageAgent, load_agents
from foveate.agents.search.looks import Inspector, LookScheduler
from foveate.agents.search.policies.look_policy import LookPolicy
from foveate.agents.search.protocols import (
    Coordinator,
    LookBudgeter,
    LookPlanner,
    Looks,
    LookScorer,
    QueryListener,
    TimerListener,
)
from foveate.agents.search.query import Query
from foveate.agents.search.query_agent import QueryAgent
from foveate.agents.search.recorder import Recorder
from foveate.agents.search.search import Limits, Round, Search
from foveate.agents.search.timers import Timers
from foveate.agents.search.tokens import Tokens, TokenTable
from foveate.core.arrays import Array
from foveate.core.blame import ask, name_of
from foveate.core.boxes import Box
from foveate.core.clock import TICK_MS, Clock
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


@dataclass
class _RoundState:
    search: Search
    policy: Coordinator
    query: QueryAgent
    timers: Timers
    spoke: Array
    """For each agent, whether the policy has heard a token of it."""
    woken: set[int] = field(default_factory=set)
    speaking: set[int] = field(default_factory=set)
    """The woken agents that are not yet decided."""
    recalled: list[Tokens] = field(default_factory=list)
    """Tokens from earlier rounds, of agents that have just been woken again."""
    lookers: set[int] = field(default_factory=set)
    """The agents that may take closer looks. It is empty until the looks begin."""
    stopped: tuple[ImageAgent | None, int] | None = None
    """If the policy has stopped the search: whom it chose, and when."""

    @property
    def under_way(self) -> bool:
        return not self.stopped and bool(self.speaking or self.timers or self.query.speaking)


class CoordinatorAgent:
    """One serves a whole search, on one clock and into one trace.

    A search is usually one `run_round`, and then `look_closer`. If it turns out to need more agents, it goes on with a
    further round, under a fresh copy of the policy. When that wakes an agent again, it is told at once what the agent
    has already emitted. So any policy can be resumed, and no token or look is paid for twice.
    """

    def __init__(
        self, query: Query, snapshot: Searchable, policy: Coordinator, emission: Emission, limits: Limits, traced: bool
    ) -> None:
        self.clock = Clock()
        self.recorder = Recorder(self.clock, snapshot, query, traced)
        self.out_of_time = False
        """Whether the deadline came while agents still had tokens to emit."""
        self.look_scheduler: LookScheduler | None = None
        """None until the looks begin."""
        self._query, self._snapshot, self._limits = query, snapshot, limits
        self._policy, self._emission = policy, emission
        self._last_tick = math.inf if limits.deadline_ms is None else limits.deadline_ms / TICK_MS
        self._table = TokenTable()
        self._loaded: dict[int, ImageAgent] = {}
        self._inbox: list[Tokens] = []
        self._ever_woken: set[int] = set()
        self._exhausted: set[int] = set()
        """Agents whose last token, and whose decision, the trace has already."""
        self._delayed: dict[int, int] = {}
        self._delayed_query: set[int] = set()
        self._emitted = self._compared = self._looks_in_turn = 0
        if not meets(policy, QueryListener):
            self.recorder.arrivals(query.tokens)

    @property
    def decision(self) -> tuple[ImageAgent | None, int] | None:
        """If the policy stopped the search: whom it chose, and when."""
        return self._round.stopped

    @property
    def truncated(self) -> bool:
        """Whether a budget or the deadline ended the search before its ranking was certain."""
        looks_cut_short = self.look_scheduler is not None and self.look_scheduler.cut_short
        return self._round.search.truncated or self.out_of_time or looks_cut_short

    async def run_round(self, wanted: Round) -> AsyncGenerator[None, None]:
        """Start the policy, and go on until it stops or has nothing left to hear. Yield whenever it has heard."""
        query = QueryAgent(self._query.tokens, self.clock, meets(self._policy, QueryListener))
        search = Search(self, self._query, self._snapshot, self._limits, wanted, self.clock, query, self.recorder.on)
        timers, spoke = Timers(self.clock, name_of(self._policy)), np.zeros(search.size, bool)
        self._round = state = _RoundState(search, copy.copy(self._policy), query, timers, spoke)
        search.compared = self._compared
        try:
            if not (search.size and len(search.query)):
                return
            await ask(state.policy, "start", search)
            while state.under_way and (state.recalled or await self.clock.advance(self._last_tick)):
                if state.recalled:
                    await self._deliver(_taken_from(state.recalled))
                elif await self._hear_tick():
                    yield
        finally:
            await self.clock.stop()
        self.out_of_time |= state.under_way
        for number in sorted(state.speaking) if state.stopped else ():
            self.decide(number)
        self._compared = search.compared

    async def scores_of(self, numbers: Array) -> list[float | None]:
        """Hear these particular agents, and leave the ranking as it is. None is for one that the deadline cut off."""
        ranked, only = self._round, np.isin(np.arange(len(self._snapshot)), numbers)
        async with aclosing(self.run_round(Round(len(numbers), only=only))) as ticks:
            async for _ in ticks:
                pass
        aside, scores = self._round, np.where(numbers >= 0, self._checked_scores(numbers), 0)
        self._round, ranked.search.compared = ranked, self._compared
        return [None if number in aside.speaking else score for number, score in zip(numbers, scores, strict=True)]

    async def include(self, numbers: Array, least: float) -> None:
        """Put these agents in the ranking, with at least this score. Any that the policy left asleep are heard now."""
        state, asleep = self._round, numbers[~self._round.spoke[numbers]]
        for number, score in zip(asleep.tolist(), await self.scores_of(asleep) if len(asleep) else [], strict=True):
            if score is not None and number in self._loaded:
                state.woken.add(number)
                state.spoke[number], state.search.scores[number] = True, score
                state.search.heard[number] = len(self._loaded[number].emitted.foas)
        state.search.scores[numbers] = state.search.scores[numbers].clip(least)
        self._record_scores("example")

    async def look_closer(self, inspector: Inspector, agents: Sequence[ImageAgent]) -> AsyncGenerator[None, None]:
        """These agents, best first, go on to closer looks unless they have had one. Yield as looks arrive."""
        search, policy, plain = self._round.search, self._round.policy, LookPolicy(trust=0)
        planner, scorer, budgeter = (
            policy if meets(policy, protocol) else plain for protocol in (LookPlanner, LookScorer, LookBudgeter)
        )
        scheduler = self.look_scheduler or LookScheduler(
            inspector, self._limits, self.clock, self._query, self.recorder
        )
        self.look_scheduler, numbers = scheduler, np.array([agent.number for agent in agents])
        self._round.lookers = set(numbers.tolist())
        scheduler.begin_round(search)
        try:
            for agent in agents:
                if not search.looked[agent.number]:
                    scheduler.invite(agent)
            await ask(planner, "plan_looks", search, numbers)
            for earlier in scheduler.delivered:
                if (still := np.isin(earlier.agents, numbers)).any():
                    await ask(scorer, "hear_looks", search, Looks(*(column[still] for column in earlier)))
            async with aclosing(scheduler.run(lambda: self._budget(budgeter), self._last_tick)) as ticks:
                async for looks in ticks:
                    await ask(scorer, "hear_looks", search, looks)
                    self._checked_scores(numbers)
                    self._record_scores()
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
            inspector, replace(self._limits, looks=budget), self.clock, self._query, self.recorder
        )
        scheduler.begin_round(search)
        for place, agent in enumerate(agents):
            scheduler.invite(agent)
            agent.delay(place * TICK_MS)

        async def fixed_budget() -> int:
            return budget

        try:
            async with aclosing(scheduler.run(fixed_budget, self._last_tick)) as ticks:
                async for looks in ticks:
                    if scoring:
                        search.scores[looks.agents] = looks.likeness
                    self._record_scores()
                    # They may still ask for the looks that the policy steers.
                    search.looked[looks.agents] = 0
                    yield
        finally:
            await self.clock.stop()
        self._looks_in_turn += scheduler.spent
        self.out_of_time |= scheduler.cut_short

    def wake(self, numbers: Sequence[int]) -> None:
        state = self._round
        if numbers:
            self._refuse_during_looks("wake")
        for agent in self._load([number for number in dict.fromkeys(numbers) if number not in state.woken]):
            state.woken.add(agent.number)
            state.timers.renew(len(state.woken))
            state.search.remaining[agent.number] = len(agent.tokens)
            if agent.number not in self._ever_woken:
                self._ever_woken.add(agent.number)
                self.recorder.act("wake", agent)
            elif len(agent.emitted):
                state.recalled.append(agent.emitted)
            if len(agent.tokens):
                state.speaking.add(agent.number)
                agent.wake(self.clock, self._inbox.append)

    def delay(self, number: int, ms: float) -> None:
        agent = self._woken_agent(number, "delay")
        if ms and self.look_scheduler and self.look_scheduler.expects(agent):
            agent.delay(ms)
            self._delayed.setdefault(number, 1)
            self.recorder.act("delay", agent, None, ms)
        elif ms and not agent.silenced and len(unsent := agent.unsent):
            agent.delay(ms)
            self._delayed.setdefault(number, len(unsent))
            self.recorder.act("delay", agent, int(unsent.rows[0]), ms)

    def hasten(self, number: int, ms: float) -> None:
        agent = self._woken_agent(number, "hasten")
        to_look = self.look_scheduler is not None and self.look_scheduler.expects(agent)
        if ms and (to_look or (not agent.silenced and len(agent.unsent))):
            agent.hasten(ms, self.clock)
            self.recorder.act("hasten", agent, None if to_look else int(agent.unsent.rows[0]), ms)

    def delay_query(self, place: int, ms: float) -> None:
        self._refuse_during_looks("delay_query")
        if not self._round.query.in_time:
            raise PolicyError(f"{name_of(self._policy)} delays the query, so it needs hear_query(search, tokens)")
        if ms:
            self._round.timers.count_postponement("delays the query")
            self._round.query.delay(place, ms)
            self._delayed_query.add(place)
            self.recorder.act("delay", None, int(self._query.tokens.rows[place]), ms)

    def set_timer(self, ms: float, name: str) -> None:
        self._refuse_during_looks("set_timer")
        if not meets(self._policy, TimerListener):
            raise PolicyError(f"{name_of(self._policy)} sets a timer, so it needs hear_timer(search, name)")
        self._round.timers.set(ms, name)

    def stop(self, number: int | None) -> None:
        self._refuse_during_looks("stop")
        agent = None if number is None else self._woken_agent(number, "stop")
        if not self._round.stopped:
            self._round.stopped = agent, self.clock.now_ms
            self.recorder.act("stop", agent, None, self.score(agent) if agent else None)

    def record(self, name: str, value: float, number: int | None) -> None:
        agent = None if number is None else self._woken_agent(number, "record")
        self.recorder.act("variable", agent, None, value, name=name)

    def decide(self, number: int, similar: bool | None = None, after: int | None = None) -> None:
        agent, state = self._woken_agent(number, "decide"), self._round
        if self.look_scheduler and state.lookers:
            self.look_scheduler.dismiss(agent)
        elif not agent.silenced:
            agent.silenced, agent.similar, agent.after = True, similar, after
            state.search.remaining[number] = 0
            state.speaking.discard(number)
            if self.recorder.on and number not in self._exhausted:
                self.recorder.act("decide", agent, None, self.score(agent))
                if not len(agent.unsent):
                    self._exhausted.add(number)

    def spare(self, number: int) -> None:
        self._scheduler_for(number, "spare").spared.add(number)

    def look_again(self, number: int) -> None:
        looks = self._scheduler_for(number, "look_again")
        looks.spared.discard(number)
        looks.invite(self._loaded[number])

    def expand(self, numbers: Sequence[int], count: int) -> None:
        """Query expansion: pull the query towards the closest FOA of each of the best `count` of these agents."""
        agents = [agent for agent in self._load(numbers) if len(agent.tokens.foas)]
        if not agents:
            return
        foas = [agent.tokens.foas for agent in agents]
        cosines = _split_as(foas, self._query.target_cosines(Tokens.joined(foas), marked=False))
        closest = []
        for place in sorted(range(len(agents)), key=lambda place: -cosines[place].max())[:count]:
            agent, foa = agents[place], foas[place][cosines[place].argmax()]
            closest.append(foa)
            row = int(foa.rows[0])
            self.recorder.act("expand", agent, row, float(cosines[place].max()), agent.path.box(row))
        self._query.pull_towards(Tokens.joined(closest))

    def leaders(self, count: int | None) -> list[ImageAgent]:
        """The best of the agents that have emitted something."""
        numbers = np.flatnonzero(self._round.spoke)
        scores = self._checked_scores(numbers)
        return [self._loaded[number] for number in numbers[np.argsort(-scores, kind="stable")[:count]].tolist()]

    def score(self, agent: ImageAgent) -> float:
        return float(self._round.search.scores[agent.number])

    def standings(self, agents: Sequence[ImageAgent]) -> list[Standing]:
        search, emitted = self._round.search, [agent.emitted for agent in agents]
        placing = None
        if self._query.boxed and agents:
            placing = _split_as(emitted, self._query.placing(Tokens.joined(emitted)))
        standings = []
        for place, agent in enumerate(agents):
            boxes = search.box_rule.boxes(agent.path, emitted[place].rows, placing[place]) if placing else ()
            heard = int(search.heard[agent.number]) if agent.after is None else agent.after
            standings.append(Standing(agent, self.score(agent), heard, boxes))
        return standings

    def stats(self) -> Stats:
        delayed, compared = sum(self._delayed.values()) + len(self._delayed_query), self._round.search.compared
        looks = self._looks_in_turn + (self.look_scheduler.spent if self.look_scheduler else 0)
        return Stats(len(self._ever_woken), self._emitted, delayed, compared, self.clock.now_ms, looks=looks)

    async def _hear_tick(self) -> bool:
        """The query's tokens come first, then the images', and then the timers. Returns whether there were any."""
        state, tokens = self._round, _taken_from(self._inbox) if self._inbox else None
        if arrivals := state.query.take_due():
            self.recorder.arrivals(arrivals)
            await ask(state.policy, "hear_query", state.search, arrivals)
            self._record_scores()
        # These have left their agents, so they are heard even if the query's token has stopped the search.
        if tokens:
            self._emitted += len(tokens)
            state.timers.renew(len(state.woken))
            self.recorder.emissions(tokens, self._loaded)
            await self._deliver(tokens)
        for name in (timers := state.timers.take_due()):
            if not state.stopped:
                self.recorder.act("timer", None, name=name)
                await ask(state.policy, "hear_timer", state.search, name)
                self._record_scores()
        return bool(arrivals or tokens or timers)

    async def _deliver(self, tokens: Tokens) -> None:
        search, speakers = self._round.search, tokens.agents
        self._round.spoke[speakers] = True
        np.subtract.at(search.remaining, speakers, 1)
        np.add.at(search.heard, speakers[~tokens.is_gist], 1)
        await ask(self._round.policy, "hear", search, tokens)
        self._record_scores()
        # Agents with nothing more to say are decided as they stand.
        for number in speakers[search.remaining[speakers] == 0].tolist():
            self.decide(number)

    async def _budget(self, policy: object) -> int:
        budget = await ask(policy, "look_budget", self._round.search)
        if not isinstance(budget, int | np.integer):
            raise PolicyError(f"{name_of(policy)}.look_budget must return a whole number, not {budget!r}")
        return int(budget)

    def _load(self, numbers: Sequence[int]) -> list[ImageAgent]:
        if new := [number for number in numbers if number not in self._loaded]:
            agents = load_agents(new, self._snapshot, self._emission, self._limits.seed, self._table)
            self._loaded |= {agent.number: agent for agent in agents}
            self.recorder.introduce(agents)
        return [self._loaded[number] for number in numbers]

    def _checked_scores(self, numbers: Array) -> Array:
        scores: Array = self._round.search.scores[numbers]
        if not np.isfinite(scores).all():
            raise PolicyError(f"{name_of(self._policy)} gave a score that is NaN or infinite")
        return scores

    def _scheduler_for(self, number: int, act: str) -> LookScheduler:
        if not (self.look_scheduler and number in self._round.lookers):
            raise PolicyError(f"search.{act} is for the agents that `plan_looks` is given, and {number} is not one")
        return self.look_scheduler

    def _woken_agent(self, number: int, act: str) -> ImageAgent:
        if number not in self._round.woken:
            raise PolicyError(f"search.{act} was given agent {number}, which is asleep. Wake it first")
        return self._loaded[number]

    def _refuse_during_looks(self, act: str) -> None:
        if self._round.lookers:
            raise PolicyError(f"search.{act} cannot be called once the looks have begun")

    def _record_scores(self, cause: str | None = None) -> None:
        if self.recorder.on:
            numbers = np.flatnonzero(self._round.spoke)
            agents = [self._loaded[number] for number in numbers.tolist()]
            self.recorder.scores(agents, self._round.search.scores[numbers].tolist(), cause)


def _taken_from(box: list[Tokens]) -> Tokens:
    """It is emptied in place, since agents hold its `append`."""
    tokens = Tokens.joined(box)
    box.clear()
    return tokens


def _split_as(parts: Sequence[Tokens], values: Array) -> list[Array]:
    """From one value for each of the joined tokens, to an array for each part."""
    return np.split(values, np.cumsum([len(part) for part in parts])[:-1])
