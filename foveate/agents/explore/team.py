"""The explorers of one scene, each an agent on the one clock. A lone explorer is a team of one."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from foveate.agents.explore.blackboard import Blackboard, Claim, Entry, Messenger
from foveate.agents.explore.explorer import ExplorerAgent, ExplorerSetup
from foveate.core.boxes import Box
from foveate.core.clock import Clock, tick_at
from foveate.core.cores import cores
from foveate.core.detections import Detection, Fixation, merged
from foveate.core.errors import PolicyError
from foveate.core.model import Picture
from foveate.core.trace import Event


class Team:
    """Its members choose their saccades in turn, so that each can see the claims of those before it.

    They then fixate side by side, with a share of the cores each.
    """

    def __init__(
        self,
        setups: Sequence[ExplorerSetup],
        scene: Picture,
        name: str,
        hints: Sequence[Box],
        delay_ms: float | None,
        clock: Clock,
    ) -> None:
        """`delay_ms` is how long the blackboard takes to reach the others. With None, they share nothing."""
        policies = [type(setup.policy) for setup in setups]
        self._boards = [Blackboard(agent, policies, delay_ms) for agent in range(len(setups))]
        self._members = [
            ExplorerAgent(setup, scene, name, hints, blackboard=board, start_ms=clock.now_ms)
            for setup, board in zip(setups, self._boards, strict=True)
        ]
        self._messenger, self._clock, self._name = Messenger(self._boards), clock, name
        self._threads = setups[0].threads or cores()
        self._choosing, self._cores = asyncio.Lock(), asyncio.Semaphore(self._threads)
        self._exploring = len(setups)
        self._begun: Counter[int] = Counter()
        """How many fixations have begun in each tick."""
        self.fixations: list[Fixation] = []
        self.events: list[Event] = []

    @property
    def finds(self) -> list[Detection]:
        """Two members' finds on one thing count once."""
        first, *others = self._members
        return reduce(merged, (find for member in others for find in member.finds), first.finds)

    @property
    def truncated(self) -> bool:
        return any(member.truncated for member in self._members)

    def spawn(self) -> None:
        for agent in range(len(self._members)):
            self._clock.spawn(self._live(agent))

    async def _live(self, agent: int) -> None:
        member, clock = self._members[agent], self._clock
        with self._naming(agent):
            while aim := await self._choose(agent):
                # It parks within the tick until all have chosen, so that a choice has the cores to itself.
                await clock.until(clock.tick, agent)
                async with self._cores:
                    step = await member.look(aim, self._share_of_cores())
                await clock.until(tick_at(step.fixation.time_ms), agent)
                self.events += member.events(step)
                member.report(step)
                self.fixations.append(step.fixation)
                self._send(agent, [step.fixation, *step.finds])
                # Likewise, all have reported before any chooses again.
                await clock.until(clock.tick, agent)
        self._exploring -= 1
        if not self._exploring:
            await self._finish()

    def _share_of_cores(self) -> int:
        """A tick's fixations run in batches of one a core. Those of a last, smaller batch get more cores each."""
        earlier = self._begun[self._clock.tick] // self._threads * self._threads
        self._begun[self._clock.tick] += 1
        return max(self._threads // (self._exploring - earlier), 1)

    async def _choose(self, agent: int) -> Box | None:
        async with self._choosing:
            self._messenger.deliver(self._boards[agent], self._clock.now_ms)
            aim = await self._members[agent].choose()
            self._send(agent, [Claim(agent, aim)] if aim else [])
        return aim

    async def _finish(self) -> None:
        """The search is over, so each gets all that was still on its way."""
        for agent, member in enumerate(self._members):
            self._messenger.deliver(self._boards[agent], math.inf)
            with self._naming(agent):
                await member.finish()
            self._send(agent, [])

    def _send(self, agent: int, entries: Sequence[Entry]) -> None:
        now_ms = self._clock.now_ms
        for _, name, value in self._messenger.send(self._boards[agent], entries, now_ms):
            number = value if isinstance(value, int | float) and math.isfinite(value) else None
            box = Box(*map(float, value)) if isinstance(value, Box) else None
            self.events.append(Event(now_ms, "post", self._name, value=number, box=box, name=name, agent=agent))

    @contextmanager
    def _naming(self, agent: int) -> Iterator[None]:
        try:
            yield
        except PolicyError as error:
            if len(self._members) == 1:
                raise
            raise PolicyError(f"explorer {agent} stopped the team: {error}") from error
