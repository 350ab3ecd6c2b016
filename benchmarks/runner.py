"""What `foveate run` adds to the searches themselves."""

from contextlib import nullcontext

import psutil

import foveate
from benchmarks.measuring import Bench, apart, memory_mb, show, timed


def run(bench: Bench) -> None:
    direct, whole = apart(_through_the_api, bench), apart(_through_the_runner, bench, 1, {})[0]
    show("objects, start-up and report included", api_s=direct, runner_s=whole, added=whole / direct - 1)
    few, many = (apart(_through_the_runner, bench, seeds, {"model": "classic", "top": 10}) for seeds in (1, 10))
    show("memory at ten times the queries", runner_mb=few[1], ratio=many[1] / few[1], worker_ratio=many[2] / few[2])


def _through_the_api(bench: Bench) -> float:
    cases = bench.study("objects").data.cases

    def search_all() -> None:
        photos = bench.collection("objects")
        for case in cases:
            photos.search(photos.folder / case.image, case.box, top=101)

    bench.collection("objects")
    return timed(search_all)[0]


def _through_the_runner(bench: Bench, seeds: int, options: dict[str, object]) -> tuple[float, float, float]:
    scenario, workers = bench.scenario("objects") | options | {"seeds": list(range(seeds))}, [0.0]
    apart(_update, bench, options.get("model", "dinov2-siglip2"))

    def watch(done: int, total: int) -> None:
        if done == total:
            workers.extend(memory_mb(process=child.pid) for child in psutil.Process().children())

    out = bench.scratch / f"run-{seeds}-{len(options)}"
    seconds = timed(foveate.run, scenario, out, index=bench.indexes / "objects", bars=lambda *_: nullcontext(watch))[0]
    return seconds, memory_mb(), max(workers)


def _update(bench: Bench, model: object) -> None:
    foveate.Collection(bench.data / "objects/images", bench.indexes / "objects", model).update()
