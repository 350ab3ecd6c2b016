"""The query as an agent of its own, whose tokens arrive with their latencies."""

import numpy as np

from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array
from foveate.core.clock import Clock, tick_at


class QueryAgent:
    """Its tokens are known by their places in `tokens`. Unless it is `in_time`, all have arrived from the start."""

    def __init__(self, tokens: Tokens, clock: Clock, in_time: bool) -> None:
        self._tokens, self._clock, self.in_time = tokens, clock, in_time
        self.arrived: Array = np.full(len(tokens), not in_time)
        self._due = [clock.tick + tick_at(ms) for ms in tokens.fire_ms.tolist()] if in_time else []
        for tick in self._due:
            clock.visit(tick)

    @property
    def speaking(self) -> bool:
        return self.in_time and not self.arrived.all()

    def take_due(self) -> Tokens | None:
        if not self.in_time or not (due := ~self.arrived & (np.array(self._due) <= self._clock.tick)).any():
            return None
        self.arrived |= due
        return self._tokens[due]

    def delay(self, place: int, ms: float) -> None:
        """A token that has arrived is taken back, and arrives again."""
        self.arrived[place] = False
        self._due[place] = max(self._due[place], self._clock.tick) + tick_at(ms)
        self._clock.visit(self._due[place])
