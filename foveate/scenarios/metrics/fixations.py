"""Running and scoring one exploration or one scanpath."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from foveate.agents.search.emission import emission_times
from foveate.collection.explore.run import explore
from foveate.collection.explore.scanpaths import scanpath
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.capabilities import capabilities
from foveate.core.detections import Fixation
from foveate.core.trace import Trace
from foveate.formats.traces import trace_rows
from foveate.imaging.pictures import open_picture
from foveate.plugins.registry import resolve
from foveate.scenarios.metrics.maps import fixation_map
from foveate.scenarios.metrics.people import own_choices, score_against_people, score_saccades
from foveate.scenarios.metrics.records import Record, Task, average_precision, claim

FOUND_OVERLAP = 0.3
SCORE_BINS = np.linspace(0, 1, 21)
GREY_BAND = 16


def run_trial(folder: Path, task: Task) -> Record:
    case, targets = task.case, task.case.targets
    options: Any = task.options | {"seed": task.seed << 32 | task.place, "trace": task.traced, "start": case.start}
    options["top"] = 10**9 if options["top"] == "all" else options["top"]
    found = explore(folder / case.image, folder / case.source if case.source else None, case.box, **options)
    record = Record(trace=list(trace_rows(_within(folder, found.trace))))
    pointed = found.target if case.source == case.image else None
    finds = [find for find in found.hits if not pointed or find.box.overlap(pointed) < FOUND_OVERLAP]
    missing = list(targets)
    correct = [claim(find.box, missing, FOUND_OVERLAP) for find in finds]
    if case.source and targets:
        record.add("ap", average_precision(correct, len(targets)))
        best = max(map(finds[0].box.overlap, targets)) if finds else 0
        record.add("success", (best > np.arange(20) / 20).mean())
        accepted = sum(right and find.accepted for right, find in zip(correct, finds, strict=True))
        record.metrics["targets_accepted"] = accepted, len(targets)
    elif case.source:
        record.add("false_alarm", any(find.accepted for find in finds))
    record.add("fixations", len(found.fixations))
    record.add("virtual_ms", max((fixation.time_ms for fixation in found.fixations), default=0))
    visits = [fixation for fixation in found.fixations if not _is_only_on(fixation, pointed, task.zones)]
    on = np.array([[_is_on(visit, zone) for zone in task.zones] for visit in visits], bool)
    _score_visits(record, on := on.reshape(len(visits), len(targets)))
    if case.source:
        _score_recognition(record, visits, on)
        _score_answer(record, visits, on)
    path = [(fixation.x, fixation.y) for fixation in found.fixations]
    allowed = (options["budget"] or math.inf) - bool(case.start)
    # Beside people, only the trials that they did are counted.
    if case.start and targets and (task.gazes or not task.elsewhere):
        score_saccades(record, task, path, allowed)
    if task.gazes:
        size = open_picture(folder / case.image).size
        score_against_people(record, task, size, path, fixation_map(own_choices(task, path), size), allowed)
    record.hits = [(case.image, round(f.score, 6), f.box, right) for f, right in zip(finds, correct, strict=True)]
    record.fixations = [(round(f.x, 1), round(f.y, 1), f.time_ms, round(f.score, 4), f.agent) for f in found.fixations]
    record.group = case.group or f"grey {_grey_band(folder / case.image)}"
    return record


def run_viewing(folder: Path, task: Task) -> Record:
    path = scanpath(folder / task.case.image, capabilities(task.options["model"]).stages[0])
    times = emission_times(resolve("emission", task.options["emission"]), [path], [task.seed])[0][path.has_gist :]
    fired = sorted((float(time), foa.x, foa.y) for time, foa in zip(times, path.foas, strict=True) if time < np.inf)
    points = [(x, y) for _, x, y in fired]
    record = Record(fixations=[(round(x, 1), round(y, 1), round(time, 2), None, 0) for time, x, y in fired])
    if task.gazes:
        score_against_people(record, task, path.size, points, path.saliency)
    on = np.array([[zone.holds(*point) for zone in task.zones] for point in points], bool)
    _score_visits(record, on := on.reshape(len(points), len(task.zones)))
    if on.any():
        record.add("reaction_ms", fired[on.any(axis=1).argmax()][0])
    record.add("foas", len(points))
    if fired:
        record.add("first_fire_ms", fired[0][0])
    record.group = task.case.group
    return record


def _within(folder: Path, trace: Trace) -> Trace:
    """With the images named as the study names them."""

    def name(image: str) -> str:
        return Path(image).relative_to(folder).as_posix() if Path(image).is_relative_to(folder) else image

    if not (header := trace.header):
        return trace
    hits = [hit._replace(image=name(hit.image)) for hit in header.hits]
    header = replace(header, folder=str(folder), example=header.example and name(header.example), hits=hits)
    return Trace((event._replace(image=name(event.image)) for event in trace), header)


def _is_on(fixation: Fixation, target: Box) -> bool:
    return fixation.fovea.holds(*target.centre) if fixation.wide else target.holds(fixation.x, fixation.y)


def _is_only_on(fixation: Fixation, pointed: Box | None, targets: Sequence[Box]) -> bool:
    """A look at the example itself is no visit, unless a sweep's fovea took in a target too."""
    if not (pointed and _is_on(fixation, pointed)):
        return False
    return not (fixation.wide and any(_is_on(fixation, target) for target in targets))


def _score_visits(record: Record, on: Array) -> None:
    """`on` says whether each fixation is on each target."""
    if not on.shape[1]:
        return
    record.metrics["targets_fixated"] = int(on.any(axis=0).sum()), on.shape[1]
    record.metrics["visits_on_target"] = int(on.any(axis=1).sum()), len(on)
    record.add("first_on_target", bool(on[:1].any()))
    if on.any():
        record.add("fixations_to_target", int(on.any(axis=1).argmax()) + 1)
    record.curves["found"] = np.maximum.accumulate(on, axis=0).mean(axis=1).tolist() or [0.0]


def _score_recognition(record: Record, visits: Sequence[Fixation], on: Array) -> None:
    for visit, row in zip(visits, on, strict=True):
        on_target = bool(row.any())
        record.add("visit_score", visit.score)
        record.add("score_on_target" if on_target else "score_off_target", visit.score)
        record.add("recognition_error", visit.accepted != on_target)
    record.curves["scores"] = np.histogram(np.clip([visit.score for visit in visits], 0, 1), SCORE_BINS)[0].tolist()


def _score_answer(record: Record, visits: Sequence[Fixation], on: Array) -> None:
    """The answer is "there" at the first accepted fixation, and "absent" on stopping without one."""
    first = next((place for place, visit in enumerate(visits) if visit.accepted), None)
    if first is not None and on[first].any():
        record.add("reaction_ms", visits[first].time_ms)
    elif visits and first is None and not on.shape[1]:
        record.add("reaction_ms", visits[-1].time_ms)


def _grey_band(file: Path) -> int:
    grey = cv2.cvtColor(open_picture(file).view((32, 32)), cv2.COLOR_RGB2GRAY).mean()
    return int(grey // GREY_BAND * GREY_BAND + GREY_BAND // 2)
