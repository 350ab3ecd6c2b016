"""Scoring against people's recorded fixations, and the two baselines that put such scores in their place."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from foveate.agents.explore.policies.random_explorer import Centre
from foveate.core.arrays import Array
from foveate.core.boxes import Size
from foveate.imaging.pictures import open_picture
from foveate.scenarios.data.truth import Point
from foveate.scenarios.metrics.maps import centre_map, fixation_map, map_scores
from foveate.scenarios.metrics.paths import multimatch, sequence_likeness
from foveate.scenarios.metrics.records import Record, Task

BASELINES = ("centre", "people")
SACCADES = (2, 4, 8, 12)
MOST_SACCADES = 20
CENTRE_PATHS = 3


def score_against_people(
    record: Record, task: Task, size: Size, path: Sequence[Point], saliency: Array | None, allowed: float = math.inf
) -> None:
    """A search's path begins with its start. Without a `saliency` map, none of the map's measures is given."""
    if saliency is not None:
        _score_map(record, task, size, saliency, range(len(task.gazes)))
    for viewer in range(len(task.gazes)):
        _score_paths(record, task, size, path, allowed, viewer)


def score_saccades(record: Record, task: Task, path: Sequence[Point], allowed: float) -> None:
    """Whether the target was reached within each number of saccades, as far as so many were allowed."""
    counts = np.arange(MOST_SACCADES + 1)
    asked = counts <= allowed
    found = asked & (counts >= _saccades_to_target(task, path))
    for name, values in {"found_within": found, "allowed": asked}.items():
        record.curves[name] = (values * 1 + np.array(record.curves.get(name, 0))).tolist()
    for count in (count for count in SACCADES if asked[count]):
        record.add(f"found@{count}", found[count])


def own_choices(task: Task, path: Sequence[Point], allowed: float = math.inf) -> Sequence[Point]:
    """A search's path after its start, until it reaches the target."""
    if not task.case.source:
        return path
    return path[1 : int(min(_saccades_to_target(task, path), allowed, len(path))) + 1]


def run_baseline(folder: Path, task: Task) -> Record:
    record, size = Record(group=task.case.group), open_picture(folder / task.case.image).size
    if task.gazes:
        (_centre if task.options["baseline"] == "centre" else _people)(record, task, size)
    return record


def _centre(record: Record, task: Task, size: Size) -> None:
    rng, centre = np.random.default_rng([task.seed, task.place]), Centre()
    _score_map(record, task, size, centre_map(size), range(len(task.gazes)))
    for _ in range(CENTRE_PATHS):
        path = [centre.place(rng, size) for _ in range(max(MOST_SACCADES, *map(len, task.gazes)))]
        if task.case.source and task.case.start:
            path.insert(0, task.case.start)
            if task.case.targets:
                score_saccades(record, task, path, math.inf)
        score_against_people(record, task, size, path, None)


def _people(record: Record, task: Task, size: Size) -> None:
    """Each viewer's path is set against another's, and each half's map against the other half."""
    viewers = range(len(task.gazes))
    for path, allowed in zip(task.gazes, task.allowed, strict=True) if task.case.source and task.case.targets else ():
        score_saccades(record, task, path, allowed)
    if len(viewers) > 1:
        for viewer in viewers:
            # One who was allowed as long, if there is one, since an explorer is.
            others = [*viewers[viewer + 1 :], *viewers[:viewer]]
            other = max(others, key=lambda other: min(task.allowed[other], task.allowed[viewer]))
            _score_paths(record, task, size, task.gazes[other], task.allowed[other], viewer)
        for these, those in ((viewers[::2], viewers[1::2]), (viewers[1::2], viewers[::2])):
            _score_map(record, task, size, fixation_map(_fixations(task, these), size), those)


def _score_map(record: Record, task: Task, size: Size, predicted: Array, viewers: Sequence[int]) -> None:
    if points := _fixations(task, viewers):
        for name, value in map_scores(predicted, size, points, task.elsewhere).items():
            record.add(name, value)


def _score_paths(record: Record, task: Task, size: Size, path: Sequence[Point], allowed: float, viewer: int) -> None:
    """In a search both are cut to the saccades that both were allowed. In free viewing ours is cut to theirs."""
    allowed, gaze = min(allowed, task.allowed[viewer]), task.gazes[viewer]
    ours, theirs = own_choices(task, path, allowed), own_choices(task, gaze, allowed)
    starts = 1 if task.case.source else 0
    ours = ours if starts else ours[: len(theirs)]
    if theirs:
        record.add("sequence", sequence_likeness(ours, theirs, size))
        for name, value in multimatch([*path[:starts], *ours], [*gaze[:starts], *theirs], size).items():
            record.add(name, value)


def _fixations(task: Task, viewers: Sequence[int]) -> list[Point]:
    return [point for viewer in viewers for point in own_choices(task, task.gazes[viewer])]


def _saccades_to_target(task: Task, path: Sequence[Point]) -> float:
    return next((n for n, point in enumerate(path) if any(zone.holds(*point) for zone in task.zones)), math.inf)
