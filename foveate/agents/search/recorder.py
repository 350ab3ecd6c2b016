"""Writing a search's trace."""

import math
from collections.abc import Sequence

from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.query import Query
from foveate.agents.search.tokens import Tokens
from foveate.core.boxes import Box
from foveate.core.clock import Clock
from foveate.core.trace import Event, Kind
from foveate.store.ann.snapshot import Searchable

DIGITS = 4


class Recorder:
    """Events are added as they happen, so they are in the order of the clock. If it is off, none is kept."""

    def __init__(self, clock: Clock, snapshot: Searchable, query: Query, on: bool) -> None:
        self._clock, self._snapshot, self._query, self.on = clock, snapshot, query, on
        self._names: dict[bytes, str] = {}
        self.events: list[Event] = []
        self._scores: dict[int, float] = {}
        self._unscored: dict[int, int] = {}
        """For each agent whose token or look the policy is hearing, that event's place."""

    def introduce(self, agents: Sequence[ImageAgent]) -> None:
        """Look up the names of agents that may come to act."""
        if self.on:
            self._names |= self._snapshot.names([agent.key for agent in agents])

    def name(self, agent: ImageAgent | None) -> str:
        return self._names.get(agent.key, "") if agent else ""

    def add(self, event: Event) -> None:
        if self.on:
            self.events.append(event)

    def act(
        self,
        kind: Kind,
        agent: ImageAgent | None,
        token: int | None = None,
        value: float | None = None,
        box: Box | None = None,
        match: int | None = None,
        name: str | None = None,
    ) -> None:
        if self.on:
            if agent and kind in ("emit", "look"):
                self._unscored[agent.number] = len(self.events)
            rounded = round(value, DIGITS) if value is not None and math.isfinite(value) else None
            self.add(Event(self._clock.now_ms, kind, self.name(agent), token, rounded, box, match, name=name))

    def arrivals(self, tokens: Tokens) -> None:
        """Of the query's own tokens."""
        for row, fire_ms in zip(tokens.rows.tolist(), tokens.fire_ms.tolist(), strict=True) if self.on else ():
            self.act("query", None, row, fire_ms, self._query.extent(row))

    def emissions(self, tokens: Tokens, agents: dict[int, ImageAgent]) -> None:
        if not self.on:
            return
        cosines = self._query.cosines(tokens)
        best, matches = cosines.max(axis=1).tolist(), self._query.tokens.rows[cosines.argmax(axis=1)].tolist()
        for number, row, cosine, match in zip(tokens.agents.tolist(), tokens.rows.tolist(), best, matches, strict=True):
            self.act("emit", agents[number], row, cosine, agents[number].path.box(row), match)

    def scores(self, agents: Sequence[ImageAgent], scores: Sequence[float], cause: str | None = None) -> None:
        """A score that has changed goes with the token or look just heard, or else into an event of its own."""
        for agent, exact in zip(agents, scores, strict=True):
            if (score := round(exact, DIGITS)) != self._scores.get(agent.number) and math.isfinite(score):
                self._scores[agent.number] = score
                if (place := self._unscored.get(agent.number)) is None:
                    self.add(Event(self._clock.now_ms, "score", self.name(agent), score=score, name=cause))
                else:
                    self.events[place] = self.events[place]._replace(score=score)
        self._unscored.clear()
