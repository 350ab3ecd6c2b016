"""Large and untidy folders."""

import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import foveate
from benchmarks.measuring import Bench, apart, memory_mb, show, timed

# As many tokens as the default, from a smaller network pass. That only lowers the memory that both runs share.
QUICK = {"name": "dinov2", "size": 84}
KILLS = 20


def run(bench: Bench) -> None:
    few, many = bench.crops(1000), bench.crops(10_000)
    for folder in (few, many):
        shutil.rmtree(bench.indexes / folder.name, ignore_errors=True)
    small, large = (apart(_index, folder, bench.indexes / folder.name, QUICK)[1] for folder in (few, many))
    show("indexing memory", mb_1000=small, mb_10000=large, ratio=large / small)

    photos = foveate.Collection(many, bench.indexes / many.name, QUICK)
    walk, update = np.median([(timed(_bare_walk, many)[0], timed(photos.update)[0]) for _ in range(7)], axis=0)
    show("no changes in 10,000 files", walk_ms=1000 * walk, update_ms=1000 * update, ratio=update / walk)

    plain, phone = (apart(_index, _jpegs(bench, size, 50), None, "dinov2")[0] for size in ((640, 480), (4000, 3000)))
    show("12-megapixel JPEGs", rate_against_640_pixels=plain / phone)
    huge = _jpegs(bench, (16_320, 12_240), 4, progressive_too=True)
    show("200-megapixel JPEGs, address space capped at 2 GB", peak_mb=apart(_index, huge, None, "dinov2", 2 << 30)[1])
    _kill(bench)


def _index(folder: Path, index: Path | None, model: Any, cap: int | None = None) -> tuple[float, float]:
    if cap:
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    photos = foveate.Collection(folder, index or folder.with_suffix(".index"), model)
    seconds, report = timed(photos.update)
    if report.skipped or not report.encoded:
        raise RuntimeError(f"{folder} was not indexed afresh and whole: {report}")
    return seconds, memory_mb()


def _bare_walk(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(os.path.join(parent, name))


def _jpegs(bench: Bench, size: tuple[int, int], count: int, progressive_too: bool = False) -> Path:
    """Enlarged photos with sensor noise, which makes the files as large as a camera's."""
    (folder := bench.scratch / f"jpegs-{size[0]}").mkdir()
    grain = Image.effect_noise(size, 60).convert("RGB")
    for number, source in enumerate(sorted((bench.data / "objects/images").iterdir())[:count]):
        with Image.open(source) as image:
            enlarged = Image.blend(image.convert("RGB").resize(size, Image.Resampling.BILINEAR), grain, 0.1)
        enlarged.save(folder / f"{number}.jpg", quality=92, progressive=progressive_too and number < 2)
    return folder


def _kill(bench: Bench) -> None:
    """Kills fall anywhere from start-up to the fitting of the groups. A finished index is compared, and begun anew."""
    folder, rng, kills, same = bench.crops(300), random.Random(0), 0, []

    def command(index: Path) -> list[Any]:
        return [sys.executable, "-m", "foveate", "index", folder, "--index", index, "--model", "classic"]

    def answers(index: Path) -> list[foveate.SearchResult]:
        photos = foveate.Collection(folder, index, "classic")
        return [photos.search(file, top=50) for file in photos.images()[::60]]

    seconds = timed(subprocess.run, command(bench.scratch / "unbroken"), capture_output=True, check=True)[0]
    while kills < KILLS:
        index, code = bench.scratch / f"broken-{len(same)}", None
        while code != 0:
            with subprocess.Popen(command(index), stdout=subprocess.DEVNULL) as process:
                time.sleep(rng.uniform(0.3, 0.6 * seconds))
                process.kill()
            code = process.returncode
            kills += code < 0
            if code > 0:
                raise RuntimeError("a run failed after a kill")
        same.append(answers(index) == answers(bench.scratch / "unbroken"))
    show("kill -9 at random moments", kills=kills, indexes=len(same), same_as_unbroken=sum(same))
