"""Pooling records into figures, with bootstrap intervals over the cases."""

import re
from collections import defaultdict
from collections.abc import Iterable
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
        for name in record.curves.keys() & {"found_within", "allowed"}:
            self._add_curve((name,), np.array(record.curves[name]))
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
    """The baselines' tallies come last. Nothing here depends on wall time or on where the run was made."""
    everyone, own = study.plan.configurations + study.baselines, len(study.plan.configurations)
    resampled, images = [_resampled(each.sums) for each in tallies], len(study.data.images.names)
    shared = [m for m in resampled[0] if m.startswith("found@") and all(m in each for each in resampled)]
    for each in resampled[:-1] if study.baselines and shared else ():
        each["gap"] = np.mean([abs(each[m] - resampled[-1][m]) for m in shared], axis=0)

    def described(place: int) -> dict[str, Any]:
        configuration, each = everyone[place], tallies[place]
        top = configuration.options["top"] if study.scenario.task == "search" else None
        return {
            "label": configuration.label,
            "swept": configuration.swept,
            "metrics": {metric: _estimate(values) for metric, values in resampled[place].items()},
            "groups": {group: _of_group(each, sorted(places)) for group, places in sorted(each.groups.items())},
            "slopes": _slopes(each) if study.data.set_sizes else {},
            "curves": {axis: _steps(each, axis) for axis in STEPS if (axis,) in each.curves} | _by_saccades(each),
        } | ({"top": images if top == "all" else top} if top else {})

    def difference(a: int, b: int) -> dict[str, Any]:
        gaps = {m: resampled[b][m] - resampled[a][m] for m in resampled[b] if m in resampled[a]}
        return {
            "label": everyone[b].label,
            "minus": everyone[a].label,
            "metrics": {m: _estimate(gaps[m]) for m in gaps},
        }

    baselines = range(own, len(everyone))
    return {
        "name": study.plan.name,
        "task": study.scenario.task,
        "seeds": study.scenario.seeds,
        "versions": versions(),
        "data": {
            "sha256": study.digest,
            "images": images,
            "cases": len(study.data.cases),
            "left_out": len(study.data.notes),
            "with_people": sum(case.image in study.data.truth.gazes for case in study.data.cases),
        },
        "configurations": list(map(described, range(own))),
        "differences": [difference(a, b) for a, b in combinations(range(own), 2) if own <= ALL_PAIRS_UP_TO or not a],
        "baselines": list(map(described, baselines)),
        "against_baselines": [difference(a, b) for b in range(min(own, ALL_PAIRS_UP_TO)) for a in baselines],
    }


def series_of(groups: Iterable[str]) -> dict[str, list[tuple[int, str]]]:
    """Groups such as `conjunction 16` or `grey 72` make a series for each word, along the numbers."""
    series = defaultdict(list)
    for found in filter(None, (re.fullmatch(r"(.+) (\d+)", group) for group in groups)):
        series[found[1]].append((int(found[2]), found[0]))
    return {name: sorted(points) for name, points in sorted(series.items()) if len(points) > 1}


def _slopes(each: Tally) -> dict[str, Any]:
    """Reaction time against set size, by least squares. Trials are resampled within their set size."""
    slopes, rng = {}, np.random.default_rng(0)
    totals, counts = each.sums.get("reaction_ms", np.zeros((2, each.cases)))
    for name, series in series_of(each.groups).items():
        answered = {size: [p for p in sorted(each.groups[group]) if counts[p]] for size, group in series}
        if sum(map(bool, answered.values())) > 1:
            drawn = [np.vstack([own, rng.choice(own, (RESAMPLES, len(own)))]) for own in answered.values() if own]
            sizes, places = [size for size, own in answered.items() for _ in own], np.hstack(drawn)
            slope, intercept = np.polyfit(sizes, (totals[places] / counts[places]).T, 1)
            slopes[name] = {"ms_per_item": _estimate(slope), "intercept_ms": _estimate(intercept)}
    return slopes


def _by_saccades(each: Tally) -> dict[str, list[list[float]]]:
    if ("allowed",) not in each.curves:
        return {}
    pairs = enumerate(zip(each.curve("found_within").tolist(), each.curve("allowed").tolist(), strict=True))
    return {"saccades": [[count, round(found / allowed, DIGITS)] for count, (found, allowed) in pairs if allowed]}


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
