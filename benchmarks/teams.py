"""Four `guided` explorers on `aerial`, beside one, and beside four that share late or not at all."""

from dataclasses import replace

import numpy as np

from benchmarks.measuring import Bench, paired, show, tasks_of, timed
from foveate.agents.explore.episode import FIXATION_MS
from foveate.scenarios.metrics.fixations import run_trial

NAMES = ("ap", "targets_accepted", "virtual_ms", "fixations", "seconds")
FOUR = {"explorer": ["guided"] * 4}
WAYS = {
    "one": {},
    "four": FOUR,
    "four, 200 ms late": FOUR | {"share_delay_ms": 200},
    "four, apart": FOUR | {"share": False},
}


def run(bench: Bench) -> None:
    """The ways take turns on each trial, so that a busy machine slows them alike."""
    folder, tasks = bench.data / "aerial/images", tasks_of(bench.study("aerial"))

    def trial(place: int, options: dict) -> list[float]:
        seconds, record = timed(
            run_trial, folder, replace(tasks[place], traced=False, options=tasks[place].options | options)
        )
        return [total / count for total, count in map(record.metrics.get, NAMES[:-1])] + [seconds]

    for options in WAYS.values():
        trial(0, options | {"budget": 2})  # This loads the network.
    rows = np.array([[trial(place, options) for options in WAYS.values()] for place in range(len(tasks))])
    one, four, late, apart = rows.swapaxes(0, 1)
    paired("four, against one", four, one, NAMES)
    show("as shares of one's", **dict(zip(NAMES, four.mean(axis=0) / one.mean(axis=0), strict=True)))
    paired("with the blackboard 200 ms late, against four", late, four, NAMES)
    paired("with none, against four", apart, four, NAMES)
    for what, column, unit in (("as long", "virtual_ms", FIXATION_MS), ("as many fixations", "fixations", 4)):
        budgets = np.ceil(four[:, NAMES.index(column)] / unit).astype(int).tolist()
        cut_off = np.array([trial(place, WAYS["four, apart"] | {"budget": each}) for place, each in enumerate(budgets)])
        paired(f"with none, for {what}, against four", cut_off, four, NAMES)
