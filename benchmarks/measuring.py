"""What every part shares. Memory is read from /proc, so the benchmarks need Linux."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import foveate
from foveate.scenarios.data.dataset import load_dataset
from foveate.scenarios.metrics.records import Task
from foveate.scenarios.run.study import Study
from foveate.scenarios.spec.plan import make_plan

WORDS = {"aeroplane": "airplane", "diningtable": "dining table", "motorbike": "motorcycle", "mouse": "computer mouse"}
WORDS |= {"pottedplant": "potted plant", "remote": "remote control", "sofa": "couch", "tvmonitor": "tv"}


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    indexes: Path

    def scenario(self, name: str) -> dict[str, Any]:
        folder = self.data / name
        if (folder / "trials.json").exists():
            return {"task": "explore", "images": folder / "images", "trials": folder / "trials.json", "top": 60}
        truth = folder / ("truth.json" if (folder / "truth.json").exists() else "labels.csv")
        return {"images": folder / "images", "truth": truth, "queries": folder / "queries.csv"}

    def study(self, name: str, **options: Any) -> Study:
        plan = make_plan(self.scenario(name) | options, {})
        return Study(plan, load_dataset(plan))

    def in_words(self, name: str, **options: Any) -> Study:
        """Each label that is queried, by its everyday name."""
        labels = sorted({case.label for case in self.study(name).data.cases})
        return self.study(
            name, queries=[{"text": WORDS.get(label, label), "label": label} for label in labels], **options
        )

    def collection(self, name: str, model: str = "dinov2-siglip2") -> foveate.Collection:
        photos = foveate.Collection(self.data / name / "images", self.indexes / name, model)
        photos.update()
        return photos

    def crops(self, count: int) -> Path:
        """A folder of so many distinct small photos, cut from `objects`."""
        folder, sources = self.scratch / f"crops-{count}", sorted((self.data / "objects/images").iterdir())
        for first, source in enumerate(sources):
            with Image.open(source) as image:
                small = image.resize((200, 150))
            for turn, number in enumerate(range(first, count, len(sources))):
                (folder / str(number // 500)).mkdir(parents=True, exist_ok=True)
                small.crop((3 * turn, 2 * turn, 160 + 3 * turn, 120 + 2 * turn)).save(
                    folder / f"{number // 500}/{number}.jpg"
                )
        return folder


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def memory_mb(kind: str = "VmHWM", process: int | str = "self") -> float:
    """VmHWM is the peak. RssAnon is what is held now, mapped files aside."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1024


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def show(label: str, **figures: float) -> None:
    cells = (f"{name} {value:.3f}" if abs(value) < 10 else f"{name} {value:.1f}" for name, value in figures.items())
    print(f"{label}: {', '.join(cells)}", flush=True)


def paired(label: str, ours: np.ndarray, theirs: np.ndarray, names: Sequence[str]) -> None:
    """Each array has a row for each case and a column for each name. Intervals are from 1,000 resamples of the rows."""
    gaps, cells = ours - theirs, []
    resampled = np.nanmean(gaps[np.random.default_rng(0).integers(len(gaps), size=(1000, len(gaps)))], axis=1)
    for column, name in enumerate(names):
        low, high = np.percentile(resampled[:, column], [2.5, 97.5])
        mean, gap = np.nanmean(ours[:, column]), np.nanmean(gaps[:, column])
        cells.append(f"{name} {mean:.3f}, {gap:+.3f} ({low:+.3f} to {high:+.3f})")
    print(f"{label}: {'; '.join(cells)}", flush=True)


def tasks_of(study: Study) -> list[Task]:
    return [study.task(study.all_runs()[0], place) for place in range(len(study.data.cases))]
