"""What lasts through all the rounds of one search: its query, its clock, its trace, and the agents that it has read."""

import math
from collections.abc import Sequence

from foveate.agents.search.emission import Emission
from foveate.agents.search.image_agent import ImageAgent, load_agents
from foveate.agents.search.query import Query
from foveate.agents.search.recorder import Recorder
from foveate.agents.search.search import Limits
from foveate.agents.search.tokens import TokenTable
from foveate.core.clock import TICK_MS, Clock
from foveate.store.ann.snapshot import Searchable


class Roster:
    def __init__(self, query: Query, snapshot: Searchable, emission: Emission, limits: Limits, traced: bool) -> None:
        self.query, self.snapshot, self.limits, self._emission = query, snapshot, limits, emission
        self.clock = Clock()
        self.last_tick = math.inf if limits.deadline_ms is None else limits.deadline_ms / TICK_MS
        self.recorder = Recorder(self.clock, snapshot, query, traced)
        self._table = TokenTable()
        self.agents: dict[int, ImageAgent] = {}
        self.ever_woken: set[int] = set()
        self.exhausted: set[int] = set()
        """Agents whose last token, and whose decision, the trace has already."""
        self.delayed: dict[int, int] = {}
        """For each agent that was ever delayed, how many of its tokens that held back."""
        self.delayed_query: set[int] = set()
        self.emitted = 0
        self.decision: tuple[ImageAgent | None, int] | None = None
        """Whom the policy chose when it first stopped the search, and when. A further round only fills the list."""

    def load(self, numbers: Sequence[int]) -> list[ImageAgent]:
        """Each is read from the store once."""
        if new := [number for number in numbers if number not in self.agents]:
            agents = load_agents(new, self.snapshot, self._emission, self.limits.seed, self._table)
            self.agents |= {agent.number: agent for agent in agents}
            self.recorder.introduce(agents)
        return [self.agents[number] for number in numbers]
