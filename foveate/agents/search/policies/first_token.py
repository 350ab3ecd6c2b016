"""The paper's token flow, with nothing added."""

import numpy as np

from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import sparse_zeros
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, Fraction, NonNegative, Share, parameters


@parameters(PolicyError)
class FirstToken:
    """Only the earliest FOA activates, relevance falls with rank, and incompatible tokens are delayed.

    Each of the query's FOAs keeps its best match. Ranks i and j add cosine × modulation^(i + j), over
    what a perfect copy would score.
    """

    wake: Count = 100
    """The activating FOA wakes this many agents, plus `wake_per_hit` for each hit that is asked for."""
    wake_per_hit: Count = 2
    """See `wake`."""
    modulation: Fraction = 0.9
    """Each FOA counts this much, against the one that fired before it."""
    compatible: Share = 0.3
    """A token whose best cosine with the query is below this delays its agent."""
    delay_ms: NonNegative = 50.0
    """The length of that delay."""

    def start(self, search: Search) -> None:
        if not len(foas := search.query.foas):
            return
        self.relevance = np.where(search.query.is_gist, 0, self.modulation**search.query.ranks)
        self.matched = sparse_zeros((search.size, len(search.query)), np.float32)
        budget = self.wake + self.wake_per_hit * search.top if search.top else search.size
        group = search.group(foas[0], budget).agents
        search.truncated = len(group) == budget < search.size
        search.wake(group)

    def hear(self, search: Search, tokens: Tokens) -> None:
        foas = tokens.foas
        agents, likeness = foas.agents, search.compare(foas)
        # No pair may count for more than the query's own FOA would in a perfect copy.
        weights = np.minimum(self.modulation ** foas.ranks[:, None], self.relevance) * self.relevance
        np.maximum.at(self.matched, agents, (likeness * weights).astype(np.float32))
        search.scores[agents] = self.matched[agents].sum(axis=1) / (self.relevance**2).sum()
        search.delay(agents[likeness.max(axis=1) < self.compatible], self.delay_ms)
