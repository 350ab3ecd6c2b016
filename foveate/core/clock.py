"""Virtual time for asyncio tasks."""

import asyncio
import heapq
import math
from collections.abc import Coroutine
from typing import Any

TICK_MS = 10
LONGEST_MS = 1e15
"""Longer times count as this, so that a tick always fits an integer of 64 bits."""


def tick_at(time_ms: float) -> int:
    """The first tick at or after a time."""
    return math.ceil(min(time_ms, LONGEST_MS) / TICK_MS)


class Clock:
    """Releases one whole tick at a time, and moves on only when every agent is parked or done.

    So the order of events never depends on the wall clock, even while an agent awaits real work.
    """

    def __init__(self) -> None:
        self.tick = 0
        self._parked: dict[int, list[tuple[int, asyncio.Future[None]]]] = {}
        self._ticks: list[int] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._running = 0
        self._quiet = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._failure: Exception | None = None

    @property
    def now_ms(self) -> int:
        return self.tick * TICK_MS

    def spawn(self, life: Coroutine[Any, Any, None]) -> None:
        self._running += 1
        task = self._loop.create_task(life)
        task.add_done_callback(self._finish)
        self._tasks.append(task)

    def until(self, tick: int, key: int) -> "asyncio.Future[None]":
        """Park the calling agent. Within a tick, agents resume in the order of their keys."""
        future = self._loop.create_future()
        self.visit(tick)
        self._parked[tick].append((key, future))
        self._rest()
        return future

    def visit(self, tick: int) -> None:
        """Have the clock stop at this tick, even if no agent waits for it."""
        if tick not in self._parked:
            self._parked[tick] = []
            heapq.heappush(self._ticks, tick)

    def recall(self, parked: "asyncio.Future[None]", key: int) -> None:
        """Have a parked agent resume within this tick, instead of when it asked to."""
        self.visit(self.tick)
        self._parked[self.tick].append((key, parked))

    async def advance(self, last_tick: float = math.inf) -> bool:
        """Run the next tick that anyone waits for. False if there is none up to `last_tick`."""
        await self._settle()
        if not self._ticks or self._ticks[0] > last_tick:
            return False
        self.tick = heapq.heappop(self._ticks)
        for _, future in sorted(self._parked.pop(self.tick), key=lambda parked: parked[0]):
            # One that was recalled has resumed already.
            if not future.done():
                self._running += 1
                future.set_result(None)
        await self._settle()
        return True

    async def stop(self) -> None:
        """End every agent that still lives. Others may then be spawned."""
        alive = [task for task in self._tasks if task.cancel()]
        if alive:
            await asyncio.wait(alive)
        self._parked, self._ticks, self._tasks, self._running = {}, [], [], 0
        self._failure = None

    async def _settle(self) -> None:
        if self._running and not self._failure:
            self._quiet.clear()
            await self._quiet.wait()
        if self._failure:
            raise self._failure

    def _finish(self, task: "asyncio.Task[None]") -> None:
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._failure = self._failure or error
            self._quiet.set()
        self._rest()

    def _rest(self) -> None:
        self._running -= 1
        if not self._running:
            self._quiet.set()
