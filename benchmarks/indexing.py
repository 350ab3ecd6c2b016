"""How fast each model indexes, and in how much memory and disk, beside one SigLIP vector through `transformers`."""

import shutil
from pathlib import Path
from typing import Any

import foveate
from benchmarks.contenders import OneSiglipVector
from benchmarks.measuring import Bench, apart, disk_bytes, memory_mb, show, timed

IMAGES = 160


def run(bench: Bench) -> None:
    (folder := bench.scratch / "photos").mkdir()
    for file in sorted((bench.data / "objects/images").iterdir())[:IMAGES]:
        shutil.copy(file, folder)
    peer = apart(_index, folder, OneSiglipVector)
    show("one SigLIP vector", **peer)
    for model in ("dinov2-siglip", "dinov2", "classic"):
        figures = apart(_index, folder, model)
        show(model, **figures, against_peer=figures["images_per_s"] / peer["images_per_s"])


def _index(folder: Path, contender: Any) -> dict[str, float]:
    """foveate's time includes loading its networks, and the peer's does not. The peak includes a search."""
    index = folder.with_name("index")
    photos = contender(folder, index) if isinstance(contender, type) else foveate.Collection(folder, index, contender)
    seconds = timed(photos.update)[0]
    words = {"text": "a dog", "refine": 4} if contender == "dinov2-siglip" else {}
    photos.search(min(folder.iterdir()), foveate.Box(50, 50, 100, 100), top=10, **words)
    figures = {
        "images_per_s": IMAGES / seconds,
        "peak_mb": memory_mb(),
        "kb_per_image": disk_bytes(index) / IMAGES / 1000,
    }
    shutil.rmtree(index)
    return figures
