"""Running one query, and scoring its ranking against the truth."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from foveate.collection.collection import Collection
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.results import Hit
from foveate.formats.traces import trace_rows
from foveate.scenarios.metrics.records import Record, Task, average_precision

DEPTH = 100
SMALL = 0.05
BOXED_WITHIN = 10
"""The metric `boxed` judges the relevant hits among this many of the best."""
BOXED_OVERLAP = 0.5
"""A box is right from this overlap (IoU), as is usual in detection."""
EARLY = 3
FALSE_RATES = np.linspace(0, 1, 101)


def run_query(photos: Collection, task: Task) -> Record:
    case, options, relevant = task.case, dict(task.options), task.relevant
    for network in ("model", "detector"):
        options.pop(network, None)
    top = task.images if options["top"] == "all" else options["top"]
    options |= {"top": top + 1, "seed": task.seed, "trace": task.traced, "history": True, "text": case.text}
    result = photos.search(photos.folder / case.image if case.image else (), case.box, **options)
    start = len(os.path.join(photos.folder, ""))

    def name(path: Path) -> str:
        return str(path)[start:].replace(os.sep, "/")

    hits = [(file, hit) for hit in result.hits if (file := name(hit.path)) != case.image][:top]
    correct = [file in relevant for file, _ in hits]
    others = task.images - len(relevant) - bool(case.image and not os.path.isabs(case.image))
    record = Record(trace=list(trace_rows(result.trace)))
    depth = min(top, DEPTH)
    record.add("map", average_precision(correct[:depth], min(len(relevant), depth)))
    for k in (k for k in task.depths if k <= top):
        record.add(f"precision@{k}", sum(correct[:k]) / k)
        record.add(f"recall@{k}", sum(correct[:k]) / len(relevant))
    if others:
        false, true = roc(correct, [hit.score for _, hit in hits], len(relevant), others)
        record.add("auc", float(np.trapezoid(true, false)))
        record.curves["roc"] = np.interp(FALSE_RATES + 1e-9, false, true).round(4).tolist()
    if case.box or case.text:
        _score_boxes(record, hits[:depth], relevant, task.small, depth)
    _score_verdicts(record, [hit for _, hit in hits], correct)
    record.add("woken", result.stats.agents_woken / task.images)
    for stat in ("tokens_emitted", "tokens_delayed", "virtual_ms"):
        record.add(stat, getattr(result.stats, stat))
    if result.decision:
        record.add("decision_ms", result.decision.time_ms)
    if options["refine"]:
        record.add("looks", result.stats.looks)
    # A file is the same object at every moment, and looking it up by identity is many times faster than by path.
    names = {key: name(path) for key, path in {id(path): path for m in result.history for path in m.paths}.items()}
    for moment in result.history:
        then = [file in relevant for path in moment.paths if (file := names[id(path)]) != case.image][:depth]
        record.history.append(
            (moment.virtual_ms, moment.tokens_emitted, average_precision(then, min(len(relevant), depth)))
        )
    record.history.append(
        (result.stats.virtual_ms, result.stats.tokens_emitted + result.stats.looks, record.metrics["map"][0])
    )
    record.hits = [(file, round(hit.score, 6), hit.box, file in relevant) for file, hit in hits]
    return record


def roc(correct: Sequence[bool], scores: Sequence[float], positives: int, negatives: int) -> tuple[Array, Array]:
    """False and true positive rates down a ranking. Ties, and all the images that are not listed, are one step."""
    last_of_tie = np.diff(scores, append=-np.inf) != 0
    true = np.cumsum(correct)[last_of_tie]
    false = np.flatnonzero(last_of_tie) + 1 - true
    return np.concatenate([[0], false / negatives, [1]]), np.concatenate([[0], true / positives, [1]])


def _score_boxes(
    record: Record, hits: Sequence[tuple[str, Hit]], relevant: Mapping[str, Sequence[Box]], small: set[str], depth: int
) -> None:
    if small:
        rest = [file in small for file, _ in hits if file in small or file not in relevant]
        # In a short list, the larger things leave room for fewer small ones.
        if room := DEPTH if depth == DEPTH else depth - (len(hits) - len(rest)):
            record.add("map_small", average_precision(rest, min(len(small), room)))
    for file, hit in hits[:BOXED_WITHIN]:
        if relevant.get(file):
            record.add("boxed", hit.box is not None and max(map(hit.box.overlap, relevant[file])) >= BOXED_OVERLAP)


def _score_verdicts(record: Record, hits: Sequence[Any], correct: Sequence[bool]) -> None:
    for hit, right in zip(hits, correct, strict=True):
        if hit.similar is not None:
            record.add("judged_similar_if_relevant" if right else "judged_similar_if_not", hit.similar)
            record.add("decided_after_3", hit.foas_heard <= EARLY)
            record.add("foas_heard", hit.foas_heard)
