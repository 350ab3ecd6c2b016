"""Running a scenario from start to report."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from foveate.cluster.connection import connected
from foveate.cluster.workers import workers
from foveate.collection.collection import Collection
from foveate.core.cores import cores
from foveate.core.errors import FoveateError, InputError, ModelError, PolicyError
from foveate.core.logs import log
from foveate.core.options import Counting, checked
from foveate.core.tasks import Progress
from foveate.formats.outputs import check_outputs
from foveate.plugins.registry import METHODS, resolve
from foveate.scenarios.data.dataset import load_dataset
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.report.outputs import write_outputs
from foveate.scenarios.run.journal import Journal, check_output_folder, open_journal
from foveate.scenarios.run.pool import Pool, local_pool
from foveate.scenarios.run.study import Run, Study
from foveate.scenarios.run.worker import Site
from foveate.scenarios.spec.plan import describe, make_plan

Bars = Callable[[str, str], AbstractContextManager[Progress]]
"""Given what is being done and its unit, opens a progress bar."""
NOTES_SHOWN = 10


def run(
    scenario: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    jobs: int = 1,
    overrides: Mapping[str, Any] | None = None,
    index: str | os.PathLike[str] | None = None,
    ray: str | None = None,
    bars: Bars | None = None,
) -> dict[str, Any]:
    """Run a scenario file, or the same as a mapping, and return its summary. Finished work in `out` is reused.

    `overrides` sets keys such as `model.size`. A plug-in may be given there as an object.
    """
    jobs = checked(Counting, jobs, "jobs")
    plan = make_plan(scenario, overrides or {})
    folder = output_folder(plan.document.name, out)
    check_output_folder(folder)
    bars = bars or (lambda doing, unit: nullcontext(lambda done, total: None))
    with ExitStack() as stack:
        local = None if ray else stack.enter_context(workers(jobs))
        study = Study(plan, load_dataset(plan))
        stack.enter_context(connected(ray) if ray else nullcontext())
        journal = stack.enter_context(open_journal(folder))
        check_outputs(journal.outputs(), plan.inputs())
        if out is None:
            journal.claim(plan.folder / Path(plan.document.name).name)
        study.index = _encode(study, index, ray, bars)
        site = Site(study.data.images.folder, study.index, max(cores() // jobs, 1))
        notes = study.data.notes
        for note in notes[:NOTES_SHOWN] + [f"and {len(notes) - NOTES_SHOWN} more notes"] * (len(notes) > NOTES_SHOWN):
            log.warning(note)
        total = len(study.all_runs()) * len(study.data.cases)
        done = sum(len(journal.done(each.key)) for each in study.all_runs())
        if done < total:
            with _pool(study, site, local, jobs) as pool, bars("Running", "cases") as progress:
                for count, _ in enumerate(_work(study, pool, journal), done + 1):
                    progress(min(count, total), total)
        return write_outputs(study, journal)


def output_folder(scenario: str | os.PathLike[str], out: str | os.PathLike[str] | None) -> Path:
    return Path(out) if out is not None else Path("runs") / Path(scenario).stem


def _pool(study: Study, site: Site, local: Executor | None, jobs: int) -> AbstractContextManager[Pool]:
    if local:
        return local_pool(local, jobs, site)
    from foveate.scenarios.run.remote import cluster_pool

    return cluster_pool(study, site)


def _encode(study: Study, index: str | os.PathLike[str] | None, ray: str | None, bars: Bars) -> Path | None:
    """Index once for each distinct model. Returns the index's folder."""
    if study.scenario.task not in ("search", "label"):
        return None
    models = {each.identities["model"]: each.options["model"] for each in study.plan.configurations}
    for model in models.values():
        with (
            Collection(study.data.images.folder, index, resolve("model", model), videos=False) as photos,
            bars("Indexing", "images") as progress,
        ):
            report = photos.update(progress, ray, refit=True)
        if report.incomplete:
            raise ModelError(report.incomplete)
    study.data.notes += [
        f"{path.relative_to(photos.folder)} can never be found: {reason}" for path, reason in report.skipped
    ]
    return photos.index


def _work(study: Study, pool: Pool, journal: Journal) -> Iterator[None]:
    """Yield as each case is finished and kept. Each worker has one more waiting, so that it is never idle."""
    waiting = (
        (each, place)
        for each in study.all_runs()
        for place in sorted(set(range(len(study.data.cases))) - journal.done(each.key))
    )
    flying: dict[Future[Record], tuple[Run, int]] = {}
    started: dict[Future[Record], float] = {}
    limit = study.scenario.timeout_s * (len(study.data.images.names) if study.scenario.task == "label" else 1)

    def send(count: int) -> None:
        for job in islice(waiting, count):
            flying[pool.send(study.task(*job))] = job

    send(2 * pool.size)
    # The plotting library takes a second to load, which this process would otherwise spend waiting.
    import_module("foveate.scenarios.report.page")
    while flying:
        # The oldest are running, and the rest wait their turn.
        started = {future: started.get(future, time.monotonic()) for future in islice(flying, pool.size)}
        oldest = next(iter(flying))
        finished = wait(flying, max(started[oldest] + limit - time.monotonic(), 0), FIRST_COMPLETED).done
        if not finished:
            raise _failure(study, *flying[oldest], f"it did not finish within timeout_s, {limit:g} seconds")
        for future in sorted((each for each in flying if each in finished), key=lambda each: bool(each.exception())):
            each, place = flying.pop(future)
            try:
                journal.add(each.key, place, future.result())
            except FoveateError as error:
                raise _failure(study, each, place, str(error), type(error)) from error
            except BrokenExecutor as error:
                raise _failure(study, each, place, "its worker process died") from error
            send(1)
            yield


def _failure(study: Study, each: Run, place: int, cause: str, kind: type[FoveateError] = PolicyError) -> FoveateError:
    options = each.configuration.options
    plugins = ", ".join(f"{key} {describe(value)}" for key, value in options.items() if key in METHODS)
    return (InputError if issubclass(kind, InputError) else kind)(
        f"on {study.data.cases[place]}, with {plugins} and seed {each.seed}: {cause}. Finished results are kept"
    )
