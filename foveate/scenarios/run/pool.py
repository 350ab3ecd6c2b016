"""Where a study's tasks are sent."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import NamedTuple

from foveate.cluster.workers import await_start
from foveate.scenarios.metrics.records import Record, Task
from foveate.scenarios.run.worker import Site, perform


class Pool(NamedTuple):
    send: Callable[[Task], Future[Record]]
    size: int


@contextmanager
def local_pool(executor: Executor, jobs: int, site: Site) -> Iterator[Pool]:
    await_start(executor)
    yield Pool(lambda task: executor.submit(perform, site, task), jobs)
