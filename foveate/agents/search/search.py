"""One round of a search, as its coordinator policy sees and steers it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from foveate.agents.search.boxes import BoxRule
from foveate.agents.search.query import Query
from foveate.agents.search.query_agent import QueryAgent
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array, sparse_zeros
from foveate.core.clock import LONGEST_MS, Clock
from foveate.core.errors import PolicyError
from foveate.store.ann.snapshot import Group, Searchable

EXPANSION_FOR_WORDS = 3
"""Words have no embedding until they are expanded, so they draw on this many times more images than a box."""
EXPANSION_SPARE = 3
"""Activations are rough, so for each image that expansion asks for, this many more are read to choose from."""
MOST_LOOKS = 1000
"""In a search, no policy may raise the budget of looks past this. The user may ask for more."""


@dataclass(frozen=True)
class Round:
    """What is wanted of the policy in one round of a search. `Search` describes the first three fields."""

    top: int | None
    min_score: float | None = None
    least: int = 0
    only: Array | None = None
    """If the round is for a few particular agents, true for each of them."""


@dataclass(frozen=True)
class Limits:
    """What holds for the whole of a search."""

    seed: int = 0
    deadline_ms: float | None = None
    looks: int = 0
    listed: int | None = None
    chosen: Array | None = None
    """If the user has set a filter, true for each agent that passes it."""
    most_looks: int = MOST_LOOKS


class CoordinatorActions(Protocol):
    """What the coordinator agent does on a policy's word."""

    def wake(self, numbers: Sequence[int]) -> None: ...
    def delay(self, number: int, ms: float) -> None: ...
    def hasten(self, number: int, ms: float) -> None: ...
    def delay_query(self, place: int, ms: float) -> None: ...
    def set_timer(self, ms: float, name: str) -> None: ...
    def decide(self, number: int, similar: bool | None, after: int | None) -> None: ...
    def stop(self, number: int | None) -> None: ...
    def record(self, name: str, value: float, number: int | None) -> None: ...
    def expand(self, numbers: Sequence[int], count: int) -> None: ...
    def spare(self, number: int) -> None: ...
    def look_again(self, number: int) -> None: ...


