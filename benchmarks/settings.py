"""What the finer setting gives and costs."""

from benchmarks.measuring import Bench
from benchmarks.peers import contest


def run(bench: Bench) -> None:
    for name in ("objects", "logos"):
        contest(bench, name, "model.size=448, model.tokens=64", {"size": 448, "tokens": 64})
