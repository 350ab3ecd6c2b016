"""Pooling records into figures, with bootstrap intervals over the cases."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from foveate.core.arrays import Array
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.run.journal import Journal
from foveate.scenarios.run.study import Study, versions
from foveate.scenarios.spec.plan import Configuration

RESAMPLES = 1000
DRAWS_AT_ONCE = 20_000
ALL_PAIRS_UP_TO = 8
DIGITS = 6
STEPS = {
    "virtual_ms": np.unique(np.concatenate([[0], np.geomspace(10, 100_000, 140).round(-1)])),
    "tokens_heard": np.unique(np.geomspace(1, 10**8, 161).round()),
    "fixations": np.unique(np.geomspace(1, 20_000, 100).round()),
}


@dataclass
class Tally:
    """One configuration's records, over all seeds."""

    cases: int
    sums: dict[str, Array] = field(default_factory=dict)
    """For each metric, (2, cases): the sum and the count."""
    groups: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    curves: dict[tuple[str, ...], tuple[Array, int]] = field(default_factory=dict)

    def add(self, place: int, label: str, record: Record) -> None:
        for metric, pair in record.metrics.items():
            if metric not in self.sums:
                self.sums[metric] = np.zeros((2, self.cases))
            self.sums[metric][:, place] += pair
        if group := record.group or label:
            self.groups[group].add(place)
        if "roc" in record.curves:
            self._add_curve(("roc", label), np.array(record.curves["roc"]))
        if "scores" in record.curves:
            self._add_curve(("scores",), np.array(record.curves["scores"]))
        if found := record.curves.get("found"):
            self._add_steps("fixations", np.arange(1, len(found) + 1), np.array(found))
        if record.history:
            times, tokens, quality = np.array(record.history).T
            self._add_steps("virtual_ms", times, quality)
            self._add_steps("tokens_heard", tokens, quality)

    def curve(self, *key: str) -> Array:
        total, count = self.curves[key]
        return total / count

    def _add_steps(self, axis: str, xs: Array, ys: Array) -> None:
        """A value holds until the next, and is 0 before the first."""
        self._add_curve((axis,), np.concatenate([[0], ys])[xs.searchsorted(STEPS[axis], "right")])

    def _add_curve(self, key: tuple[str, ...], values: Array) -> None:
        total, count = self.curves.get(key, (0, 0))
        self.curves[key] = total + values, count + 1


def tally(study: Study, journal: Journal, configuration: Configuration) -> Tally:
    cases = study.data.cases
    counted = Tally(len(cases))
    for run in study.runs(configuration):
        for place, record in enumerate(journal.records(run.key)):
            counted.add(place, cases[place].label, record)
    return counted


def summarise(study: Study, tallies: list[Tally]) -> dict[str, Any]:
    """Nothing here depends on wall time or on where the run was made."""
    configurations = study.plan.configurations
    resampled = [_resampled(each.sums) for each in tallies]
    pairs = [pair for pair in combinations(range(len(tallies)), 2) if len(tallies) <= ALL_PAIRS_UP_TO or not pair[0]]
    return {
        "name": study.plan.name,
        "task": study.scenario.task,
        "seeds": study.scenario.seeds,
        "versions": versions(),
        "data": {
            "sha256": study.digest,
            "images": len(study.data.images.names),
            "cases": len(study.data.cases),
            "left_out": len(study.data.notes),
        },
        "configurations": [
            {
                "label": configuration.label,
                "swept": configuration.swept,
                "metrics": {metric: _estimate(values) for metric, values in estimates.items()},
                "groups": {group: _of_group(each, sorted(places)) for group, places in sorted(each.groups.items())},
                "curves": {axis: _steps(each, axis) for axis in STEPS if (axis,) in each.curves},
            }
            for configuration, each, estimates in zip(configurations, tallies, resampled, strict=True)
        ],
        "differences": [
            {
                "label": configurations[b].label,
                "minus": configurations[a].label,
                "metrics": {m: _estimate(resampled[b][m] - resampled[a][m]) for m in resampled[b] if m in resampled[a]},
            }
            for a, b in pairs
        ],
    }


def _resampled(sums: dict[str, Array], resamples: int = RESAMPLES) -> dict[str, Array]:
    """Each metric's value, then its value in each resample. Every call draws the same ones, which pairs them."""
    metrics = [metric for metric, pair in sums.items() if pair[1].any()]
    if not metrics:
        return {}
    table = np.array([sums[metric] for metric in metrics])
    cases, rng = table.shape[2], np.random.default_rng(0)
    totals, at_once = [table.sum(axis=2)[None]], max(DRAWS_AT_ONCE // cases, 1)
    for start in range(0, resamples, at_once):
        draws = rng.integers(cases, size=(min(at_once, resamples - start), cases))
        totals.append(np.moveaxis(table[:, :, draws].sum(axis=3), 2, 0))
    values, counts = np.concatenate(totals).T
    return dict(zip(metrics, values / np.where(counts > 0, counts, np.nan), strict=True))


def _estimate(values: Array) -> dict[str, float]:
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return {
        name: round(float(value), DIGITS) + 0.0 for name, value in {"mean": values[0], "low": low, "high": high}.items()
    }


def _of_group(each: Tally, places: list[int]) -> dict[str, Any]:
    resampled = _resampled(
        {metric: pair[:, places] for metric, pair in each.sums.items()}, RESAMPLES * (len(places) > 1)
    )
    return {metric: _estimate(values) for metric, values in resampled.items()}


def _steps(each: Tally, axis: str) -> list[list[float]]:
    """The points at which a curve changes."""
    values = each.curve(axis).round(DIGITS)
    changes = np.flatnonzero(np.diff(values, prepend=0))
    return [[float(STEPS[axis][place]), float(values[place])] for place in changes]
