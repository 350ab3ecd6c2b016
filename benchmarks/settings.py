"""What the finer setting gives and costs."""

from benchmarks.measuring import Bench
from benchmarks.peers import contest


def run(bench: Bench) -> None:
    contest(bench, "objects", "model.size=392, model.tokens=64", {"size": 392, "tokens": 64})
