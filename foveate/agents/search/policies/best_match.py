"""Order-free matching, which `exhaustive` applies to everyone and `rank-order` to as few as it can."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.agents.search.boxes import BoxRule
from foveate.agents.search.policies.look_policy import LookPolicy
from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array, sparse_zeros
from foveate.core.errors import PolicyError
from foveate.core.parameters import Fraction, Share, parameters
from foveate.store.ann.snapshot import Group

UNKNOWN_FOA = 2
"""An agent outside the FOA's group is taken to lie this many standard deviations below the group's weakest."""


@parameters(PolicyError)
class BestMatch(LookPolicy):
    """An agent's score is the weighted mean, over the query's tokens, of the best cosine it has emitted."""

    gist: Share = 0.3
    """The gist's share of a whole-image score."""
    modulation: Fraction = 0.95
    """Each of the query's FOAs counts this much, against the one that fired before it."""
    expansion: Annotated[int, Field(ge=0, le=100)] = 12
    """A box or words are pulled towards its closest tokens in this many images."""
    context: Share = 0.3
    """The gist's share of the score for a box or words, if the model can tell how much a gist suggests a thing."""
    part_of: Fraction = BoxRule().part_of
    """A token belongs in its neighbour's box if it has this share of the best token's cosine."""
    another: Fraction = BoxRule().another
    """One with this share elsewhere is another instance."""

    def begin(self, search: Search) -> None:
        search.box_rule = BoxRule(self.part_of, self.another)
        # This is query expansion. It is skipped once the user has marked examples, which say more than guessed ones.
        search.prime(self.expansion if search.liked <= 1 else 0)
        self.weights = self._weights(search.query)
        self.best = sparse_zeros((search.size, len(search.query)), np.float32)
        self.context_share = self.context * search.has_context
        self.suggested = sparse_zeros(search.size, np.float32)

    def activated(self, search: Search, size: int) -> Group:
        """The earliest token's group. With context, an agent's activation joins its FOA's and its gist's.

        An agent that is missing from one of the two groups is given a low estimate for that part.
        """
        by_token = search.group(search.query[0], size)
        if not self.context_share or not len((by_gist := search.context_group(size)).agents):
            return by_token
        agents = np.union1d(by_token.agents, by_gist.agents)
        activation = np.zeros(len(agents))
        for group, share, below in ((by_token, 1 - self.context_share, UNKNOWN_FOA), (by_gist, self.context_share, 0)):
            missing = group.activation[-1] - below * group.activation.std() if len(group.agents) else 0
            known = np.full(len(agents), missing)
            known[agents.searchsorted(group.agents)] = group.activation
            activation += share * known
        strongest = np.argsort(-activation, kind="stable")[:size]
        return Group(agents[strongest], activation[strongest])

    def _weights(self, query: Tokens) -> Array:
        """One for each of the query's tokens. They sum to 1."""
        by_rank = np.where(query.is_gist, 0, self.modulation ** query.ranks.clip(0))
        if not by_rank.any():
            return query.is_gist * 1.0
        share = self.gist if query.is_gist.any() else 0
        weights: Array = query.is_gist * share + by_rank * ((1 - share) / by_rank.sum())
        return weights

    def score(self, search: Search, tokens: Tokens) -> Array:
        """Update the scores of the agents whose tokens these are, and return those agents."""
        agents, likeness = tokens.agents, search.compare(tokens)
        # An agent's tokens of one tick arrive side by side.
        starts = np.flatnonzero(np.concatenate([[True], agents[1:] != agents[:-1]]))
        speakers: Array = agents[starts]
        self.best[speakers] = best = np.maximum(self.best[speakers], np.maximum.reduceat(likeness, starts))
        if self.context_share and len(gists := tokens[tokens.is_gist]):
            self.suggested[gists.agents] = search.context(gists)
        share = self.context_share
        search.scores[speakers] = (1 - share) * (best @ self.weights) + share * self.suggested[speakers]
        return speakers


@parameters(PolicyError)
class Exhaustive(BestMatch):
    """Wakes everyone and hears all their stored tokens: the oracle for the other coordinators."""

    def start(self, search: Search) -> None:
        self.begin(search)
        search.wake(search.everyone())

    def hear(self, search: Search, tokens: Tokens) -> None:
        self.score(search, tokens)
