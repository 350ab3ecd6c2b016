"""report.html: one file, with nothing to fetch."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from foveate.collection.collection import Collection
from foveate.core.errors import InputError
from foveate.formats.pages import data_uri, figure, render
from foveate.scenarios.data.dataset import Case
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.report import findings as reading
from foveate.scenarios.report.cases import TRACED_TASKS, ShownCases, replay_of_case
from foveate.scenarios.report.figures import draw_figures
from foveate.scenarios.report.summary import Tally
from foveate.scenarios.run.journal import Journal
from foveate.scenarios.run.study import Study

FIXATIONS_SHOWN = 20
HITS_SHOWN, PATH_SHOWN, THUMBNAIL = 5, 10, 300


def write_report(
    study: Study, journal: Journal, tallies: list[Tally], summary: dict[str, Any], shown: ShownCases
) -> None:
    first = shown.runs[0]
    records = {place: journal.record(first.key, place) for place in shown.places}
    replayed = study.scenario.task in TRACED_TASKS
    for place in shown.places if replayed else ():
        page = replay_of_case(journal, shown.runs, place)
        journal.output(f"replays/case-{place + 1}.html").write_text(page, encoding="utf-8", errors="backslashreplace")

    def story(place: int, value: float) -> tuple[int, Case, float, Any]:
        return place + 1, study.data.cases[place], value, _pictures(study, study.data.cases[place], records[place])

    # The photos are decoded while the curves are drawn.
    with ThreadPoolExecutor(1) as thread:
        told = {title: thread.map(story, cases, cases.values()) for title, cases in shown.values.items()}
        figures = draw_figures(summary, tallies, journal.record(first.key, 0).trace)
        for drawn in figures:
            journal.output(f"figures/{drawn.name}.svg").write_bytes(drawn.svg)
            journal.output(f"figures/{drawn.name}.pdf").write_bytes(drawn.pdf)
        stories = {title: list(each) for title, each in told.items()}
    page = render(
        "report.html",
        "foveate.scenarios.report",
        summary=summary,
        reading=reading,
        lead=first.configuration.label,
        figures=[(drawn, data_uri(drawn.svg, "image/svg+xml")) for drawn in figures],
        headline=reading.meaning_in(summary, shown.metric).name,
        replayed=replayed,
        stories=stories,
        notes=study.data.notes,
    )
    journal.output("report.html").write_text(page, encoding="utf-8", errors="backslashreplace")


def _pictures(study: Study, case: Case, record: Record) -> list[tuple[dict[str, Any], str, bool | None]]:
    """Each picture of a case, with its caption, and whether it is right."""
    folder, own_box = study.data.images.folder, [case.box] if case.box else []
    if study.scenario.task in ("search", "label"):
        truth = study.data.truth.labelled[case.label]
        shown: list[tuple[str, Any, str, bool | None]] = (
            [(case.image, own_box, "example" if case.examples else "query", None)] if case.image else []
        )
        shown += [
            (name, [box] if box else [], f"{score:.3f}", right) for name, score, box, right in record.hits[:HITS_SHOWN]
        ]
        return [
            (
                figure(folder / name, boxes, THUMBNAIL) | {"truth": truth.get(name, []), "paths": [_path(study, name)]},
                caption,
                right,
            )
            for name, boxes, caption, right in shown
        ]
    finds = [box for _, _, box, _ in record.hits[: max(len(case.targets), 1)] if box]
    scene = figure(folder / case.image, finds, 2 * THUMBNAIL) | {
        "truth": case.targets,
        "paths": [
            [f[:2] for f in record.fixations if f[4] == agent][:FIXATIONS_SHOWN]
            for agent in sorted({f[4] for f in record.fixations})
        ],
    }
    pictures: list[tuple[dict[str, Any], str, bool | None]] = [(scene, f"{len(record.fixations)} fixations", None)]
    if case.source:
        pictures.insert(0, (figure(folder / case.source, own_box, THUMBNAIL), "target", None))
    for gaze in study.data.truth.gazes.get(case.image, [])[:2]:
        pictures.append((figure(folder / case.image, [], THUMBNAIL) | {"paths": [gaze]}, "a viewer", None))
    return pictures


def _path(study: Study, name: str) -> list[tuple[float, float]]:
    try:
        with Collection(study.data.images.folder, study.index, study.plan.configurations[0].options["model"]) as photos:
            path = photos.scanpath(photos.folder / name)
    except InputError:
        return []
    return [(foa.x, foa.y) for foa in path.foas[:PATH_SHOWN]]
