"""A hundred thousand images, mixed from real tokens of `dinov2`, against a thousand."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

import foveate
from benchmarks.measuring import Bench, apart, disk_bytes, memory_mb, show, timed
from foveate.agents.search.policies.rank_order import RankOrder
from foveate.core.arrays import Array, unit
from foveate.core.members import Content, Member
from foveate.imaging.members import READING
from foveate.models.dinov2 import Dinov2
from foveate.plugins.identity import identity
from foveate.store.catalogue import Catalogue, File
from foveate.store.database import Database
from foveate.store.groups import Groups
from foveate.store.layer import Layer

SETS = ("objects", "logos", "holidays", "corel", "covers")
QUERIES = 24
DEEP = 2000
FIRST_YEAR = 1920


def run(bench: Bench) -> None:
    cases = bench.study("objects").data.cases
    folder = bench.data / "objects/images"
    boxes = [(folder / case.image, case.box) for case in cases[:: len(cases) // QUERIES][:QUERIES]]
    queries = {"box": boxes, "whole image": [(file, None) for file, _ in boxes]}
    small, large = (bench.indexes / f"mixed-{count}" for count in (1000, 100_000))
    for index, count in ((small, 1000), (large, 100_000)):
        show(
            f"{count} images",
            fitting_s=apart(_build, bench, index, count),
            kb_per_image=disk_bytes(index) / count / 1000,
        )
    for kind, asked in queries.items():
        (quick, _), (slow, held) = (apart(_time, folder, index, asked) for index in (small, large))
        show(f"by {kind}", ms_1000=quick, ms_100000=slow, ratio=slow / quick, memory_mb=held)
    filters(folder, large, boxes)
    for kind, asked in queries.items():
        show(f"agreement by {kind}", **apart(_agreement, folder, large, asked))


def filters(folder: Path, index: Path, queries: list[Any]) -> None:
    """Each query has a filter of its own, which keeps a hundredth."""
    photos = foveate.Collection(folder, index, "dinov2")
    for query in queries:
        photos.search(*query)
    show("the first filter, which reads every name", seconds=timed(photos.search, *queries[0], within="mixed/99")[0])
    for kind, chosen in {
        "subfolder": lambda part: {"within": f"mixed/{part}"},
        "date": lambda part: {"after": FIRST_YEAR + part, "before": FIRST_YEAR + part + 1},
    }.items():
        plain, narrow, shared = [], [], []
        for part, query in enumerate(queries):
            plain.append(timed(photos.search, *query)[0])
            narrow.append((found := timed(photos.search, *query, **chosen(part)))[0])
            oracle = photos.search(*query, coordinator="exhaustive", **chosen(part))
            shared.append(len({hit.path for hit in found[1].hits} & {hit.path for hit in oracle.hits}) / 10)
        show(
            f"a hundredth by {kind}",
            top_10=fmean(shared),
            ms=1000 * median(narrow),
            ratio=median(narrow) / median(plain),
        )


def _part(key: bytes) -> int:
    return int.from_bytes(key[-4:]) % 100


def _layer(index: Path) -> Layer:
    return Layer(Catalogue(Database(index)), identity("model", Dinov2()))


def _record(layer: Layer, files: dict[bytes, bytes], paths: dict[bytes, foveate.Scanpath]) -> None:
    layer.record(paths)
    contents = {key: Content([Member(key)], datetime(FIRST_YEAR + _part(key), 6, 1)) for key in paths}
    layer.catalogue.record([File(name, (0, 0, 0), key) for name, key in files.items()], contents, READING)


def _build(bench: Bench, index: Path, count: int) -> float:
    """All of `objects`, and then mixtures of two real images: each token of one, plus 0.3 to 1 of one of the other."""
    real = [_layer(bench.collection(name, "dinov2").index) for name in SETS]
    paths = [path for each in real for path in each.scanpaths(each.keys())]
    layer, rng = _layer(index), np.random.default_rng(0)
    layer.catalogue.move_to(bench.data / "objects/images")
    layer.begin()
    _record(layer, real[0].images(), dict(zip(real[0].keys(), paths, strict=False)))
    for start in range(len(layer.keys()), count, 1000):
        mixed = {}
        for number in range(start, min(start + 1000, count)):
            first, second = (paths[place] for place in rng.integers(len(paths), size=2))
            partners = [0, *rng.integers(1, len(second), size=len(first) - 1)]
            blend = unit(first.descriptors) + rng.uniform(0.3, 1) * unit(second.descriptors[partners])
            codes = np.round(blend * 127 / np.abs(blend).max(axis=1, keepdims=True)).astype(np.int8)
            mixed[hashlib.sha256(b"%d" % number).digest()] = replace(first, descriptors=codes)
        _record(layer, {f"mixed/{_part(key)}/{key.hex()[:16]}.jpg".encode(): key for key in mixed}, mixed)
    seconds = timed(Groups(layer, Dinov2()).settle, True)[0]
    layer.database.close()
    return seconds


def _time(folder: Path, index: Path, queries: list[Any]) -> tuple[float, float]:
    photos, times, held = foveate.Collection(folder, index, "dinov2"), [], 0.0
    for query in queries * 2:
        times.append(timed(photos.search, *query)[0])
        held = max(held, memory_mb("RssAnon"))
    return 1000 * median(times), held


def _agreement(folder: Path, index: Path, queries: list[Any]) -> dict[str, float]:
    """`exhaustive` takes long here, so one scan scores every query as it would, and the first is checked against it."""
    photos, primed = foveate.Collection(folder, index, "dinov2"), []

    class Watched(RankOrder):
        def start(self, search: foveate.Search) -> None:
            super().start(search)
            primed.append((search.vectors(search.query), search.query.is_gist, self.weights))

    shallow = [photos.search(*query, coordinator=Watched()) for query in queries]
    deep = [photos.search(*query, top=DEEP) for query in queries]
    layer = _layer(index)
    scores = np.hstack(list(_scan(layer, primed)))
    files, digests = layer.catalogue.sources(layer.keys()), layer.keys()
    oracles = [
        [folder / files[digests[place]].paths[0].decode() for place in np.argsort(-row)[:DEEP]] for row in scores
    ]

    def shared(result: foveate.SearchResult, oracle: list[Path], top: int) -> float:
        return len({hit.path for hit in result.hits} & set(oracle[:top])) / top

    seconds, exhaustive = timed(photos.search, *queries[0], top=DEEP, coordinator="exhaustive")
    return {
        "top_10": fmean(shared(*pair, 10) for pair in zip(shallow, oracles, strict=True)),
        "percent_woken": 100 * fmean(result.stats.agents_woken for result in shallow) / len(digests),
        "top_2000": fmean(shared(*pair, DEEP) for pair in zip(deep, oracles, strict=True)),
        "scan_equals_exhaustive": shared(exhaustive, oracles[0], DEEP),
        "exhaustive_s": seconds,
    }


def _scan(layer: Layer, queries: list[tuple[Array, Array, Array]]) -> Iterator[Array]:
    population, digests = Groups(layer, Dinov2()).population(), layer.keys()
    for start in range(0, len(digests), 1000):
        paths = layer.scanpaths(digests[start : start + 1000])
        gists = population.whitening(True).apply(unit(np.array([path.descriptors[0] for path in paths])))
        foas = population.whitening(False).apply(unit(np.concatenate([path.descriptors[1:] for path in paths])))
        starts = np.cumsum([0, *(len(path) - 1 for path in paths[:-1])])
        yield np.array(
            [
                weights
                @ np.where(
                    is_gist[:, None], vectors @ gists.T, np.maximum.reduceat(vectors @ foas.T, starts, axis=1)
                ).clip(0, 1)
                for vectors, is_gist, weights in queries
            ]
        )
