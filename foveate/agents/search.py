"""One search, as its coordinator policy sees and steers it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foveate.agents.image_agent import ImageAgent
from foveate.agents.query import Query
from foveate.agents.tokens import Tokens
from foveate.core.arrays import Array, unit
from foveate.core.clock import Clock, tick_at
from foveate.core.errors import PolicyError, unknown
from foveate.core.model import Model, terms_of
from foveate.store.groups import Group, Population


@dataclass(frozen=True)
class Wish:
    """What the user asked of a search."""

    top: int | None = 10
    min_score: float | None = None
    deadline_ms: float | None = None
    seed: int = 0
    least: int = 0


class Ledger:
    """What a policy has ordered. The coordinator agent carries it out and keeps the books."""

    def __init__(self) -> None:
        self.agents: dict[int, ImageAgent] = {}
        self.acts: list[tuple[str, ImageAgent, float]] = []
        self.compared = 0


class Search:
    """Agents are numbered from 0 to `size` - 1, and the arrays here are indexed by those numbers."""

    def __init__(
        self, query: Query, population: Population, model: Model, wish: Wish, clock: Clock, ledger: Ledger
    ) -> None:
        self._population, self._model, self._clock, self._ledger = population, model, clock, ledger
        self._last_compared: Tokens | None = None
        self._query_sides: tuple[Array, Array] | None = None
        self.query: Tokens = query.tokens
        """The query's tokens, in the order in which they fire."""
        self.boxed = query.boxed
        """Whether the query is a region rather than a whole image."""
        self.examples = query.examples
        """How many examples and counter-examples went into the query."""
        self.top = wish.top
        """How many hits are wanted. None means all above `min_score`."""
        self.min_score = wish.min_score
        self.least = wish.least
        """So many hits are wanted whatever their scores, because explorers may yet raise them."""
        self.rng = np.random.default_rng(wish.seed)
        self.size = len(population)
        self.scores: Array = np.zeros(self.size)
        """Write each agent's score here. Higher is more alike."""
        self.heard: Array = np.zeros(self.size, int)
        """How many FOAs each agent has emitted, this tick's included."""
        self.remaining: Array = np.zeros(self.size, int)
        """How many tokens each has yet to emit. It is set once the call that woke the agent returns."""
        self.truncated = False
        """Set this if a budget stopped the search before the ranking was certain."""

    @property
    def now_ms(self) -> int:
        return self._clock.now_ms

    @property
    def target(self) -> Tokens:
        """The query's token for the whole of what is sought: the boxed thing, or the gist."""
        return self.query[self.query.column("rows").argmin()]

    def everyone(self) -> Array:
        return np.arange(self.size)

    def group(self, token: Tokens, size: int) -> Group:
        """The `size` agents that hold a token most like this one, and how like it: `.agents`, `.activation`."""
        if len(token) != 1:
            raise PolicyError(f"search.group takes one token, such as search.query[0], not {len(token)}")
        return self._population.group(self.vectors(token)[0], bool(token.is_gist[0]), size)

    def prime(self, images: int) -> None:
        """Pull a boxed query towards its closest token in each of so many images: query expansion.

        Each pulls with the cube of its cosine, so a query that matches nothing stays where it is.
        """
        if not (self.boxed and images):
            return
        target = self.target
        vector, pulled = self.vectors(target)[0], self.vectors(target)[0]
        for path in self._population.load(self.group(target, images).agents)[0]:
            foas = self._population.whitening(False).apply(self._model.vectors(path.descriptors[path.has_gist :]))
            closest = foas[(foas @ vector).argmax()]
            pulled = pulled + max(float(closest @ vector), 0) ** 3 * closest
        target.overwrite("vectors", unit(pulled))
        self._query_sides = None

    def wake(self, agents: ArrayLike) -> None:
        """Start these agents' clocks now. Those already awake are left alone."""
        for number in self._numbers(agents):
            if number not in self._ledger.agents:
                self._ledger.agents[number] = agent = ImageAgent(number, self._clock.tick)
                self._ledger.acts.append(("wake", agent, 0))

    def delay(self, agents: ArrayLike, ms: ArrayLike) -> None:
        """Hold back everything that these agents have yet to emit, by one time or a time each."""
        awake = self._awake(agents, "delay")
        times = np.broadcast_to(np.asarray(ms, float), len(awake))
        if not (np.isfinite(times) & (times >= 0)).all():
            raise PolicyError(f"search.delay needs finite times of 0 ms or more, not {ms!r}")
        for agent, time in dict(zip(awake, times.tolist(), strict=True)).items():
            if time and not agent.decided:
                agent.lag += tick_at(time)
                self._ledger.acts.append(("delay", agent, time))

    def decide(self, agents: ArrayLike, similar: ArrayLike | None = None, after: ArrayLike | None = None) -> None:
        """Stop listening to these agents, which keep their scores.

        Their hits carry the verdict `similar`, and the number of FOAs it came `after`: by default, those heard.
        """
        awake = self._awake(agents, "decide")
        verdicts, counts = (np.broadcast_to(np.array(given), len(awake)).tolist() for given in (similar, after))
        for agent, verdict, count in zip(awake, verdicts, counts, strict=True):
            if not agent.decided:
                agent.decided, agent.similar, agent.after = True, verdict, count
                self.remaining[agent.number] = 0
                self._ledger.acts.append(("decide", agent, 0))

    def compare(self, tokens: Tokens, term: str = "cosine") -> Array:
        """(len(tokens), len(query)) similarities in [0, 1]. A gist and a FOA always give 0."""
        if tokens is not self._last_compared:
            self._ledger.compared += len(tokens)
            self._last_compared = tokens
        if term == "cosine":
            return self.cosines(tokens)
        terms = terms_of(self._model)
        if term not in terms:
            raise PolicyError(unknown("similarity term", term, ["cosine", *terms]))
        likeness: Array = terms[term](tokens.descriptors, self.query.descriptors) * self._alike(tokens)
        return likeness

    def cosines(self, tokens: Tokens) -> Array:
        """As `compare`, but not counted in the search's statistics."""
        if not len(tokens) or not len(self.query):
            return np.zeros((len(tokens), len(self.query)))
        if self._query_sides is None:
            # Folding the whitening into the query spares every emitted token a matrix product.
            whitenings = [self._population.whitening(bool(gist)) for gist in self.query.is_gist]
            sides = np.array([w.matrix @ v for w, v in zip(whitenings, self.vectors(self.query), strict=True)])
            self._query_sides = sides.T, (sides * [w.mean for w in whitenings]).sum(axis=1)
        sides, offsets = self._query_sides
        cosines = (self._model.vectors(tokens.descriptors) @ sides - offsets) / tokens.column("lengths")[:, None]
        likeness: Array = cosines.clip(0, 1) * self._alike(tokens)
        return likeness

    def vectors(self, tokens: Tokens) -> Array:
        """The tokens' unit vectors, whitened for this collection."""
        if (tokens.agents < 0).all():
            return tokens.column("vectors")
        raw = self._model.vectors(tokens.descriptors)
        as_foa, as_gist = (self._population.whitening(gist).apply(raw) for gist in (False, True))
        return np.where(tokens.is_gist[:, None], as_gist, as_foa)

    def likeness(self, vectors: Array) -> Array:
        """The cosine between a boxed query and each of the model's (..., v) vectors."""
        likeness: Array = self._population.whitening(False).apply(vectors) @ self.vectors(self.target)[0]
        return likeness

    def _alike(self, tokens: Tokens) -> Any:
        return tokens.is_gist[:, None] == self.query.is_gist

    def _numbers(self, agents: ArrayLike) -> list[int]:
        numbers = np.atleast_1d(agents)
        if numbers.size and (
            numbers.ndim > 1 or numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= self.size
        ):
            raise PolicyError(f"agents are whole numbers from 0 to {self.size - 1}, not {numbers.ravel()[:5].tolist()}")
        listed: list[int] = numbers.tolist()
        return listed

    def _awake(self, agents: ArrayLike, act: str) -> list[ImageAgent]:
        try:
            return [self._ledger.agents[number] for number in self._numbers(agents)]
        except KeyError as error:
            raise PolicyError(f"search.{act} was given agent {error}, which is asleep. Wake it first") from None
