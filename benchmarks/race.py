"""`race` beside `rank-order`, without each of its parts, and with its tokens shuffled. And what a trace costs."""

from typing import Any

import numpy as np

import foveate
from benchmarks.measuring import Bench, paired, show, timed
from foveate.scenarios.metrics.records import average_precision

NAMES = ("map", "tokens", "virtual_ms")
DEPTH = 100
WITHOUT = {"leak": {"leak": 0}, "inhibition": {"inhibition": 0}, "weights by rank": {"recency": 1}}
WITHOUT |= {"delays": {"hold": 0}, "dropping": {"patience": 1000}, "a threshold": {"threshold": 1000}}


def run(bench: Bench) -> None:
    photos, data = bench.collection("objects"), bench.study("objects").data
    race, usual = (searched(photos, data, coordinator=name) for name in ("race", "rank-order"))
    paired("race, against rank-order", race, usual, NAMES)
    show("as shares of rank-order's", **dict(zip(NAMES, race.mean(axis=0) / usual.mean(axis=0), strict=True)))
    # Each query's race is cut off when its own unshuffled one had decided, so that the two hear as many tokens.
    shuffled = searched(photos, data, race[:, 2], coordinator={"name": "race", "threshold": 1000}, emission="shuffled")
    paired("shuffled, for as long, against in order", shuffled, race, NAMES)
    paired(
        "shuffled, to its own threshold", searched(photos, data, coordinator="race", emission="shuffled"), race, NAMES
    )
    for name, settings in WITHOUT.items():
        paired(f"without {name}", searched(photos, data, coordinator={"name": "race"} | settings), race, NAMES)
    for threshold in (0.5, 1, 2, 4):
        own = searched(photos, data, coordinator={"name": "race", "threshold": threshold})
        show(f"threshold {threshold}", **dict(zip(NAMES, own.mean(axis=0), strict=True)))
    costs(photos, data)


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
