"""`guided` beside template matching; its false alarms; and its memory on a video."""

import contextlib
import io
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import cv2
import numpy as np

import foveate
from benchmarks.contenders import TemplateMatching, match_template
from benchmarks.measuring import Bench, apart, memory_mb, show, timed
from benchmarks.peers import pooled
from foveate.cli.images import explore
from foveate.scenarios.metrics.fixations import run_trial

# Corel's buildings, buses, dinosaurs, flowers, mountains and food, which seldom show a face.
UNRELATED = (200, 300, 400, 600, 800, 900)


def run(bench: Bench) -> None:
    study = bench.study("faces")
    folder, cases = study.data.images.folder, study.data.cases
    ours, theirs, alarms = [], [], []
    for place, case in enumerate(cases):
        task = study.task(study.all_runs()[0], place)
        ours.append(timed(run_trial, folder, task))
        seconds, scores = timed(match_template, folder / case.image, folder / case.source, case.box)
        theirs.append(
            (seconds, run_trial(folder, replace(task, options=task.options | {"explorer": TemplateMatching(scores)})))
        )
    times = [1000 * median(seconds for seconds, _ in each) for each in (ours, theirs)]
    show("faces, guided", **pooled((record for _, record in ours), "ap", "targets_accepted"), trial_ms=times[0])
    show("faces, template matching", **pooled((record for _, record in theirs), "ap"), trial_ms=times[1])
    show("trial time", against_template_matching=times[0] / times[1])
    for place, case in enumerate(cases[::2]):
        scene = bench.data / f"corel/images/{UNRELATED[place % len(UNRELATED)] + place}.jpg"
        alarms.append(any(hit.accepted for hit in foveate.explore(scene, folder / case.source, case.box).hits))
    show(f"faces sought in {len(alarms)} unrelated scenes", nothing_accepted=1 - fmean(alarms))
    short, long = (apart(_follow, bench, frames) for frames in (40, 400))
    show("video", peak_mb_40_frames=short, peak_mb_400_frames=long, ratio=long / short)


def _follow(bench: Bench, frames: int) -> float:
    case, clip = bench.study("lighting").data.cases[0], bench.scratch / "clip.avi"
    files = sorted((bench.data / "lighting/images").iterdir())
    writer = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"MJPG"), 10, cv2.imread(str(files[0])).shape[1::-1])
    for place in np.resize([*range(len(files)), *reversed(range(len(files)))], frames):
        writer.write(cv2.imread(str(files[place])))
    writer.release()
    with contextlib.redirect_stdout(io.StringIO()):
        explore([clip], Path(files[0]), str(case.box))
    return memory_mb()
