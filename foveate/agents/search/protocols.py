"""What a coordinator policy must do, and what it may do. Any of these methods may be `async`."""

from collections.abc import Awaitable
from typing import NamedTuple, Protocol, runtime_checkable

from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array


class Looks(NamedTuple):
    """One tick's closer looks, a row each."""

    agents: Array
    likeness: Array
    """Of the region as it was encoded afresh, on the scale of `compare`. 0 if it was not."""
    verified: Array
    """The score of a detection that shows the very same item, and otherwise 0."""


@runtime_checkable
class Coordinator(Protocol):
    """Each round of a search works on a shallow copy, so `start` may keep state on `self`."""

    def start(self, search: Search) -> Awaitable[None] | None:
        """Wake the first agents."""

    def hear(self, search: Search, tokens: Tokens) -> Awaitable[None] | None:
        """Take one tick's tokens. Set scores; wake, delay or decide agents."""


class QueryListener(Protocol):
    """With this, the query's tokens arrive at their fire times. Without it, all are there from the start."""

    def hear_query(self, search: Search, tokens: Tokens) -> Awaitable[None] | None:
        """Take the query's tokens of one tick, before those of the images."""


class TimerListener(Protocol):
    def hear_timer(self, search: Search, name: str) -> Awaitable[None] | None:
        """Act when a timer runs out, after that tick's tokens."""


class LookPlanner(Protocol):
    """Without this, the best agents look first."""

    def plan_looks(self, search: Search, agents: Array) -> Awaitable[None] | None:
        """Delay, spare or rule out the agents that ask for a closer look. They come best first."""


class LookScorer(Protocol):
    """Without this, only a verified detection changes a score."""

    def hear_looks(self, search: Search, looks: Looks) -> Awaitable[None] | None:
        """Take one tick's closer looks, and set scores."""


class LookBudgeter(Protocol):
    """Without this, the budget grows while looks go on verifying hits."""

    def look_budget(self, search: Search) -> Awaitable[int] | int:
        """How many looks the search may take in all. It is asked whenever the budget is spent."""
