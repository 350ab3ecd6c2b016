"""What a worker process does with a task."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foveate.collection.collection import Collection
from foveate.core.cores import using_cores
from foveate.core.errors import FoveateError, PolicyError
from foveate.core.labels import Labels
from foveate.plugins.identity import identity
from foveate.plugins.registry import METHODS, Kind, resolve
from foveate.scenarios.metrics.fixations import run_trial, run_viewing
from foveate.scenarios.metrics.labels import run_labelling, score_concept
from foveate.scenarios.metrics.people import run_baseline
from foveate.scenarios.metrics.records import Record, Task
from foveate.scenarios.metrics.retrieval import run_query


@dataclass(frozen=True)
class Site:
    """Where a worker finds the data."""

    folder: Path
    index: Path | None
    threads: int | None


_open: dict[tuple[Site, str], Collection] = {}
_labelled: dict[tuple[Site, str], Labels] = {}


def perform(site: Site, task: Task) -> Record:
    started = time.perf_counter()
    task = replace(task, options=task.options | checked_plugins(task))
    with using_cores(site.threads):
        if "baseline" in task.options:
            record = run_baseline(site.folder, task)
        elif task.kind == "search":
            record = run_query(_collection(site, task), task)
        elif task.kind == "label":
            record = score_concept(_labels(site, task), task)
        else:
            record = (run_trial if task.kind == "explore" else run_viewing)(site.folder, task)
    record.wall_ms = round(1000 * (time.perf_counter() - started), 2)
    return record


def checked_plugins(task: Task) -> dict[str, Any]:
    """Made once for the task, and only if their files still say what the run's key was made from."""
    return {kind: _unedited(kind, task) for kind in METHODS if kind in task.options}


def _unedited(kind: Kind, task: Task) -> Any:
    spec = task.options[kind]
    members = spec if isinstance(spec, list) else [spec]
    names = [each.get("name") if isinstance(each, Mapping) else each for each in members]
    from_file = any(isinstance(name, str) and name.rpartition(":")[0].endswith(".py") for name in names)
    edited = PolicyError(f"the file of the {kind} was edited during the run. Run again")
    try:
        plugins = [resolve(kind, each) for each in members]
    except FoveateError as error:
        if not from_file:
            raise
        # It loaded when the run was planned, so an editor has emptied it, or written half of it.
        raise edited from error
    if from_file and {identity(kind, each) for each in plugins} != set(task.identities[kind]):
        raise edited
    return plugins if isinstance(spec, list) else plugins[0]


def _labels(site: Site, task: Task) -> Labels:
    """One labelling answers all the cases of a run, which arrive one after another."""
    if (key := (site, task.run)) not in _labelled:
        _labelled.clear()
        _labelled[key] = run_labelling(_collection(site, task), task)
    return _labelled[key]


def _collection(site: Site, task: Task) -> Collection:
    """The latest stays open, since tasks arrive one configuration after another."""
    model, detector = task.options["model"], task.options.get("detector")
    key = site, identity("model", model) + (identity("detector", detector) if detector else "")
    if key not in _open:
        while _open:
            _open.popitem()[1].close()
        _open[key] = Collection(site.folder, site.index, model, site.threads, videos=False, detector=detector)
    return _open[key]
