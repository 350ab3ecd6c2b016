"""Every match in words: in small folders, and what it costs. And how much of a search the first FOAs carry."""

import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

import foveate
from benchmarks.measuring import WORDS, Bench, apart, memory_mb, show, timed
from foveate.collection.search import run as search_run
from foveate.collection.search.inspector import USUAL_DEPTH
from foveate.scenarios.metrics.records import average_precision

SMALL_FOLDER, FOLDERS, FIRST_FOAS = 50, 16, 8
ABSENT = ["a submarine", "a koala", "a microscope", "a volcano", "a saxophone", "a lobster", "a penguin", "a chainsaw"]
ABSENT += ["a jellyfish", "a space shuttle", "a harp", "a crocodile", "a sewing machine", "an igloo", "asdfgh"]
TIMED = ("a dog", "a person", "an umbrella", "a bottle")


class FirstFoas:
    """Withholds all but the gist and the first few FOAs: in their own order, or in a random one."""

    def __init__(self, count: int, shuffled: bool) -> None:
        self.count, self.shuffled = count, shuffled

    def fire(self, path: foveate.Scanpath, rng: np.random.Generator) -> np.ndarray:
        times = path.fire_ms.astype(float)
        foas = rng.permutation(np.arange(1, len(path))) if self.shuffled else np.arange(1, len(path))
        times[foas[self.count :]] = np.inf
        return times


def run(bench: Bench) -> None:
    small_folders(bench)
    without_the_detector(bench)
    token_order(bench)
    cost(bench)


def every_match(photos: foveate.Collection, truth: dict[str, dict]) -> dict[str, float]:
    """Over the things that the folder shows. Those in under five of its photos count only in `answered_rare`."""
    names, figures = {file.name for file in photos.images()}, defaultdict(list)
    for label, there in ((label, names & set(files)) for label, files in truth.items() if len(files) >= 5):
        if there:
            listed = {hit.path.name for hit in photos.search(text=WORDS.get(label, label), top=None).hits}
            figures["answered" if len(there) >= 5 else "answered_rare"].append(bool(listed & there))
            figures["f1"] += [2 * len(listed & there) / (len(listed) + len(there))] * (len(there) >= 5)
            figures |= {"people": [len(listed & there) / len(there)]} if label == "person" else {}
    figures["refused"] = [not photos.search(text=words, top=None).hits for words in ABSENT]
    return {name: fmean(values) for name, values in figures.items()}


def small_folders(bench: Bench) -> None:
    files, truth = bench.collection("objects").images(), bench.study("objects").data.truth.labelled
    shutil.copytree(bench.indexes / "objects", index := bench.scratch / "small-index")
    for number, drawn in enumerate(np.random.default_rng(0).permutation(files).reshape(-1, SMALL_FOLDER)[:FOLDERS]):
        shutil.rmtree(folder := bench.scratch / "small", ignore_errors=True)
        folder.mkdir()
        for file in drawn:
            shutil.copy(file, folder)
        with foveate.Collection(folder, index) as photos:
            photos.update()
            show(f"every match in {SMALL_FOLDER} photos, draw {number + 1}", **every_match(photos, truth))


def without_the_detector(bench: Bench) -> None:
    photos, truth = bench.collection("objects"), bench.study("objects").data.truth.labelled
    with patch.object(search_run, "doubtful", lambda *_: []):
        show("every match in objects, with no looks", **every_match(photos, truth))


def token_order(bench: Bench) -> None:
    photos, data, maps = bench.collection("objects"), bench.study("objects").data, {}
    for name, emission in {
        "all": "fire-time",
        "first": FirstFoas(FIRST_FOAS, False),
        "any": FirstFoas(FIRST_FOAS, True),
    }.items():
        precisions = []
        for case in data.cases:
            hits = photos.search(photos.folder / case.image, case.box, top=101, emission=emission).hits
            relevant = set(data.truth.labelled[case.label]) - {case.image}
            right = [hit.path.name in relevant for hit in hits if hit.path.name != case.image][:100]
            precisions.append(average_precision(right, min(len(relevant), 100)))
        maps[name] = fmean(precisions)
    show(f"{FIRST_FOAS} FOAs by box", **maps, share=maps["first"] / maps["all"], lead=maps["first"] - maps["any"])


def cost(bench: Bench) -> None:
    """Each search is the first in its process, on an index that has kept no objects."""
    folder, seconds, peaks = bench.collection("objects").folder, {"every": [], "tight": []}, []
    for words in TIMED:
        for name, options in {"every": {"top": None}, "tight": {"tight_boxes": USUAL_DEPTH}}.items():
            taken, peak = apart(_first_search, folder, cold_index(bench), words, options)
            seconds[name].append(taken)
            peaks.append(peak)
    ratios = np.divide(seconds["every"], seconds["tight"])
    show(
        "first search in words",
        **{f"{k}_s": fmean(v) for k, v in seconds.items()},
        worst_ratio=ratios.max(),
        peak_mb=max(peaks),
    )
    boxes = [{"query": folder / case.image, "box": case.box} for case in bench.study("objects").data.cases[40::150]]
    for name, text in {"a refined box": None, "with words too": "a thing"}.items():
        asked = (each | {"refine": USUAL_DEPTH} for each in boxes)
        show(name, peak_mb=max(apart(_first_search, folder, cold_index(bench), text, each)[1] for each in asked))


def cold_index(bench: Bench) -> Path:
    """A copy of the index of `objects` that has kept no objects and no closer looks."""
    shutil.rmtree(index := bench.scratch / "cold", ignore_errors=True)
    shutil.copytree(bench.indexes / "objects", index)
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as db, db:
        db.execute("DELETE FROM encodings WHERE layer IN (SELECT id FROM layers WHERE origin IN ('objects', 'looks'))")
    return index


def _first_search(folder: Path, index: Path, words: str | None, options: dict) -> tuple[float, float]:
    with foveate.Collection(folder, index) as photos:
        return timed(photos.search, text=words, **options)[0], memory_mb()
