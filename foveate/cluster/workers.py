"""Worker processes. Only a process can be stopped when a policy never finishes."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress

import psutil
from loky import ProcessPoolExecutor

IDLE_SECONDS = 3


def await_start(executor: Executor) -> None:
    """Starting up should not count against the first task's time."""
    executor.submit(os.getpid).result()


@contextmanager
def workers(count: int) -> Iterator[Executor]:
    """loky needs no main guard, and can send a class that was defined in a script or notebook."""
    # To loky, a worker that loads its networks has sprung a leak, and would be restarted.
    env = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(1 << 50)}
    executor, idle = ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=env), False
    try:
        executor.submit(os.getpid)  # This starts them, while the caller gets on with other things.
        yield executor
        with suppress(TimeoutError, BrokenExecutor):
            idle = bool(executor.submit(os.getpid).result(IDLE_SECONDS))
    finally:
        # A killed worker never gives back its semaphores, so only one that may be stuck is killed.
        executor.shutdown(kill_workers=not idle)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def watch() -> None:
        # Not by getppid, which on Windows goes on naming a parent that has ended.
        with suppress(psutil.NoSuchProcess):
            run = psutil.Process(parent)
            while run.is_running() and run.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