class Search:
    """Agents are numbered from 0 to `size` - 1, and the arrays here are indexed by those numbers."""

    def __init__(
        self,
        coordinator: CoordinatorActions,
        query: Query,
        snapshot: Searchable,
        limits: Limits,
        wanted: Round,
        clock: Clock,
        query_agent: QueryAgent,
        traced: bool,
    ) -> None:
        self._coordinator, self._query, self._snapshot, self._clock = coordinator, query, snapshot, clock
        self._chosen = limits.chosen if wanted.only is None else wanted.only
        self._last_compared: Tokens | None = None
        self.query: Tokens = query.tokens
        """The query's tokens, in the order in which they fire."""
        self._in_time, self.arrived = query_agent.in_time, query_agent.arrived
        """Which of them have arrived: all, unless the policy has `hear_query`."""
        self.traced = traced
        """Whether `record` keeps anything."""
        self.boxed = query.boxed
        """Whether the query is a thing, boxed or named, rather than a whole image."""
        self.examples = query.examples
        """How many examples and counter-examples went into the query. Words count as one."""
        self.liked = query.liked
        """How many of those are pictures of what is wanted."""
        self.has_context = query.has_context
        """Whether `context` has anything to say."""
        self.top = wanted.top
        """How many hits are wanted. None means all above `min_score`."""
        self.min_score = wanted.min_score
        self.scores_only = wanted.only is not None
        """Whether this round only wants the full scores of `everyone()`, such as the frames beside a moment."""
        self.least = wanted.least
        """At least this many hits are wanted whatever their scores, because looks may yet raise them."""
        self.looks = limits.looks
        """The budget of closer looks that the user asked for."""
        self.verified_hits = 0
        """How many hits the looks have shown to be the very same item."""
        self.last_verified = 0
        """How many looks had been granted when the latest such hit got its own. The examples' files do not count."""
        self.listed = limits.listed
        """How many hits the user will see. `top` may be more, so that looks have others to choose from."""
        self.looked: Array = sparse_zeros(len(snapshot), int)
        """How many looks each agent has emitted, this tick's included."""
        self.can_look_closer = query.can_look_closer
        """Whether the model can encode a region afresh for this query. If not, a look is an explorer's alone."""
        self.close_ups: Array = np.zeros(len(snapshot), bool)
        """Set this for the agents whose regions are to be encoded afresh."""
        self.rng = np.random.default_rng(limits.seed)
        self.size = len(snapshot)
        self.scores: Array = sparse_zeros(self.size)
        """Write each agent's score here. Higher is more alike."""
        self.heard: Array = sparse_zeros(self.size, int)
        """How many FOAs each agent has emitted, this tick's included."""
        self.remaining: Array = sparse_zeros(self.size, int)
        """How many tokens each has yet to emit."""
        self.compared = 0
        """How many tokens have been compared with the query."""
        self.box_rule = BoxRule()
        """Set this to change how the tokens that matched become boxes."""
        self.truncated = False
        """Set this if a budget stopped the search before the ranking was certain."""

    @property
    def now_ms(self) -> int:
        return self._clock.now_ms

    @property
    def target(self) -> Tokens:
        """The query's token for the whole of what is sought: the boxed thing, or the gist."""
        return self._query.target

    def everyone(self) -> Array:
        """The number of every agent that the user's filter lets wake."""
        return np.arange(self.size) if self._chosen is None else np.flatnonzero(self._chosen)

    def group(self, token: Tokens, size: int) -> Group:
        """The `size` agents that hold a token most like this one, and how like it: `.agents`, `.activation`."""
        if len(token) != 1:
            raise PolicyError(f"search.group takes one token, such as search.query[0], not {len(token)}")
        if self._in_time and token.agents[0] < 0 and not self.arrived[self.places(token)[0]]:
            raise PolicyError("search.group was given a token of the query that has not arrived. Wait for `hear_query`")
        probe = self._query.probes(token) if token.agents[0] < 0 else self.vectors(token)
        return self._snapshot.group(probe[0], bool(token.is_gist[0]), size, self._chosen)

    def places(self, tokens: Tokens) -> Array:
        """Where some of the query's tokens are in `query`, and so their columns in `compare`."""
        if not isinstance(tokens, Tokens) or (tokens.agents >= 0).any():
            raise PolicyError("only the query's own tokens, such as those of `hear_query`, have a place in it")
        places: Array = (tokens.rows[:, None] == self.query.rows).argmax(axis=1)
        return places

    def context(self, gists: Tokens) -> Array:
        """How much each of these gists suggests the boxed or named thing, from 0 to 1."""
        return self._query.context(gists) if self.has_context and len(gists) else np.zeros(len(gists))

    def context_group(self, size: int) -> Group:
        """As `group`, by what `context` would say of each agent's gist."""
        if not self.has_context:
            return Group(np.zeros(0, int), np.zeros(0))
        return self._snapshot.group(self._query.context_probe(), True, size, self._chosen)

    def prime(self, images: int) -> None:
        """Pull a boxed query towards its closest token in each of this many images: query expansion."""
        if self.boxed and images and not self._query.expanded:
            count = images * (EXPANSION_FOR_WORDS if self._query.in_words else 1)
            # The user's filter is not applied here, so that a filter never changes the query.
            probe, is_gist = self._query.probes(self.target)[0], bool(self.target.is_gist[0])
            group = self._snapshot.group(probe, is_gist, count + EXPANSION_SPARE * images)
            self._coordinator.expand(group.agents.tolist(), count)

    def wake(self, agents: ArrayLike) -> None:
        """Start these agents' clocks now. Those already awake, or left out by the user's filter, are left alone."""
        self._coordinator.wake([n for n in self._numbers(agents) if self._chosen is None or self._chosen[n]])

    def delay(self, agents: ArrayLike, ms: ArrayLike) -> None:
        """Hold back everything that these agents have yet to emit, by one time or a time each."""
        for number, time in _timed(self._numbers(agents), ms, "delay"):
            self._coordinator.delay(number, time)

    def hasten(self, agents: ArrayLike, ms: ArrayLike) -> None:
        """Bring it forward instead. What is then overdue comes at once, so infinity brings all that they have."""
        for number, time in _timed(self._numbers(agents), np.minimum(ms, LONGEST_MS), "hasten"):
            self._coordinator.hasten(number, time)

    def delay_query(self, tokens: Tokens, ms: ArrayLike) -> None:
        """Hold back these tokens of the query. One that has arrived is taken back, and arrives again."""
        for place, time in _timed(self.places(tokens).tolist(), ms, "delay_query"):
            self._coordinator.delay_query(place, time)

    def set_timer(self, ms: float, name: str = "") -> None:
        """Have `hear_timer` called with this name, so long from now."""
        if ms < 0:
            raise PolicyError(f"search.set_timer was given {ms:g} ms, which is in the past. Give the time from now")
        if not np.isfinite(ms):
            raise PolicyError(f"search.set_timer needs a finite time, not {ms}")
        self._coordinator.set_timer(float(ms), str(name))

    def stop(self, agent: int | None = None) -> None:
        """End the search now, with this agent as the decision, or with none. All are ranked as they stand."""
        if agent is not None and np.ndim(agent):
            raise PolicyError(f"search.stop takes one agent or None, not {agent!r}")
        self._coordinator.stop(None if agent is None else self._numbers(agent)[0])

    def record(self, name: str, value: ArrayLike, agents: ArrayLike | None = None) -> None:
        """Put a variable in the trace: one number for the whole search, or one for each of these agents."""
        if self.traced:
            numbers: Sequence[int | None] = [None] if agents is None else self._numbers(agents)
            values = np.asarray(value, float).ravel()
            if len(values) not in (1, len(numbers)):
                raise PolicyError(f"search.record takes one value, or one for each agent, but {name} has {len(values)}")
            for number, each in zip(numbers, np.broadcast_to(values, len(numbers)).tolist(), strict=True):
                self._coordinator.record(str(name), each, number)

    def decide(self, agents: ArrayLike, similar: ArrayLike | None = None, after: ArrayLike | None = None) -> None:
        """Stop listening to these agents, which keep their scores.

        Their hits carry the verdict `similar`, and the number of FOAs it came `after`: by default, those heard.
        """
        numbers = self._numbers(agents)
        verdicts, counts = (np.broadcast_to(np.array(given), len(numbers)).tolist() for given in (similar, after))
        for number, verdict, count in zip(numbers, verdicts, counts, strict=True):
            self._coordinator.decide(number, verdict, count)

    def spare(self, agents: ArrayLike) -> None:
        """These agents' explorers only verify and box them, which costs none of the budget of looks."""
        for number in self._numbers(agents):
            self._coordinator.spare(number)

    def look_again(self, agents: ArrayLike) -> None:
        """These agents ask for another look, at their next best region."""
        for number in self._numbers(agents):
            self._coordinator.look_again(number)

    def compare(self, tokens: Tokens, term: str = "cosine") -> Array:
        """(len(tokens), len(query)) similarities in [0, 1]. A gist and a FOA give 0, as does what has not arrived."""
        if tokens is not self._last_compared:
            self.compared += len(tokens)
            self._last_compared = tokens
        likeness = self._query.cosines(tokens) if term == "cosine" else self._query.term(term, tokens)
        return likeness * self.arrived if self._in_time else likeness

    def vectors(self, tokens: Tokens) -> Array:
        """The tokens' unit vectors, whitened for this collection."""
        return self._query.vectors(tokens)

    def _numbers(self, agents: ArrayLike) -> list[int]:
        numbers = np.atleast_1d(agents)
        if numbers.size and (
            numbers.ndim > 1 or numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= self.size
        ):
            raise PolicyError(f"agents are whole numbers from 0 to {self.size - 1}, not {numbers.ravel()[:5].tolist()}")
        listed: list[int] = numbers.tolist()
        return listed


def _timed(numbers: list[int], ms: ArrayLike, act: str) -> Iterable[tuple[int, float]]:
    """Each number once, with its time."""
    times = np.broadcast_to(np.asarray(ms, float), len(numbers))
    if not (np.isfinite(times) & (times >= 0)).all():
        raise PolicyError(f"search.{act} needs finite times of 0 ms or more, not {ms!r}")
    return dict(zip(numbers, times.tolist(), strict=True)).items()
