"""What a worker process does with a task."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foveate.core.cores import using_cores
from foveate.core.errors import PolicyError
from foveate.library.collection import Collection
from foveate.plugins.identity import identity
from foveate.plugins.registry import FILE_MODULES, METHODS, resolve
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
    task = replace(task, options=task.options | checked_plugins(task))
    with using_cores(site.threads):
        if task.kind == "search":
            record = run_query(_collection(site, task.options["model"]), task)
        else:
            record = (run_trial if task.kind == "explore" else run_viewing)(site.folder, task)
    record.wall_ms = round(1000 * (time.perf_counter() - started), 2)
    return record


def checked_plugins(task: Task) -> dict[str, Any]:
    """Made once for the task, and only if their files still say what the run's key was made from."""
    plugins = {kind: resolve(kind, task.options[kind]) for kind in METHODS if kind in task.options}
    for kind, plugin in plugins.items():
        from_a_file = plugin is not task.options[kind] and type(plugin).__module__.startswith(FILE_MODULES)
        if from_a_file and identity(kind, plugin) != task.identities[kind]:
            raise PolicyError(f"the file of the {kind} was edited during the run. Run again")
    return dict(plugins.items())


def _collection(site: Site, spec: object) -> Collection:
    """The latest stays open, since tasks arrive one configuration after another."""
    model = resolve("model", spec)
    key = site, identity("model", model)
    if key not in _open:
        while _open:
            _open.popitem()[1].close()
        _open[key] = Collection(site.folder, site.index, model, site.threads)
    return _open[key]
