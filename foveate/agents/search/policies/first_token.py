"""The paper's token flow, with nothing added."""

import numpy as np

from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, Fraction, NonNegative, Share, parameters


@parameters(PolicyError)
class FirstToken:
    """The query's FOAs arrive in time: the earliest activates a group, and those that fit it badly are delayed.

    Each of the query's FOAs keeps its best match in an image. Ranks i and j add cosine × modulation^(i + j), over
    what a perfect copy would score. The query's ranks are those of arrival, so a delay costs a FOA relevance.
    """

    wake: Count = 100
    """The activating FOA wakes this many agents, plus `wake_per_hit` for each hit that is asked for."""
    wake_per_hit: Count = 2
    """See `wake`."""
    modulation: Fraction = 0.9
    """Each FOA counts this much, against the one that came before it."""
    compatible: Share = 0.3
    """A FOA of the query is delayed, once, if its best cosines in the leading images average less than this."""
    leaders: Count = 5
    """How many images lead. They are the search's present interpretation of the query."""
    delay_ms: NonNegative = 300.0
    """The length of that delay. It changes a rank only if it is longer than the time between two FOAs."""

    def start(self, search: Search) -> None:
        self.stored: Tokens | None = None
        self.relevance = np.zeros(len(search.query))
        """Of each of the query's tokens. It is 0 until the token has been accepted."""
        self.delayed = np.zeros(len(search.query), bool)

    def hear_query(self, search: Search, tokens: Tokens) -> None:
        foas = tokens.foas
        for row, place in enumerate(search.places(foas)):
            if not self.relevance.any():
                self._activate(search, foas[row])
            elif self.delay_ms and not self.delayed[place] and self._support(search, place) < self.compatible:
                self.delayed[place] = True
                search.delay_query(foas[row], self.delay_ms)
                continue
            self.relevance[place] = max(self.modulation ** np.count_nonzero(self.relevance), np.finfo(float).tiny)
            self._score(search)

    def hear(self, search: Search, tokens: Tokens) -> None:
        if len(foas := tokens.foas):
            self.stored = Tokens.joined([self.stored, foas]) if self.stored else foas
            self._score(search)

    def _activate(self, search: Search, foa: Tokens) -> None:
        budget = self.wake + self.wake_per_hit * search.top if search.top else search.size
        group = search.group(foa, budget).agents
        search.truncated = len(group) == budget < search.size
        search.wake(group)
        # In the paper only the query takes time. The images are a store in which its missing tokens are sought.
        search.hasten(group, np.inf)

    def _support(self, search: Search, place: int) -> float:
        """How well the leading images match one of the query's tokens."""
        if not self.stored:
            return 1
        agents = np.unique(self.stored.agents)
        leading = agents[np.argsort(-search.scores[agents], kind="stable")[: self.leaders]]
        likeness = search.compare(self.stored)[:, place]
        support = float(np.mean([likeness[self.stored.agents == agent].max() for agent in leading]))
        search.record("support from the leaders", support)
        return support

    def _score(self, search: Search) -> None:
        if not (stored := self.stored):
            return
        agents, rows = np.unique(stored.agents, return_inverse=True)
        # No pair may count for more than the query's own FOA would in a perfect copy.
        weights = np.minimum(self.modulation ** stored.ranks[:, None], self.relevance) * self.relevance
        matched = np.zeros((len(agents), len(search.query)))
        np.maximum.at(matched, rows, search.compare(stored) * weights)
        search.scores[agents] = matched.sum(axis=1) / (self.relevance**2).sum()
