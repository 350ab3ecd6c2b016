"""The default coordinator."""

import numpy as np

from foveate.agents.search.policies.best_match import BestMatch
from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, NonNegative, Share, parameters

SPARE_AGENTS = 8
"""Agents woken at first beyond the hits that are wanted, so that the error of the activations can be measured."""
LATER_TOKENS = 4
"""How many of the query's next tokens wake agents too."""
LEAST_DOUBT = 0.005
"""A score may exceed its activation by this much, however well the two have agreed so far."""
SHARED_UP_TO = 200_000
"""The wake budget grows with the collection up to this size."""


@parameters(PolicyError)
class RankOrder(BestMatch):
    """Wakes the best of the earliest token's group, and delays the closer looks of those that fit badly.

    A ranking of half-heard agents is noisy, so nobody is dismissed on early tokens. Those heard show how far
    a score can exceed its activation. Whoever could still pass the last wanted hit is woken in turn.
    """

    wake: Count = 100
    """The activating token may wake this many agents, plus `wake_per_hit` for each hit that is asked for."""
    wake_per_hit: Count = 4
    """See `wake`."""
    wake_share: Share = 0.005
    """It may also wake this share of the collection, or of 200,000, since a large one has more near misses."""
    doubt: NonNegative = 2.6
    """A score may exceed its activation by this many standard deviations of what those heard showed."""

    def start(self, search: Search) -> None:
        self.begin(search)
        top = search.top or search.least
        self.is_woken = np.zeros(search.size, bool)
        self.budget = self.wake + self.wake_per_hit * top + int(self.wake_share * min(search.size, SHARED_UP_TO))
        self.group = self.activated(search, self.budget)
        # Later tokens recruit a few of their own, in case the earliest one misleads.
        later = search.query[1 : 1 + LATER_TOKENS]
        recruits = [search.group(later[i], (top + SPARE_AGENTS) // 2).agents for i in range(len(later))]
        self._wake(search, np.concatenate([self.group.agents[: top + SPARE_AGENTS], *recruits]))

    def hear(self, search: Search, tokens: Tokens) -> None:
        self.score(search, tokens)
        # Once all that are awake have been heard out, any that could still make the list are woken.
        while not search.remaining[self.woken].any() and len(hopeful := self._hopeful(search)):
            # At most doubling, since each batch raises the bar and sharpens the estimate.
            self._wake(search, hopeful[: len(self.woken)])

    def _wake(self, search: Search, agents: Array) -> None:
        self.is_woken[agents] = True
        self.woken = np.flatnonzero(self.is_woken)
        search.wake(agents)

    def _hopeful(self, search: Search) -> Array:
        """The members of the group that could still make the list, and are still asleep."""
        heard = self.is_woken[self.group.agents]
        if not heard.any():
            return self.group.agents
        bar = -np.inf if search.min_score is None else search.min_score
        ranked = np.sort(search.scores[self.woken])
        if search.top and len(ranked) >= search.top:
            bar = max(bar, ranked[-search.top])
        if search.least:
            bar = min(bar, ranked[-min(search.least, len(ranked))])
        surprise = search.scores[self.group.agents[heard]] - self.group.activation[heard]
        needed = bar - surprise.mean() - max(self.doubt * surprise.std(), LEAST_DOUBT)

        def more_outside() -> bool:
            return len(self.group.agents) == self.budget < search.size and self.group.activation[-1] >= needed

        while search.top is None and more_outside():
            self.budget *= 4
            self.group = self.activated(search, self.budget)
        search.truncated = bool(more_outside())
        hopeful: Array = self.group.agents[(self.group.activation >= needed) & ~self.is_woken[self.group.agents]]
        return hopeful
