"""The files that a run leaves."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import yaml

from foveate.core.logs import log
from foveate.formats.tables import csv_text
from foveate.formats.traces import RUN_KEYS
from foveate.plugins.registry import METHODS
from foveate.scenarios.data.dataset import SOURCES
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.report.cases import ShownCases
from foveate.scenarios.report.latex import latex_table
from foveate.scenarios.report.summary import Tally, summarise
from foveate.scenarios.run.journal import Journal
from foveate.scenarios.run.study import Run, Study
from foveate.scenarios.spec.plan import Configuration, Plan, anchored_all, describe, inheriting
from foveate.scenarios.spec.schema import CASE_KEYS, USED_BY


def write_outputs(study: Study, journal: Journal, tallies: list[Tally], shown: ShownCases) -> dict[str, Any]:
    """Records are streamed from the journal, so memory does not grow with the cases."""
    from foveate.scenarios.report.page import write_report

    summary = summarise(study, tallies)
    for each in summary["configurations"]:
        if study.scenario.task == "scanpath" and study.baselines and "auc" not in each["metrics"]:
            log.warning(f"{each['label']} has no auc or nss, because its model gives no Scanpath(saliency=...).")
    metrics = list(dict.fromkeys(metric for each in tallies for metric in each.sums))
    cases = study.data.cases

    def write(name: str, pieces: Iterable[str]) -> None:
        with journal.output(name).open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.writelines(pieces)

    def records(configurations: list[Configuration] = study.plan.configurations) -> Iterator[tuple[list[Any], Record]]:
        for run in (run for configuration in configurations for run in study.runs(configuration)):
            for place, record in enumerate(journal.records(run.key)):
                yield (
                    [run.configuration.label, run.seed, place + 1, cases[place].image or cases[place].text or ""],
                    record,
                )

    def table(name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        columns = ["configuration", "seed", "case", "file", *header]
        write(name, (csv_text([row]) for part in ([columns], rows) for row in part))

    journal.clear_outputs()
    write("scenario.yaml", [yaml.safe_dump(_resolved(study.plan), sort_keys=False, allow_unicode=True)])
    for name, configurations in {"results.csv": study.plan.configurations, "baselines.csv": study.baselines}.items():
        if configurations:
            scores = (
                [*key, r.group or cases[key[2] - 1].label, *(_ratio(r, metric) for metric in metrics)]
                for key, r in records(configurations)
            )
            table(name, ["group", *metrics], scores)
    table(
        "fixations.csv",
        ["rank", "x", "y", "time_ms", "score", "agent"],
        ([*key, rank, *fixation] for key, r in records() for rank, fixation in enumerate(r.fixations)),
    )
    table("timings.csv", ["wall_ms"], ([*key, r.wall_ms] for key, r in records()))
    write(
        "trace.jsonl",
        (json.dumps(dict(zip(RUN_KEYS, key, strict=False)) | e) + "\n" for key, r in records() for e in r.trace),
    )
    if study.scenario.task == "search":
        write("trec/qrels.txt", _qrels(study))
        for number, configuration in enumerate(study.plan.configurations, 1):
            for run in study.runs(configuration):
                write(f"trec/run-{number}-seed-{run.seed}.txt", _trec_run(journal, run, f"foveate-{number}"))
    write_report(study, journal, tallies, summary, shown)
    write("table.tex", [latex_table(summary)])
    write("summary.json", [json.dumps(summary, indent=1), "\n"])
    return summary


def _ratio(record: Record, metric: str) -> float | str:
    total, count = record.metrics.get(metric, (0, 0))
    return round(total / count, 6) if count else ""


@lru_cache(maxsize=4096)
def _document(name: str) -> str:
    return quote(name, errors="surrogateescape")


def _qrels(study: Study) -> Iterator[str]:
    for number, case in enumerate(study.data.cases, 1):
        yield from (f"{number} 0 {_document(n)} 1\n" for n in study.data.truth.labelled[case.label] if n != case.image)


def _trec_run(journal: Journal, run: Run, tag: str) -> Iterator[str]:
    """TREC tools sort by score and break ties their own way, so the score column counts down the ranks."""
    for number, record in enumerate(journal.records(run.key), 1):
        for rank, (name, *_) in enumerate(record.hits, 1):
            yield f"{number} Q0 {_document(name)} {rank} {len(record.hits) + 1 - rank} {tag}\n"


def _resolved(plan: Plan) -> dict[str, Any]:
    """The scenario with its defaults, overrides and absolute paths, ready to run again."""
    scenario = plan.scenario
    own = CASE_KEYS[scenario.task]
    keys = ("task", "images", "truth", *own, *USED_BY[scenario.task], "seeds", "sweep", "timeout_s")
    data = {"name": plan.name} | {key: getattr(scenario, key) for key in keys}
    for key, words in {"images": SOURCES, "truth": ["folders"], "queries": ["all", "words"], "trials": []}.items():
        if isinstance(data.get(key), str) and data[key] not in words:
            data[key] = str(plan.path(data[key]))
    data |= {key: anchored_all(data[key], plan.folder) for key in METHODS if data.get(key)}
    data["sweep"] = {
        key: [
            anchored_all(inheriting(key, value, getattr(scenario, key), plan.document), plan.folder)
            if key in METHODS and value
            else value
            for value in values
        ]
        for key, values in scenario.sweep.items()
    }
    plain: dict[str, Any] = json.loads(json.dumps(data, default=describe))
    return plain
