"""An image that has been woken."""

from bisect import bisect_right

from foveate.core.clock import Clock
from foveate.core.tokens import Scanpath


class ImageAgent:
    """Emits its tokens at their fire times, plus whatever delay it has been given."""

    __slots__ = ("after", "decided", "first", "lag", "name", "number", "path", "sent", "similar", "ticks")

    def __init__(self, number: int, woken: int) -> None:
        self.number = number
        self.lag = woken
        """Ticks to add to every fire time still to come."""
        self.path: Scanpath
        self.name = ""
        self.first = 0
        """The row of its first token in the search's table."""
        self.ticks: list[int] = []
        self.sent = 0
        self.decided = False
        self.similar: bool | None = None
        self.after: int | None = None

    @property
    def emitted(self) -> range:
        return range(self.first, self.first + self.sent)

    async def live(self, clock: Clock, outbox: list[int]) -> None:
        while self.sent < len(self.ticks):
            await clock.until(self.ticks[self.sent] + self.lag, self.number)
            if self.decided:
                return
            # If a delay came while it was parked, nothing is due yet and it parks again.
            due = bisect_right(self.ticks, clock.tick - self.lag, self.sent)
            outbox.extend(range(self.first + self.sent, self.first + due))
            self.sent = due
