"""Information-Path Matching: Algorithms 3.1 and 3.2 of Boccignone et al."""

import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array, sparse_zeros
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, NonNegative, Positive, Share, parameters


def direction(query_saccades: Array, saccades: Array, omega: float) -> Array:
    """Δ: +Ω where both axes agree, -Ω where either disagrees, else 0. A first FOA has no saccade, so 0."""
    agreement = np.sign(query_saccades) * np.sign(saccades)
    return np.where((agreement < 0).any(axis=1), -omega, np.where((agreement > 0).all(axis=1), omega, 0))


def space_likeness(query_centres: Array, centres: Array, delta: Array) -> Array:
    distance = np.linalg.norm(query_centres - centres, axis=1)
    likeness: Array = 1 - np.minimum(1, distance * np.exp(-delta) / math.sqrt(2))
    return likeness


def time_likeness(query_intervals: Array, intervals: Array, tau_ms: float) -> Array:
    likeness: Array = np.exp(-np.abs(query_intervals - intervals) / tau_ms)
    return likeness


@parameters(PolicyError)
class IpMatch:
    """Compares FOAs rank for rank, by content and place, and stops as soon as the mean is certain."""

    terms: Annotated[Mapping[str, Positive], Field(min_length=1)] = Field(default={"colour": 0.5, "texture": 0.5})
    """The model's similarity terms that make up content, and their weights (μ)."""
    content: NonNegative = 0.7
    """Weight of content (α). Weights are normalised."""
    space: NonNegative = 0.3
    """Weight of position (β)."""
    omega: Annotated[float, Field(ge=0, le=10)] = 0.5
    """Reward for a saccade in the same direction, and penalty for one in another (Ω)."""
    k: Count = 3
    """FOAs to hear before any early stop."""
    minimum: Share = 0.309
    """A mean below this is certainly unlike (MIN)."""
    threshold: Share = 0.42
    """A mean above this is judged similar (T)."""
    maximum: Share = 0.522
    """A mean above this is certainly alike (MAX)."""

    def __post_init__(self) -> None:
        if not self.minimum <= self.threshold <= self.maximum:
            raise PolicyError(
                f"minimum ≤ threshold ≤ maximum must hold, but they are "
                f"{self.minimum:g}, {self.threshold:g} and {self.maximum:g}"
            )
        if not self.weight():
            raise PolicyError("content, space and any other weight cannot all be 0")

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(self.terms)

    def weight(self) -> float:
        return self.content + self.space

    def weighted(self, search: Search, foas: Tokens, homologous: Tokens) -> Array:
        """The weighted sum of each FOA's similarities with the query's FOA of the same rank."""
        pairs = np.arange(len(foas)), self.columns[foas.ranks]
        content = sum(weight * search.compare(foas, term)[pairs] for term, weight in self.terms.items())
        delta = direction(homologous.saccades, foas.saccades, self.omega)
        space = space_likeness(homologous.centres, foas.centres, delta)
        total: Array = self.content * content / sum(self.terms.values()) + self.space * space
        return total

    def start(self, search: Search) -> None:
        if search.examples > 1:
            raise PolicyError("ip-match compares one scanpath with another, so it takes one example")
        self.columns = np.flatnonzero(~search.query.is_gist)
        self.total = sparse_zeros(search.size)
        self.counted = sparse_zeros(search.size, int)
        self.open = np.ones(search.size, bool)
        search.wake(search.everyone())

    def hear(self, search: Search, tokens: Tokens) -> None:
        foas, length = tokens.foas, len(self.columns)
        # An agent may emit two FOAs in a tick, and the first may already decide it.
        for rank in np.unique(foas.ranks[foas.ranks < length]):
            same = foas[(foas.ranks == rank) & self.open[foas.agents]]
            agents = same.agents
            homologous = search.query[self.columns[same.ranks]]
            self.total[agents] += self.weighted(search, same, homologous) / self.weight()
            self.counted[agents] = heard = rank + 1
            search.scores[agents] = means = self.total[agents] / heard
            certain = (heard >= self.k) & ((means < self.minimum) | (means > self.maximum))
            self._judge(search, agents[certain | (heard == length)])
        silent = np.unique(tokens.agents[(search.remaining[tokens.agents] == 0) | (length == 0)])
        for agent in silent[self.open[silent]]:
            self._count_missing(search, agent)

    def _count_missing(self, search: Search, agent: int) -> None:
        """A path shorter than the query's goes on with FOAs that score 0."""
        for heard in range(self.counted[agent] + 1, len(self.columns) + 1):
            search.scores[agent] = mean = self.total[agent] / heard
            self.counted[agent] = heard
            if heard >= self.k and not self.minimum <= mean <= self.maximum:
                break
        self._judge(search, np.array([agent]))

    def _judge(self, search: Search, agents: Array) -> None:
        self.open[agents] = False
        search.decide(agents, similar=search.scores[agents] > self.threshold, after=self.counted[agents])


@parameters(PolicyError)
class IpMatchTimed(IpMatch):
    """`ip-match`, with the intervals between fire times as a third term."""

    content: NonNegative = 0.6
    """Weight of content (α). Weights are normalised."""
    space: NonNegative = 0.25
    """Weight of position (β)."""
    time: NonNegative = 0.15
    """Weight of fire time (γ)."""
    tau_ms: Positive = 10.0
    """Intervals that differ by this much are 1/e alike (τ)."""
    minimum: Share = 0.33
    """A mean below this is certainly unlike (MIN)."""
    threshold: Share = 0.445
    """A mean above this is judged similar (T)."""
    maximum: Share = 0.519
    """A mean above this is certainly alike (MAX)."""

    def weight(self) -> float:
        return super().weight() + self.time

    def weighted(self, search: Search, foas: Tokens, homologous: Tokens) -> Array:
        timing = time_likeness(homologous.intervals_ms, foas.intervals_ms, self.tau_ms)
        total: Array = super().weighted(search, foas, homologous) + self.time * timing
        return total
