"""One round of a search: it runs the clock, delivers each tick's tokens to the policy, and does what that says."""

import copy
from collections.abc import AsyncGenerator, Sequence

import numpy as np

from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.looks import LookScheduler
from foveate.agents.search.protocols import Coordinator, QueryListener, TimerListener
from foveate.agents.search.query_agent import QueryAgent
from foveate.agents.search.roster import Roster
from foveate.agents.search.search import Round, Search
from foveate.agents.search.timers import Timers
from foveate.agents.search.tokens import Tokens, split_as
from foveate.core.arrays import Array
from foveate.core.blame import ask, name_of
from foveate.core.contracts import meets
from foveate.core.errors import PolicyError


class RoundRun:
    """The methods from `wake` to `expand` are the actions that `Search` passes on from the policy."""

    def __init__(self, roster: Roster, policy: Coordinator, wanted: Round) -> None:
        self._roster, self._query, self._clock, self._recorder = roster, roster.query, roster.clock, roster.recorder
        self.policy = copy.copy(policy)
        self._query_agent = QueryAgent(self._query.tokens, self._clock, meets(policy, QueryListener))
        self._timers = Timers(self._clock, name_of(policy))
        self.search = Search(
            self, self._query, roster.snapshot, roster.limits, wanted, self._clock, self._query_agent, self._recorder.on
        )
        self.woken: set[int] = set()
        self.speaking: set[int] = set()
        """The woken agents that are not yet decided."""
        self.spoke: Array = np.zeros(self.search.size, bool)
        """For each agent, whether the policy has heard a token of it."""
        self.look_scheduler: LookScheduler | None = None
        self.lookers: set[int] = set()
        """Once the looks begin: what grants them, and the agents that may take them."""
        self._inbox: list[Tokens] = []
        self._recalled: list[Tokens] = []
        """Tokens from earlier rounds, of agents that have just been woken again."""
        self._stopped = False

    @property
    def under_way(self) -> bool:
        return not self._stopped and bool(self.speaking or self._timers or self._query_agent.speaking)

    async def run(self) -> AsyncGenerator[None, None]:
        """Start the policy, and go on until it stops, the deadline comes, or nothing is left. Yield after each tick."""
        try:
            if not (self.search.size and len(self.search.query)):
                return
            await ask(self.policy, "start", self.search)
            while self.under_way and (self._recalled or await self._clock.advance(self._roster.last_tick)):
                if self._recalled:
                    await self._deliver(_taken_from(self._recalled))
                elif await self._hear_tick():
                    yield
        finally:
            await self._clock.stop()
        for number in sorted(self.speaking) if self._stopped else ():
            self.decide(number)

    def wake(self, numbers: Sequence[int]) -> None:
        if numbers:
            self._refuse_during_looks("wake")
        for agent in self._roster.load([number for number in dict.fromkeys(numbers) if number not in self.woken]):
            self.woken.add(agent.number)
            self._timers.renew(len(self.woken))
            self.search.remaining[agent.number] = len(agent.tokens)
            if agent.number not in self._roster.ever_woken:
                self._roster.ever_woken.add(agent.number)
                self._recorder.act("wake", agent)
            elif len(agent.emitted):
                self._recalled.append(agent.emitted)
            if len(agent.tokens):
                self.speaking.add(agent.number)
                agent.wake(self._clock, self._inbox.append)

    def delay(self, number: int, ms: float) -> None:
        agent = self._woken_agent(number, "delay")
        if ms and self.look_scheduler and self.look_scheduler.expects(agent):
            agent.delay(ms)
            self._roster.delayed.setdefault(number, 1)
            self._recorder.act("delay", agent, None, ms)
        elif ms and not agent.silenced and len(unsent := agent.unsent):
            agent.delay(ms)
            self._roster.delayed.setdefault(number, len(unsent))
            self._recorder.act("delay", agent, int(unsent.rows[0]), ms)

    def hasten(self, number: int, ms: float) -> None:
        agent = self._woken_agent(number, "hasten")
        to_look = self.look_scheduler is not None and self.look_scheduler.expects(agent)
        if ms and (to_look or (not agent.silenced and len(agent.unsent))):
            agent.hasten(ms, self._clock)
            self._recorder.act("hasten", agent, None if to_look else int(agent.unsent.rows[0]), ms)

    def delay_query(self, place: int, ms: float) -> None:
        self._refuse_during_looks("delay_query")
        if not self._query_agent.in_time:
            raise PolicyError(f"{name_of(self.policy)} delays the query, so it needs hear_query(search, tokens)")
        if ms:
            self._timers.count_postponement("delays the query")
            self._query_agent.delay(place, ms)
            self._roster.delayed_query.add(place)
            self._recorder.act("delay", None, int(self._query.tokens.rows[place]), ms)

    def set_timer(self, ms: float, name: str) -> None:
        self._refuse_during_looks("set_timer")
        if not meets(self.policy, TimerListener):
            raise PolicyError(f"{name_of(self.policy)} sets a timer, so it needs hear_timer(search, name)")
        self._timers.set(ms, name)

    def stop(self, number: int | None) -> None:
        self._refuse_during_looks("stop")
        agent = None if number is None else self._woken_agent(number, "stop")
        self._stopped = True
        if not (self._roster.decision or self.search.scores_only):
            self._roster.decision = agent, self._clock.now_ms
            self._recorder.act("stop", agent, None, self.score(agent) if agent else None)

    def record(self, name: str, value: float, number: int | None) -> None:
        agent = None if number is None else self._woken_agent(number, "record")
        self._recorder.act("variable", agent, None, value, name=name)

    def decide(self, number: int, similar: bool | None = None, after: int | None = None) -> None:
        agent = self._woken_agent(number, "decide")
        if self.look_scheduler:
            self.look_scheduler.dismiss(agent)
        elif not agent.silenced:
            agent.silenced, agent.similar, agent.after = True, similar, after
            self.search.remaining[number] = 0
            self.speaking.discard(number)
            if self._recorder.on and number not in self._roster.exhausted:
                self._recorder.act("decide", agent, None, self.score(agent))
                if not len(agent.unsent):
                    self._roster.exhausted.add(number)

    def spare(self, number: int) -> None:
        self._scheduler_for(number, "spare").spared.add(number)

    def look_again(self, number: int) -> None:
        looks = self._scheduler_for(number, "look_again")
        looks.spared.discard(number)
        looks.invite(self._roster.agents[number])

    def expand(self, numbers: Sequence[int], count: int) -> None:
        """Query expansion: pull the query towards the closest FOA of each of the best `count` of these agents."""
        agents = [agent for agent in self._roster.load(numbers) if len(agent.tokens.foas)]
        if not agents:
            return
        foas = [agent.tokens.foas for agent in agents]
        cosines = split_as(foas, self._query.target_cosines(Tokens.joined(foas), marked=False))
        closest = []
        for place in sorted(range(len(agents)), key=lambda place: -cosines[place].max())[:count]:
            agent, foa = agents[place], foas[place][cosines[place].argmax()]
            closest.append(foa)
            row = int(foa.rows[0])
            self._recorder.act("expand", agent, row, float(cosines[place].max()), agent.path.box(row))
        self._query.pull_towards(Tokens.joined(closest))

    def score(self, agent: ImageAgent) -> float:
        return float(self.search.scores[agent.number])

    def checked_scores(self, numbers: Array) -> Array:
        scores: Array = self.search.scores[numbers]
        if not np.isfinite(scores).all():
            raise PolicyError(f"{name_of(self.policy)} gave a score that is NaN or infinite")
        return scores

    def record_scores(self, cause: str | None = None) -> None:
        if self._recorder.on:
            numbers = np.flatnonzero(self.spoke)
            agents = [self._roster.agents[number] for number in numbers.tolist()]
            self._recorder.scores(agents, self.search.scores[numbers].tolist(), cause)

    async def _hear_tick(self) -> bool:
        """The query's tokens come first, then the images', and then the timers. Returns whether there were any."""
        tokens = _taken_from(self._inbox) if self._inbox else None
        if arrivals := self._query_agent.take_due():
            self._recorder.arrivals(arrivals)
            await ask(self.policy, "hear_query", self.search, arrivals)
            self.record_scores()
        # These have left their agents, so they are heard even if the query's token has stopped the search.
        if tokens:
            self._roster.emitted += len(tokens)
            self._timers.renew(len(self.woken))
            self._recorder.emissions(tokens, self._roster.agents)
            await self._deliver(tokens)
        for name in (timers := self._timers.take_due()):
            if not self._stopped:
                self._recorder.act("timer", None, name=name)
                await ask(self.policy, "hear_timer", self.search, name)
                self.record_scores()
        return bool(arrivals or tokens or timers)

    async def _deliver(self, tokens: Tokens) -> None:
        search, speakers = self.search, tokens.agents
        self.spoke[speakers] = True
        np.subtract.at(search.remaining, speakers, 1)
        np.add.at(search.heard, speakers[~tokens.is_gist], 1)
        await ask(self.policy, "hear", search, tokens)
        self.record_scores()
        # Agents with nothing more to say are decided as they stand.
        for number in speakers[search.remaining[speakers] == 0].tolist():
            self.decide(number)

    def _scheduler_for(self, number: int, act: str) -> LookScheduler:
        if not (self.look_scheduler and number in self.lookers):
            raise PolicyError(f"search.{act} is for the agents that `plan_looks` is given, and {number} is not one")
        return self.look_scheduler

    def _woken_agent(self, number: int, act: str) -> ImageAgent:
        if number not in self.woken:
            raise PolicyError(f"search.{act} was given agent {number}, which is asleep. Wake it first")
        return self._roster.agents[number]

    def _refuse_during_looks(self, act: str) -> None:
        if self.look_scheduler:
            raise PolicyError(f"search.{act} cannot be called once the looks have begun")


def _taken_from(box: list[Tokens]) -> Tokens:
    """It is emptied in place, since agents hold its `append`."""
    tokens = Tokens.joined(box)
    box.clear()
    return tokens
