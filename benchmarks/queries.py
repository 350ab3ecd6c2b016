"""On `objects`: what waking few agents loses, what feedback gains, and what the default threshold lets through."""

from statistics import fmean

import foveate
from benchmarks.measuring import Bench, show
from foveate.scenarios.metrics.records import average_precision

EVERY = 3
MARKED = 10


def run(bench: Bench) -> None:
    photos, data = bench.collection("objects"), bench.study("objects").data
    rows = []
    for case in data.cases[::EVERY]:
        query, relevant = (photos.folder / case.image, case.box), data.truth.labelled[case.label].keys()
        fast, oracle = (photos.search(*query, coordinator=name) for name in ("rank-order", "exhaustive"))
        before = [hit for hit in photos.search(*query, top=111).hits if hit.path.name != case.image]
        marks = {True: [foveate.Example(*query)], False: []}
        for hit in before[:MARKED]:
            marks[hit.path.name in relevant].append(foveate.Example(hit.path, hit.box))
        after = photos.search(marks[True], unlike=marks[False], top=111).hits
        seen = {case.image, *(hit.path.name for hit in before[:MARKED])}
        matches = [
            hit.path.name in relevant for hit in photos.search(*query, top=None).hits if hit.path.name != case.image
        ]
        row = {
            "shared": len({hit.path for hit in fast.hits} & {hit.path for hit in oracle.hits}) / 10,
            "woken": fast.stats.agents_woken / oracle.stats.agents_woken,
            "tokens_delayed": fast.stats.tokens_delayed,
            "recall": sum(matches) / (len(relevant) - 1),
        }
        row |= {"precision": fmean(matches)} if matches else {}
        for name, hits in {"ap_before": before, "ap_after": after}.items() if relevant - seen else ():
            rest = [hit.path.name in relevant for hit in hits if hit.path.name not in seen][:100]
            row[name] = average_precision(rest, min(len(relevant - seen), 100))
        rows.append(row)
    for label, names in {
        "rank-order against exhaustive at top=10": ("shared", "woken", "tokens_delayed"),
        "marking the first ten": ("ap_before", "ap_after"),
        "every match": ("precision", "recall"),
    }.items():
        show(
            f"{label}, {len(rows)} queries", **{name: fmean(row[name] for row in rows if name in row) for name in names}
        )
