"""An image that has been read from the store, with its tokens."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Sequence

import numpy as np

from foveate.agents.search.emission import Emission, emission_times
from foveate.agents.search.tokens import Tokens, TokenTable, emitted_columns
from foveate.core.clock import LONGEST_MS, TICK_MS, Clock, tick_at
from foveate.core.scanpath import Scanpath
from foveate.store.ann.snapshot import Searchable


class ImageAgent:
    """Emits its tokens at their fire times, counted from its waking, plus whatever delay it has been given."""

    def __init__(self, number: int, key: bytes, path: Scanpath, tokens: Tokens, ticks: list[int]) -> None:
        self.number, self.key, self.path = number, key, path
        self.tokens = tokens
        """In the order in which they fire, without any that the emission withholds."""
        self.silenced = False
        self.similar: bool | None = None
        self.after: int | None = None
        """The coordinator's verdict, and how many FOAs it came after."""
        self._ticks, self._sent, self._lag = ticks, 0, 0
        self._parked: asyncio.Future[None] | None = None

    @property
    def emitted(self) -> Tokens:
        return self.tokens[: self._sent]

    @property
    def unsent(self) -> Tokens:
        return self.tokens[self._sent :]

    def wake(self, clock: Clock, emit: Callable[[Tokens], None]) -> None:
        """One that was silenced in an earlier round goes on from where it stopped."""
        self.silenced, self.similar, self.after = False, None, None
        self._lag = clock.tick - (self._ticks[self._sent - 1] if self._sent else 0)
        clock.spawn(self._live(clock, emit))

    def delay(self, ms: float) -> None:
        self._lag += tick_at(ms)

    def hasten(self, ms: float, clock: Clock) -> None:
        """Whatever is then overdue comes within this tick."""
        self._lag -= tick_at(ms)
        if self._parked:
            clock.recall(self._parked, self.number)

    def ask_to_look(self, clock: Clock, ask: "Callable[[ImageAgent], None]") -> None:
        """At the next tick, plus whatever delay it is given from now on."""

        async def wait() -> None:
            while clock.tick < self._lag:
                await self._park(clock, self._lag)
            ask(self)

        self._lag = clock.tick + 1
        clock.spawn(wait())

    def _park(self, clock: Clock, tick: int) -> "asyncio.Future[None]":
        self._parked = clock.until(max(tick, clock.tick), self.number)
        return self._parked

    async def _live(self, clock: Clock, emit: Callable[[Tokens], None]) -> None:
        while self._sent < len(self._ticks) and not self.silenced:
            await self._park(clock, self._ticks[self._sent] + self._lag)
            # If a delay came while it was parked, nothing is due yet and it parks again.
            due = bisect_right(self._ticks, clock.tick - self._lag, self._sent)
            if due > self._sent and not self.silenced:
                emit(self.tokens[self._sent : due])
                self._sent = due


def load_agents(
    numbers: Sequence[int], snapshot: Searchable, emission: Emission, seed: int, table: TokenTable
) -> list[ImageAgent]:
    """Their tokens lie side by side in one table, so that a whole tick's can be compared at once."""
    owners = np.array(numbers)
    keys, paths, lengths = snapshot.load(owners)
    times = emission_times(emission, paths, [seed << 64 | int.from_bytes(key[:8]) for key in keys])
    tokens = table.append(emitted_columns(owners, paths, times, lengths=lengths))
    ticks = np.ceil(tokens.fire_ms.clip(max=LONGEST_MS) / TICK_MS).astype(int).tolist()
    ends = np.cumsum([np.isfinite(each).sum() for each in times]).tolist()
    return [
        ImageAgent(number, key, path, tokens[start:end], ticks[start:end])
        for number, key, path, start, end in zip(numbers, keys, paths, [0, *ends], ends, strict=False)
    ]
