"""On `helmets`: where `guided` zooms, against zooming at random, everywhere and nowhere."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

import foveate
from benchmarks.labelling import ap50, by_examples
from benchmarks.measuring import Bench, show
from foveate.agents.explore.policies.guided import Guided
from foveate.agents.explore.policies.random_explorer import Random
from foveate.scenarios.metrics.records import claim

RESAMPLES = 1000
OVERLAP = 0.25


class Tiles:
    """Fixates every tile of the smallest tiling whose tiles overlap by a quarter."""

    def start(self, view: foveate.View) -> None:
        side = view.objects.fovea_side
        counts = [math.ceil(max(length - side, 0) / ((1 - OVERLAP) * side)) + 1 for length in view.size]
        xs, ys = (
            np.linspace(side / 2, length - side / 2, count) for length, count in zip(view.size, counts, strict=True)
        )
        self.left = [view.aim(x, y) for x in xs for y in ys]

    def saccade(self, view: foveate.View) -> foveate.Box | None:
        return self.left.pop() if self.left else None


class AsOftenAtRandom:
    """In each photo it takes as many fixations as `guided` would, at random places."""

    def __init__(self) -> None:
        self.counts: dict[tuple[int, ...], int] = {}

    def saccade(self, view: foveate.View) -> foveate.Box | None:
        if len(view.fixations) >= self.counts[_photo(view)]:
            return None
        return view.aim(*Random().place(view.rng, view.size))


class Counted(Guided):
    def finish(self, view: foveate.View) -> None:
        CONTROL.counts[_photo(view)] = len(view.fixations)


CONTROL = AsOftenAtRandom()


def run(bench: Bench) -> None:
    photos, concepts = bench.collection("helmets"), by_examples(bench, "helmets")
    explorers = {"guided": Counted(), "random": CONTROL, "tiles": Tiles(), "no zoom": {"span": 0.1}}
    results = {name: photos.label(concepts, explorer=explorer) for name, explorer in explorers.items()}
    for name, labels in results.items():
        passes = 1 + labels.stats.fixations / labels.stats.looks
        show(name, ap50=ap50(bench, "helmets", concepts, labels.found), passes_a_photo=passes)
    truth, files = bench.study("helmets").data.truth.labelled, photos.images()
    draws = np.random.default_rng(0).multinomial(len(files), np.full(len(files), 1 / len(files)), RESAMPLES)
    guided, random = (_resampled(results[name], concepts, truth, files, draws) for name in ("guided", "random"))
    low, high = np.percentile(guided - random, [2.5, 97.5])
    show("guided less random, over resampled photos", mean=(guided - random).mean(), low=low, high=high)


def _photo(view: foveate.View) -> tuple[int, ...]:
    return tuple(view.field((4, 4)).pixels.ravel().tolist())


def _resampled(labels: foveate.Labels, concepts: list, truth: dict, files: list[Path], draws: np.ndarray) -> np.ndarray:
    """The ap50 for each draw, which says how many times each photo counts."""
    figures, places = [], {file.name: place for place, file in enumerate(files)}
    for concept in concepts:
        given = {each.image.name for each in concept.examples}
        missing = defaultdict(list, {file: list(own) for file, own in truth[concept.name].items() if file not in given})
        totals = sum(draws[:, places[file]] * len(own) for file, own in missing.items())
        own = sorted(
            (f for f in labels.found if f.label == concept.name and f.path.name not in given), key=lambda f: -f.score
        )
        right = np.array([claim(each.box, missing[each.path.name], 0.5) for each in own])
        times = draws[:, [places[each.path.name] for each in own]]
        precisions = (times * right).cumsum(axis=1) / times.cumsum(axis=1).clip(1)
        figures.append((precisions * times * right).sum(axis=1) / totals)
    return np.mean(figures, axis=0)
