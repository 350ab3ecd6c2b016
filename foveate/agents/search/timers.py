"""The times at which a policy has asked to act, between tokens."""

from foveate.core.clock import Clock, tick_at
from foveate.core.errors import PolicyError

MOST_IDLE = 5000
"""A policy that puts things off this often with no token in between is taken never to stop."""


class Timers:
    def __init__(self, clock: Clock, policy_name: str) -> None:
        self._clock, self._policy_name = clock, policy_name
        self._names: dict[int, list[str]] = {}
        self._allowance = MOST_IDLE

    def __bool__(self) -> bool:
        return bool(self._names)

    def set(self, ms: float, name: str) -> None:
        self.count_postponement("sets timers")
        self._names.setdefault(tick := self._clock.tick + tick_at(ms), []).append(name)
        self._clock.visit(tick)

    def take_due(self) -> list[str]:
        """In the order in which they were set."""
        return self._names.pop(self._clock.tick, [])

    def renew(self, agents: int) -> None:
        """The search has moved on. The allowance grows with the agents, since each may have a timer of its own."""
        self._allowance = MOST_IDLE + agents

    def count_postponement(self, doing: str) -> None:
        self._allowance -= 1
        if self._allowance < 0:
            raise PolicyError(
                f"{self._policy_name} {doing} for ever: over {MOST_IDLE} times with no token emitted, by "
                f"{self._clock.now_ms} ms. Let it stop once search.remaining is all 0, or call search.stop()"
            )
