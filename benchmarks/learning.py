"""An explorer that is trained on half of `faces`, against the two controls on the other half."""

import json
from dataclasses import replace

import numpy as np

from benchmarks.measuring import Bench, paired, show, tasks_of, timed
from foveate.scenarios.metrics.fixations import run_trial
from scenarios.policies.train_searcher import train


def run(bench: Bench) -> None:
    images, trials = bench.data / "faces/images", json.loads((bench.data / "faces/trials.json").read_text())
    seen = sorted({trial["scene"] for trial in trials})[::2]
    seconds, trained = timed(train, images=images, trials=[trial for trial in trials if trial["scene"] in seen])
    show("training", seconds=seconds)
    tasks = tasks_of(bench.study("faces", trials=[trial for trial in trials if trial["scene"] not in seen], budget=10))

    def found(explorer):
        # Recognition does not change where these policies look, so the cheapest will do.
        options = {"explorer": explorer, "recogniser": "gabor"}
        records = (run_trial(images, replace(t, options=t.options | options)) for t in tasks)
        return np.array([record.metrics["targets_fixated"][:1] for record in records], float)

    ours = found(trained)
    for control in ("random", "centre"):
        paired(f"{len(tasks)} unseen scenes, trained against {control}", ours, found(control), ["faces fixated"])
