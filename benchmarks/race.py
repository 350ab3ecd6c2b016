"""`race` beside `rank-order`, without each of its parts, and with its tokens shuffled. And what a trace costs."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

import foveate
from benchmarks.measuring import Bench, paired, show, timed
from foveate.scenarios.metrics.records import average_precision

NAMES = ("map", "tokens", "virtual_ms")
DEPTH = 100
WITHOUT = {"leak": {"leak": 0}, "inhibition": {"inhibition": 0}, "weights by rank": {"recency": 1}}
WITHOUT |= {"delays": {"hold": 0}, "dropping": {"patience": 1000}}


def run(bench: Bench) -> None:
    photos, data = bench.collection("objects"), bench.study("objects").data
    race, usual = (searched(photos, data, coordinator=name) for name in ("race", "rank-order"))
    paired("race, against rank-order", race, usual, NAMES)
    show("as shares of rank-order's", **dict(zip(NAMES, race.mean(axis=0) / usual.mean(axis=0), strict=True)))
    # Each shuffled race is cut off when the same query's race in order had decided, so the two hear about as much.
    shuffled = searched(photos, data, race[:, 2], coordinator={"name": "race", "threshold": 1000}, emission="shuffled")
    paired("shuffled, for as long, against in order", shuffled, race, NAMES)
    half, absent = replace(data, cases=data.cases[::2]), bench.study("logos").data
    show("a winner for a logo, which is not there", race=winners(photos, absent, {}))
    for name, settings in WITHOUT.items():
        paired(f"without {name}", searched(photos, half, coordinator={"name": "race"} | settings), race[::2], NAMES)
        show("  and a winner for a logo", share=winners(photos, absent, settings))
    for threshold in (0.5, 1, 4):
        own = searched(photos, half, coordinator={"name": "race", "threshold": threshold})
        paired(f"threshold {threshold}", own, race[::2], NAMES)
    costs(photos, data)


def winners(photos: foveate.Collection, data: Any, settings: dict) -> float:
    """The share of another set's queries for which some photo reaches the threshold."""
    asked = ((data.images.folder / case.image, case.box) for case in data.cases[::4])
    return fmean(bool(photos.search(*query, coordinator={"name": "race"} | settings).decision.path) for query in asked)


def searched(photos: foveate.Collection, data: Any, deadlines: Any = None, **options: Any) -> np.ndarray:
    """A row for each box query, and a column for each of NAMES."""
    rows = []
    for place, case in enumerate(data.cases):
        deadline_ms = None if deadlines is None else float(deadlines[place])
        result = photos.search(photos.folder / case.image, case.box, top=DEPTH + 1, deadline_ms=deadline_ms, **options)
        relevant = set(data.truth.labelled[case.label]) - {case.image}
        right = [hit.path.name in relevant for hit in result.hits if hit.path.name != case.image][:DEPTH]
        rows.append(
            (average_precision(right, min(len(relevant), DEPTH)), result.stats.tokens_emitted, result.stats.virtual_ms)
        )
    return np.array(rows)


def costs(photos: foveate.Collection, data: Any) -> None:
    """The three take turns on each query, whose own encoding is remembered."""
    ways: dict[str, Any] = {"rank-order": {}, "race": {"coordinator": "race"}, "traced": {"trace": True}}
    for top in (10, DEPTH):
        seconds = np.zeros(len(ways))
        for case in data.cases[::4]:
            photos.search(query := photos.folder / case.image, case.box)
            seconds += [timed(photos.search, query, case.box, top=top, **options)[0] for options in ways.values()]
        show(f"real time for {top} hits, against rank-order", **dict(zip(ways, seconds / seconds[0], strict=True)))
