"""What the other models and settings give and cost."""

from benchmarks.measuring import Bench
from benchmarks.peers import contest


def run(bench: Bench) -> None:
    for model in ("dinov2", {"network": "base"}, "classic"):
        contest(bench, "objects", str(model), model)
