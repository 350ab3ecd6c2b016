"""How many cores one piece of work may use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_allowed: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    """The limit set by `using_cores`, or else every core that this process may run on."""
    return _allowed.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Images encoded side by side get a core each; a lone query gets them all."""
    previous = _allowed.set(count or _allowed.get())
    try:
        yield
    finally:
        _allowed.reset(previous)


def in_order(work: Callable[[T], R], jobs: Iterable[T], threads: int, ahead: int = 1) -> Generator[R, None, None]:
    """As a pool's `map`, but only `ahead` jobs a thread are begun before their turn, so that memory does not grow."""
    pool = ThreadPoolExecutor(threads, "foveate")
    flying: deque[Future[R]] = deque()
    try:
        for job in jobs:
            flying.append(pool.submit(work, job))
            if len(flying) > ahead * threads:
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _QuietBlas:
    """Keeps BLAS to one thread while any of our work runs.

    Its matrices here are small, and its idle threads spin, which halves the speed of the network that runs next.
    """

    def __init__(self) -> None:
        self._mutex, self._users = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._mutex:
            if not self._users:
                limited, self._released = threading.Event(), threading.Event()
                self._holder = threading.Thread(target=_hold_limit, args=(limited, self._released), daemon=True)
                self._holder.start()
                limited.wait()
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._mutex:
            self._users -= 1
            if not self._users:
                self._released.set()
                self._holder.join(1)


def _hold_limit(limited: threading.Event, released: threading.Event) -> None:
    """threadpoolctl heeds only the thread that set a limit, and our work may begin and end on different ones."""
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            limited.set()
            released.wait()
    finally:
        limited.set()


_thread_pools = cache(ThreadpoolController)
quiet_blas = _QuietBlas()
