"""On `objects`: what waking few agents loses, what feedback gains, and what the cut-off lets through."""

from statistics import fmean

import foveate
from benchmarks.measuring import Bench, show
from foveate.scenarios.metrics.records import average_precision

EVERY = 9
MARKED = 10
INDOORS = {"keyboard", "laptop", "microwave", "mouse", "oven", "refrigerator", "remote", "sink", "teddy bear", "tie"}
INDOORS |= {"toilet", "toothbrush", "tvmonitor", "cell phone", "scissors", "sofa", "bed"}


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
        every = [hit for hit in photos.search(*query, top=None).hits if hit.path.name != case.image]
        matches = [hit.path.name in relevant for hit in every]
        row = {
            "shared": _shared(fast, oracle),
            "woken": fast.stats.agents_woken / oracle.stats.agents_woken,
            "cut_short": fast.truncated,
            "recall": sum(matches) / (len(relevant) - 1),
        }
        row |= {"precision": fmean(matches)} if matches else {}
        if len(every) > 1:
            rest = photos.search(*query, top=None, unlike=[foveate.Example(every[-1].path, every[-1].box)]).hits
            row["kept"] = len({hit.path for hit in every[:-1]} & {hit.path for hit in rest}) / (len(every) - 1)
            row["three_quarters_kept"] = row["kept"] >= 0.75
        for name, hits in {"ap_before": before, "ap_after": after}.items() if relevant - seen else ():
            rest = [hit.path.name in relevant for hit in hits if hit.path.name not in seen][:100]
            row[name] = average_precision(rest, min(len(relevant - seen), 100))
        rows.append(row)
    for label, names in {
        "rank-order against exhaustive at top=10": ("shared", "woken", "cut_short"),
        "marking the first ten": ("ap_before", "ap_after"),
        "every match": ("precision", "recall"),
        "rejecting the last match": ("kept", "three_quarters_kept"),
    }.items():
        show(
            f"{label}, {len(rows)} queries", **{name: fmean(row[name] for row in rows if name in row) for name in names}
        )
    pairs = [
        [photos.search(text=label, coordinator=name) for name in ("rank-order", "exhaustive")]
        for label in list(data.truth.labelled)[::3]
    ]
    show(f"the same in words, {len(pairs)} queries", shared=fmean(_shared(*pair) for pair in pairs))
    _without_a_match(bench)


def _without_a_match(bench: Bench) -> None:
    """No logo is labelled in `objects`, and `holidays` shows places, not the things of a home."""
    logos, things = (bench.study(name).data for name in ("logos", "objects"))
    indoors = [case for case in things.cases if case.label in INDOORS][::2]
    for name, source, cases in (("objects", logos, logos.cases[::6]), ("holidays", things, indoors)):
        photos = bench.collection(name)
        by_box = [not photos.search(source.images.folder / case.image, case.box, top=None).hits for case in cases]
        in_words = [not photos.search(text=label, top=None).hits for label in {case.label for case in cases}]
        show(
            f"nothing found in {name}, of {len(by_box)} and {len(in_words)}",
            by_box=fmean(by_box),
            in_words=fmean(in_words),
        )


def _shared(fast: foveate.SearchResult, oracle: foveate.SearchResult) -> float:
    return len({hit.path for hit in fast.hits} & {hit.path for hit in oracle.hits}) / 10
