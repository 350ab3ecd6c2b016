"""How fast each model indexes, and in how much memory and disk, beside one SigLIP vector through `transformers`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import foveate
from benchmarks.contenders import OneSiglipVector
from benchmarks.measuring import Bench, apart, disk_bytes, memory_mb, show, timed
from foveate.core.cores import cores, using_cores
from foveate.core.runtime import Runtime
from foveate.imaging.grids import grid_size
from foveate.imaging.pictures import open_picture
from foveate.models.runtime.dinov2_network import dinov2_network
from foveate.models.runtime.siglip2_network import siglip2_image_tower

IMAGES, ROUNDS = 160, 3
RATE = "images_per_s"


def run(bench: Bench) -> None:
    (folder := bench.scratch / "photos").mkdir()
    for file in sorted((bench.data / "objects/images").iterdir())[:IMAGES]:
        shutil.copy(file, folder)
    # In turns, since a shared machine's speed drifts.
    turns = [(_index, folder, OneSiglipVector), (_index, folder, "dinov2-siglip2"), (_bare, folder)]
    rounds = zip(*([apart(*turn) for turn in turns] for _ in range(ROUNDS)), strict=True)
    peer, ours, bare = ({name: median(run[name] for run in runs) for name in runs[0]} for runs in rounds)
    show("one SigLIP vector", **peer)
    show("bare inference of both networks", **bare, foveate_against_it=ours[RATE] / bare[RATE])
    others = {model: apart(_index, folder, model) for model in ("dinov2", "classic")}
    for model, figures in ({"dinov2-siglip2": ours} | others).items():
        show(model, **figures, against_peer=figures[RATE] / peer[RATE])
    # Loading the networks weighs less in a longer job.
    whole = Path(shutil.copytree(bench.data / "objects/images", bench.scratch / "all"))
    before, ours, after = apart(_bare, folder), apart(_index, whole, "dinov2-siglip2"), apart(_bare, folder)
    show("dinov2-siglip2 on all of objects", **ours, against_bare=2 * ours[RATE] / (before[RATE] + after[RATE]))


def _bare(folder: Path) -> dict[str, float]:
    """One image on each core, with the networks loaded and the pixels ready."""
    networks = dinov2_network("small", Runtime()), siglip2_image_tower(Runtime())
    photos = map(open_picture, sorted(folder.iterdir())[: IMAGES // 2])
    pixels = [(photo.view(grid_size(photo.size, 22 * 22, 14)), photo.view((224, 224))) for photo in photos]

    def infer(pair: tuple) -> None:
        with using_cores(1):
            networks[0].run(pair[0])
            networks[1].regions(pair[1], np.ones((33, 14, 14)), np.ones(33))

    infer(pixels[0])
    with ThreadPoolExecutor(cores()) as threads:
        return {RATE: len(pixels) / timed(lambda: list(threads.map(infer, pixels)))[0]}


def _index(folder: Path, contender: Any) -> dict[str, float]:
    """foveate's time includes loading its networks, and the peer's does not. The peak includes a search."""
    index, count = folder.with_name("index"), len(list(folder.iterdir()))
    photos = contender(folder, index) if isinstance(contender, type) else foveate.Collection(folder, index, contender)
    seconds, disk = timed(photos.update)[0], disk_bytes(index)
    words = {"text": "a dog", "refine": 4} if contender == "dinov2-siglip2" else {}
    photos.search(min(folder.iterdir()), foveate.Box(50, 50, 100, 100), top=10, **words)
    figures = {
        RATE: count / seconds,
        "peak_mb": memory_mb(),
        "kb_per_image": disk / count / 1000,
    }
    shutil.rmtree(index)
    return figures
