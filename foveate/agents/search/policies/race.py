"""A race of leaky accumulators that inhibit each other, after Usher and McClelland."""

import math

import numpy as np

from foveate.agents.search.policies.best_match import BestMatch
from foveate.agents.search.search import Search
from foveate.agents.search.tokens import Tokens
from foveate.core.arrays import Array, sparse_zeros
from foveate.core.clock import TICK_MS
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, Fraction, NonNegative, Positive, Share, parameters

MOST_STEPS = 10
"""A tick is at most this many intervals long, even if all the FOAs fire at once."""
MOST_WINNERS = 1 / 3
"""Of the hits that are wanted. The leaders inhibit each other too, so the weaker of them may never win."""
REACH = 0.1
"""For every match, an agent joins the race if its activation is within this of the least score that is wanted."""


@parameters(PolicyError)
class Race(BestMatch):
    """Images race to a threshold as leaky accumulators that inhibit each other. Losers are delayed, and then dropped.

    A token's evidence is what it adds to its image's score, weighted by its rank. The evidence so far drives the
    accumulator. Models fire at very different paces, so time is counted in intervals: the mean time between two FOAs.
    Scores stay on the scale of `rank-order`, so a hit has the same probability for the same tokens.
    """

    threshold: Positive = 2.0
    """The activity at which an image has won. A lower one decides sooner, and errs more."""
    winners: Count = 10
    """The search stops once this many have won, or a third of those wanted. For every match it does not stop early."""
    leak: Share = 0.05
    """The share of its activity that an accumulator loses in an interval."""
    inhibition: Share = 0.25
    """It also loses this share of the mean activity of the leaders, who are as many as the hits that are wanted."""
    recency: Fraction = 0.95
    """The evidence of each of an image's FOAs counts this much, against that of the one before."""
    hold: NonNegative = 2.0
    """An image whose activity has been inhibited to 0 is delayed by this many intervals."""
    patience: NonNegative = 4.0
    """It is dropped once it has been at 0 for more than this many."""
    wake: Count = 10
    """The earliest token wakes this many agents, plus `wake_per_hit` for each hit that is asked for."""
    wake_per_hit: Count = 2
    """See `wake`."""

    def start(self, search: Search) -> None:
        self.begin(search)
        self.runners = self._runners(search)
        self.drive = sparse_zeros(search.size)
        """By agent. The arrays below are by runner."""
        self.activity = np.zeros(len(self.runners))
        self.at_rest = np.zeros(len(self.runners))
        """For how many intervals each has been at 0."""
        self.won: list[int] = []
        self.foas, self.intervals_ms, self.stepped_ms = 0, 0.0, search.now_ms
        search.wake(self.runners)
        if not search.scores_only:
            search.record("activity: threshold", self.threshold)

    def hear(self, search: Search, tokens: Tokens) -> None:
        speakers, latest = np.unique(tokens.agents[::-1], return_index=True)
        before = search.scores[speakers]
        self.score(search, tokens)
        weights = self.recency ** tokens.ranks[::-1][latest].clip(0)
        self.drive[speakers] += weights * (search.scores[speakers] - before)
        if len(foas := tokens.foas) and not search.scores_only:
            if not self.foas:
                # The race begins with the first FOA, which also tells the pace.
                self.stepped_ms = search.now_ms
                search.set_timer(TICK_MS, "step")
            self.foas += len(foas)
            self.intervals_ms += float(foas.intervals_ms.sum())

    def hear_timer(self, search: Search, name: str) -> None:
        interval_ms = max(self.intervals_ms / self.foas, TICK_MS / MOST_STEPS)
        elapsed, self.stepped_ms = (search.now_ms - self.stepped_ms) / interval_ms, search.now_ms
        self._accumulate(search, elapsed)
        self._hold_losers(search, elapsed, interval_ms)
        over = np.flatnonzero(self.activity >= self.threshold)
        leaders = self.runners[over[np.argsort(-self.activity[over], kind="stable")]].tolist()
        self.won += [agent for agent in leaders if agent not in self.won]
        enough = search.top and len(self.won) >= min(self.winners, MOST_WINNERS * search.top)
        if enough or not search.remaining[self.runners].any():
            search.stop(self.won[0] if self.won else None)
        else:
            search.set_timer(interval_ms / 2, "step")

    def _runners(self, search: Search) -> Array:
        size = self.wake + self.wake_per_hit * (search.top or search.least)
        if search.top:
            return self.activated(search, size).agents
        least = -np.inf if search.min_score is None else search.min_score - REACH
        group = self.activated(search, budget := size)
        while len(group.agents) == budget and group.activation[-1] >= least:
            group = self.activated(search, budget := 4 * budget)
        return group.agents[: max(size, np.count_nonzero(group.activation >= least))]

    def _accumulate(self, search: Search, elapsed: float) -> None:
        """In steps of at most an interval, so that no loss is more than the activity that causes it."""
        before, drive, steps = self.activity, self.drive[self.runners], math.ceil(elapsed)
        for _ in range(steps):
            leaders = np.sort(self.activity)[-(search.top or len(drive)) :].mean()
            change = drive - self.leak * self.activity - self.inhibition * leaders
            self.activity = (self.activity + change * elapsed / steps).clip(0)
        moved = self.activity != before
        search.record("activity", self.activity[moved], self.runners[moved])

    def _hold_losers(self, search: Search, elapsed: float, interval_ms: float) -> None:
        """An image that has yet to emit a FOA has not lost, however the others stand."""
        losing = (self.activity == 0) & (search.heard[self.runners] > 0) & (search.remaining[self.runners] > 0)
        search.delay(self.runners[losing & (self.at_rest == 0)], self.hold * interval_ms)
        self.at_rest = np.where(losing, self.at_rest + elapsed, 0)
        search.decide(self.runners[self.at_rest > self.patience])
