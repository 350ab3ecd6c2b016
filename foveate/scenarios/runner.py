"""Running a scenario from start to report."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from foveate.cluster.connection import connected
from foveate.cluster.workers import workers
from foveate.collection.collection import Collection
from foveate.core.cores import cores
from foveate.core.errors import FoveateError, InputError, ModelError, PolicyError, unknown
from foveate.core.logs import log
from foveate.core.options import Counting, checked
from foveate.core.tasks import Progress
from foveate.formats.outputs import check_outputs
from foveate.plugins.registry import METHODS, resolve
from foveate.scenarios.data.dataset import load_dataset
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.report.cases import TRACED_TASKS, replay_of_case, shown_cases
from foveate.scenarios.report.outputs import write_outputs
from foveate.scenarios.report.summary import tally
from foveate.scenarios.run.journal import WORK, Journal, check_output_folder, open_journal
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
        # The pool starts only if there is work, and then serves both kinds.
        pool = cache(lambda: stack.enter_context(_pool(study, site, local, jobs)))
        _complete(study, pool, journal, study.all_runs(), range(len(study.data.cases)), bars, "Running")
        tallies = [tally(study, journal, each) for each in plan.configurations + study.baselines]
        shown = shown_cases(study, tallies)
        if plan.scenario.task in TRACED_TASKS:
            _complete(study, pool, journal, [each.with_trace() for each in shown.runs], shown.places, bars, "Tracing")
        return write_outputs(study, journal, tallies, shown)


def replay_case(folder: Path, case: int, chosen: Sequence[str], index: Path | None, bars: Bars) -> str:
    """The page that plays one case of a finished run, under the `chosen` configurations or else the first two.

    A run keeps few traces, so the case is done again. That gives the same events, unless something has changed.
    """
    if not ((folder / WORK).is_dir() and (folder / "scenario.yaml").is_file()):
        raise InputError(f"{folder} holds no finished run. Name a trace, or the folder that `foveate run` wrote")
    plan = make_plan(folder / "scenario.yaml", {})
    if plan.scenario.task not in TRACED_TASKS:
        raise InputError(f"the task {plan.scenario.task} leaves no trace. Only {' and '.join(TRACED_TASKS)} do")
    labelled = {each.label: each for each in plan.configurations}
    for label in (label for label in chosen if label not in labelled):
        raise InputError(unknown("configuration", label, labelled))
    study = Study(plan, load_dataset(plan))
    if not 1 <= case <= len(study.data.cases):
        raise InputError(f"the cases of {folder} are numbered from 1 to {len(study.data.cases)}, not {case}")
    runs = [next(study.runs(labelled[label])) for label in chosen or list(labelled)[:2]]
    with open_journal(folder) as journal, workers(1) as worker, ExitStack() as stack:
        if not all(case - 1 in journal.done(each.key) for each in runs):
            raise InputError(f"the policies, the data or foveate have changed since {folder} was run. Run it again")

        def pool() -> Pool:
            site = Site(study.data.images.folder, _encode(study, index, None, bars), cores())
            return stack.enter_context(local_pool(worker, 1, site))

        _complete(study, pool, journal, [each.with_trace() for each in runs], [case - 1], bars, "Tracing")
        return replay_of_case(journal, runs, case - 1)


def _complete(
    study: Study,
    pool: Callable[[], Pool],
    journal: Journal,
    runs: Sequence[Run],
    places: Sequence[int],
    bars: Bars,
    doing: str,
) -> None:
    """Do those of these cases of these runs that the journal lacks."""

    def missing(each: Run) -> list[int]:
        return sorted(set(places) - journal.done(each.key))

    total = len(runs) * len(places)
    if (done := total - sum(len(missing(each)) for each in runs)) < total:
        waiting, started = ((each, place) for each in runs for place in missing(each)), pool()
        with bars(doing, "cases") as progress:
            for count, _ in enumerate(_work(study, started, journal, waiting), done + 1):
                progress(min(count, total), total)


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
    models = {each.identities["model"][0]: each.options["model"] for each in study.plan.configurations}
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


def _work(study: Study, pool: Pool, journal: Journal, waiting: Iterator[tuple[Run, int]]) -> Iterator[None]:
    """Yield as each case is finished and kept. Each worker has one more waiting, so that it is never idle."""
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
