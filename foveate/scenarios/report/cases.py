"""The best and worst cases that a report shows, and their replays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.formats.replay.page import replay_page
from foveate.formats.traces import traces_of
from foveate.scenarios.metrics.glossary import meaning
from foveate.scenarios.report.findings import HEADLINES
from foveate.scenarios.report.summary import Tally
from foveate.scenarios.run.journal import Journal
from foveate.scenarios.run.study import Run, Study

EXTREMES = 3
TRACED_TASKS = ("search", "explore")


class ShownCases(NamedTuple):
    metric: str
    runs: list[Run]
    """The one whose cases they are, and then any that its replays set beside it."""
    values: dict[str, dict[int, float]]
    """Under “Best” and “Worst”, the metric's value for each case's place."""

    @property
    def places(self) -> list[int]:
        return [place for cases in self.values.values() for place in cases]


def shown_cases(study: Study, tallies: Sequence[Tally]) -> ShownCases:
    """They are chosen by a metric that each case has."""
    configurations = study.plan.configurations
    metric = next(m for m in HEADLINES if any(m in each.sums for each in tallies[: len(configurations)]))
    lead = next(place for place, each in enumerate(tallies) if metric in each.sums)
    totals, counts = tallies[lead].sums[metric]
    scored = np.flatnonzero(counts)
    values = totals[scored] / counts[scored]
    order = np.argsort(values if meaning(metric).better == "lower" else -values, kind="stable")
    extremes = {"Best": order[:EXTREMES], "Worst": order[EXTREMES:][::-1][:EXTREMES]}
    return ShownCases(
        metric,
        [next(study.runs(each)) for each in configurations[lead : lead + 2]],
        {title: {int(scored[rank]): float(values[rank]) for rank in ranks} for title, ranks in extremes.items()},
    )


def replay_of_case(journal: Journal, runs: Sequence[Run], place: int) -> str:
    """The case must have been done again in each run, with a trace."""
    traces = [traces_of(journal.record(run.with_trace().key, place).trace, "the run")[0] for run in runs]
    return replay_page(traces, labels=[run.configuration.label for run in runs])
