"""Explorers and models against people: in search on `interiors`, and in free viewing on `gaze`."""

import foveate
from benchmarks.measuring import Bench, show

NEAR = 24
"""With this margin, people's fixations give the rates of finding that the experiment recorded."""
EXPLORERS = [
    "foveated",
    {"name": "foveated", "acuity": 0},
    {"name": "foveated", "saliency": 0},
    "guided",
]


def run(bench: Bench) -> None:
    searching = {"truth": bench.data / "interiors/searches.csv", "near": NEAR, "budget": 13}
    viewing = {"images": bench.data / "gaze/images", "truth": bench.data / "gaze/fixations.csv"}
    paths, maps = ("sequence", "multimatch_shape", "multimatch_position"), ("auc", "sauc", "cc", "information_gain")
    studies = {
        "search": (
            bench.scenario("interiors") | searching | {"sweep": {"explorer": EXPLORERS}},
            ("found@2", "found@4", "found@8", "found@12", "gap", *paths),
        ),
        "maps": (viewing | {"task": "scanpath", "sweep": {"model": ["dinov2-siglip2", "classic"]}}, (*maps, "nss")),
    }
    for name, (scenario, metrics) in studies.items():
        summary = foveate.run(scenario, bench.indexes / f"people-{name}")
        for each in summary["configurations"] + summary["baselines"]:
            show(f"{name}, {each['label']}", **{m: each["metrics"][m]["mean"] for m in metrics if m in each["metrics"]})
