"""foveate beside its peers: quality, indexing rate, query time, memory and disk."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import foveate
from benchmarks.contenders import Histogram, OneVector, Sift
from benchmarks.measuring import Bench, apart, disk_bytes, memory_mb, show, timed
from foveate.core.cores import cores, using_cores
from foveate.imaging.grids import grid_size
from foveate.imaging.pictures import open_picture
from foveate.models.networks.network import network
from foveate.scenarios.metrics.ranking import run_query
from foveate.scenarios.metrics.records import Record


def run(bench: Bench) -> None:
    bare = apart(bare_inference, bench)
    show("objects, bare ONNX inference", images_per_s=bare)
    ours, peer, faster, classic, _ = (
        contest(bench, "objects", label, contender)
        for label, contender in {
            "foveate": "dinov2",
            "one DINOv2 vector": OneVector,
            "foveate, model.size=224": {"size": 224},
            "foveate, classic": "classic",
            "colour histogram": Histogram,
        }.items()
    )
    rate = "images_per_s"
    show("indexing", against_bare=ours[rate] / bare, against_peer=ours[rate] / peer[rate])
    show("indexing", size_224_against_peer=faster[rate] / peer[rate], classic_against_dinov2=classic[rate] / ours[rate])
    show("box query time", against_peer=ours["query_ms"] / peer["query_ms"])
    contest(bench, "covers", "foveate, refine=100", "dinov2", refine=100)
    for label, contender in {"one DINOv2 vector": OneVector, "SIFT": Sift, "colour histogram": Histogram}.items():
        contest(bench, "covers", label, contender)


def contest(bench: Bench, name: str, label: str, contender: Any, **options: Any) -> dict[str, float]:
    figures = apart(_compete, bench, name, contender, options)
    show(f"{name}, {label}", **figures)
    return figures


def pooled(records: Iterable[Record], *metrics: str) -> dict[str, float]:
    records = list(records)
    pairs = {metric: [record.metrics[metric] for record in records if metric in record.metrics] for metric in metrics}
    return {metric: sum(total for total, _ in each) / sum(n for _, n in each) for metric, each in pairs.items() if each}


def bare_inference(bench: Bench) -> float:
    photos = map(open_picture, sorted((bench.data / "objects/images").iterdir())[:200])
    pixels = [photo.view(grid_size(photo.size, (308 / 14) ** 2, 14)) for photo in photos]

    def infer(image: Any) -> None:
        with using_cores(1):
            network(None, "int8", "cpu").run(image)

    infer(pixels[0])
    with ThreadPoolExecutor(cores()) as pool:
        return len(pixels) / timed(lambda: list(pool.map(infer, pixels)))[0]


def _compete(bench: Bench, name: str, contender: Any, options: dict[str, Any]) -> dict[str, float]:
    study, index = bench.study(name, **options), bench.scratch / "index"
    folder, images = study.data.images.folder, len(study.data.images.names)
    photos = contender(folder, index) if isinstance(contender, type) else foveate.Collection(folder, index, contender)
    seconds, search, times = timed(photos.update)[0], photos.search, []
    indexing_mb = memory_mb()

    def timed_search(*arguments: Any, **asked: Any) -> foveate.SearchResult:
        took, result = timed(search, *arguments, **asked | {"history": False, "trace": False})
        times.append(took)
        return result

    photos.search = timed_search
    tasks = (study.task(study.all_runs()[0], place) for place in range(len(study.data.cases)))
    quality = pooled((run_query(photos, task) for task in tasks), "map", "map_small", "boxed")
    getattr(photos, "close", lambda: None)()
    cost = {"images_per_s": images / seconds, "query_ms": 1000 * median(times), "indexing_mb": indexing_mb}
    cost |= {"peak_mb": memory_mb(), "kb_per_image": disk_bytes(index) / images / 1000}
    shutil.rmtree(index)
    return quality | cost
