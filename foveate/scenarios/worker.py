"""What a worker process does with a task."""

import time
from dataclasses import dataclass
from pathlib import Path

from foveate.core.cores import using_cores
from foveate.library.collection import Collection
from foveate.plugins.identity import identity
from foveate.plugins.registry import resolve
from foveate.scenarios.records import Record, Task
from foveate.scenarios.score_looking import run_trial, run_viewing
from foveate.scenarios.score_search import run_query


@dataclass(frozen=True)
class Site:
    """Where a worker finds the data."""

    folder: Path
    index: Path | None
    threads: int | None


_open: dict[tuple[Site, str], Collection] = {}


def perform(site: Site, task: Task) -> Record:
    started = time.perf_counter()
    with using_cores(site.threads):
        if task.kind == "search":
            record = run_query(_collection(site, task.options["model"]), task)
        else:
            record = (run_trial if task.kind == "explore" else run_viewing)(site.folder, task)
    record.wall_ms = round(1000 * (time.perf_counter() - started), 2)
    return record


def _collection(site: Site, spec: object) -> Collection:
    """The latest stays open, since tasks arrive one configuration after another."""
    model = resolve("model", spec)
    key = site, identity("model", model)
    if key not in _open:
        while _open:
            _open.popitem()[1].close()
        _open[key] = Collection(site.folder, site.index, model, site.threads)
    return _open[key]
