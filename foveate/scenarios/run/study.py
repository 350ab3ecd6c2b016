"""A plan and its data: the runs that they make, and each run's tasks."""

import hashlib
import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import foveate
from foveate.imaging.pictures import open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.scenarios.data.dataset import Dataset
from foveate.scenarios.metrics.people import BASELINES
from foveate.scenarios.metrics.records import Task
from foveate.scenarios.metrics.retrieval import SMALL
from foveate.scenarios.spec.plan import Configuration, Plan

TRACED_CASES = 1
ELSEWHERE = 3000
LIBRARIES = ("numpy", "opencv-python-headless", "onnxruntime", "faiss-cpu", "Pillow", "PyWavelets")


class Run(NamedTuple):
    """One configuration with one seed."""

    configuration: Configuration
    seed: int
    key: str
    traced: bool = False

    def with_trace(self) -> "Run":
        """The same run, for the few cases that are to be replayed. Its records are kept apart."""
        return self._replace(key=f"{self.key} traced", traced=True)


class Study:
    def __init__(self, plan: Plan, data: Dataset) -> None:
        self.plan, self.scenario, self.data = plan, plan.scenario, data
        self.index: Path | None = None
        """Where the encodings are, once a search has made them."""
        self.digest = data.digest()
        self._area = cache(self._measure)
        self.baselines = [
            Configuration(f"{name} (baseline)", {}, {"baseline": name}, {"baseline": name})
            for name in (BASELINES if data.truth.gazes else ())
        ]
        self._fixations = [
            (name, (x / size[0], y / size[1]))
            for name, paths in data.truth.gazes.items()
            if (size := data.images.size(name))
            for path in paths
            # A search's first fixation was not the viewer's choice.
            for x, y in path[any(case.source for case in data.cases[:1]) :]
        ]

    def _measure(self, name: str) -> int:
        try:
            return math.prod(open_picture(self.data.images.folder / name).size)
        except UnreadableImageError:
            return 0

    def runs(self, configuration: Configuration) -> Iterator[Run]:
        for seed in self.scenario.seeds:
            depends_on = [
                self.scenario.task,
                self.scenario.k,
                self.scenario.near,
                configuration.identities,
                seed,
                self.digest,
                versions(),
            ]
            yield Run(configuration, seed, hashlib.sha256(json.dumps([*depends_on, _own_code()]).encode()).hexdigest())

    def all_runs(self) -> list[Run]:
        return [run for configuration in self.plan.configurations + self.baselines for run in self.runs(configuration)]

    def task(self, run: Run, place: int) -> Task:
        case, truth, kind = self.data.cases[place], self.data.truth, self.scenario.task
        labelled = truth.labelled[case.label] if kind in ("search", "label") else {}
        relevant = {name: boxes for name, boxes in labelled.items() if name != case.image}
        small = {
            name
            for name, boxes in relevant.items()
            if kind == "search"
            and (case.box or case.text)
            and boxes
            and max(box.area for box in boxes) < SMALL * self._area(name)
        }
        return Task(
            kind=kind,
            run=run.key,
            case=case,
            place=place,
            options=run.configuration.options,
            identities=run.configuration.identities,
            seed=run.seed,
            traced=run.traced or place < TRACED_CASES,
            images=len(self.data.images.names),
            depths=self.scenario.k,
            relevant=relevant,
            small=small,
            gazes=truth.gazes.get(case.image, []),
            allowed=truth.allowed.get(case.image, []),
            elsewhere=[
                p for name, p in self._fixations[:: len(self._fixations) // ELSEWHERE + 1] if name != case.image
            ],
            zones=[target.widened(self.scenario.near) for target in case.targets],
            concepts=self.data.cases if kind == "label" else [],
        )


@cache
def versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version

    found = {"foveate": foveate.__version__}
    for library in LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:  # A GPU build goes by another name.
            found[library] = "another build"
    return found


@cache
def _own_code() -> str:
    """Researchers edit foveate itself too."""
    files = sorted(Path(foveate.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
