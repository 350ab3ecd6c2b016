"""On `aerial`: a sweep, and the same without each of its mechanisms."""

import json
from dataclasses import replace
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.measuring import Bench, paired, show, tasks_of, timed
from foveate.scenarios.metrics.fixations import run_trial
from foveate.scenarios.metrics.records import Task

LESSONS = ("look", "size", "turn")
NAMES = ("ap", "targets_accepted", "fixations", "seconds")
EVERY = 2
SHRUNK = 0.7


def run(bench: Bench) -> None:
    tasks = tasks_of(bench.study("aerial"))
    whole = _scores(bench, tasks)
    show("aerial", ap=whole[:, 0].mean(), fixations=whole[:, 2].mean(), median_s=median(whole[:, 3]))
    ablations = {f"learning no {lesson}": {"learns": sorted(set(LESSONS) - {lesson})} for lesson in ("look", "turn")}
    for name, settings in (ablations | {"no periphery": {"empty": 0}}).items():
        paired(f"against {name}", whole[::EVERY], _scores(bench, tasks[::EVERY], **settings), NAMES)
    # Cars are all of one size, so there is one to learn only if the example was taken from higher up.
    trials = json.loads((bench.data / "aerial/trials.json").read_text())[:: 2 * EVERY]
    for trial in trials:
        with Image.open(bench.data / "aerial/images" / trial["source"]) as image:
            small = Image.new("RGB", image.size, "grey")
            small.paste(image.resize([round(SHRUNK * side) for side in image.size]))
        small.save(source := bench.scratch / trial["source"], quality=95)
        trial |= {"source": str(source), "box": [SHRUNK * value for value in trial["box"]]} | {
            "targets": [trial["box"], *trial["targets"]]
        }
    tasks = tasks_of(bench.study("aerial", trials=trials))
    ours, theirs = _scores(bench, tasks), _scores(bench, tasks, learns=["look", "turn"])
    paired(f"with the example at {SHRUNK} of its size, against learning no size", ours, theirs, NAMES)


def _scores(bench: Bench, tasks: list[Task], **settings) -> np.ndarray:
    rows = []
    for task in tasks:
        task = replace(task, options=task.options | {"explorer": {"name": "guided", **settings}})
        seconds, record = timed(run_trial, bench.data / "aerial/images", task)
        rows.append([*(np.divide(*record.metrics[name]) for name in NAMES[:-1]), seconds])
    return np.array(rows)
