"""How many cores one piece of work may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
