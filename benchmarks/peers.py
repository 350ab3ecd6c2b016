"""foveate beside its peers: quality, indexing rate, query time, memory and disk."""

import shutil
from collections.abc import Iterable
from statistics import median
from typing import Any

import foveate
from benchmarks.contenders import Histogram, OneSiglipVector, OneVector, Sift
from benchmarks.measuring import Bench, apart, disk_bytes, memory_mb, show, tasks_of, timed
from foveate.scenarios.metrics.records import Record
from foveate.scenarios.metrics.retrieval import run_query


def run(bench: Bench) -> None:
    contenders = {"one SigLIP vector": OneSiglipVector, "one DINOv2 vector": OneVector, "colour histogram": Histogram}
    for label, contender in ({"foveate": "dinov2-siglip2"} | contenders).items():
        contest(bench, "objects", label, contender)
    contest(bench, "logos", "one SigLIP vector", OneSiglipVector)
    contest(bench, "covers", "foveate, refine=24", "dinov2-siglip2", refine=24)
    for label, contender in (contenders | {"SIFT": Sift}).items():
        contest(bench, "covers", label, contender)


def contest(bench: Bench, name: str, label: str, contender: Any, **options: Any) -> None:
    figures = apart(_compete, bench, name, contender, options)
    show(f"{name}, {label}", **figures)


def pooled(records: Iterable[Record], *metrics: str) -> dict[str, float]:
    records = list(records)
    pairs = {metric: [record.metrics[metric] for record in records if metric in record.metrics] for metric in metrics}
    return {metric: sum(total for total, _ in each) / sum(n for _, n in each) for metric, each in pairs.items() if each}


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
    quality = pooled((run_query(photos, task) for task in tasks_of(study)), "map", "map_small", "boxed")
    query_ms = 1000 * median(times)
    if contender in ("dinov2-siglip2", OneSiglipVector) and study.data.cases[0].box:
        in_words = pooled(
            (run_query(photos, task) for task in tasks_of(bench.in_words(name, **options))), "map", "map_small"
        )
        quality |= {f"words_{metric}": value for metric, value in in_words.items()}
    getattr(photos, "close", lambda: None)()
    cost = {"images_per_s": images / seconds, "query_ms": query_ms, "indexing_mb": indexing_mb}
    cost |= {"peak_mb": memory_mb(), "kb_per_image": disk_bytes(index) / images / 1000}
    shutil.rmtree(index)
    return quality | cost
