"""A study's tasks on a Ray cluster. Each machine is sent its own copy of the images and the index."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foveate.cluster.connection import cluster_cpus, send_by_value, submit
from foveate.collection.collection import Collection
from foveate.plugins.identity import identity
from foveate.plugins.registry import resolve
from foveate.scenarios.metrics.records import Record, Task
from foveate.scenarios.run.pool import Pool
from foveate.scenarios.run.study import Study
from foveate.scenarios.run.worker import Site, checked_plugins, perform
from foveate.store.catalogue.database import Database

PARCEL_BYTES = 64 << 20
Parcel = list[tuple[str, bytes]]
"""Pieces of files, by name within the copy. A large file's pieces come in order."""
_updated: set[tuple[str, str]] = set()


@contextmanager
def cluster_pool(study: Study, site: Site) -> Iterator[Pool]:
    outside = {name: f"outside/{n}" for n, name in enumerate(study.data.files()) if os.path.isabs(name)}
    files = {outside.get(name, f"images/{name}"): site.folder / name for name in study.data.files()}
    with tempfile.TemporaryDirectory() as scratch:
        if site.index:
            Database(site.index).copy_to(Path(scratch, "catalogue.sqlite"))
            files["index/catalogue.sqlite"] = Path(scratch, "catalogue.sqlite")
        parcels = [ray.put(parcel) for parcel in _parcels(files)]
    name = f"foveate-{uuid.uuid4().hex}"

    def send(task: Task) -> Future[Record]:
        plugins = checked_plugins(task)
        for plugin in plugins.values():
            send_by_value(plugin)
        return submit(_perform_there, name, parcels, outside, replace(task, options=task.options | plugins))

    try:
        cpus = cluster_cpus()
        wait([submit(_copy, name, parcels) for _ in range(cpus)])
        yield Pool(send, cpus)
    finally:
        on_each = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in ray.nodes() if node["Alive"]]
        tidy = [ray.remote(num_cpus=0, scheduling_strategy=there)(_remove).remote(name) for there in on_each]
        ray.wait(tidy, num_returns=len(tidy), timeout=30)


def _parcels(files: dict[str, Path]) -> Iterator[Parcel]:
    parcel: Parcel = []
    room = PARCEL_BYTES
    for name, file in files.items():
        parcel.append((name, b""))
        with file.open("rb") as stream:
            while piece := stream.read(room):
                parcel.append((name, piece))
                if not (room := room - len(piece)):
                    yield parcel
                    parcel, room = [], PARCEL_BYTES
    yield parcel


def _copy(name: str, parcels: list[Any]) -> Path:
    """This machine's copy, unpacked by whichever of its workers comes first."""
    root = Path(tempfile.gettempdir(), name)
    root.mkdir(mode=0o700, exist_ok=True)
    with FileLock(root / "lock"):
        if not (root / "copy").exists():
            shutil.rmtree(root / "draft", ignore_errors=True)
            for parcel in parcels:
                for file, piece in ray.get(parcel):
                    (root / "draft" / file).parent.mkdir(parents=True, exist_ok=True)
                    with (root / "draft" / file).open("ab") as stream:
                        stream.write(piece)
            (root / "draft").rename(root / "copy")
    return (root / "copy").resolve()


def _perform_there(name: str, parcels: list[Any], outside: dict[str, str], task: Task) -> Record:
    copy = _copy(name, parcels)
    site = Site(copy / "images", copy / "index", 1)
    if task.kind in ("search", "label") and (key := (name, identity("model", task.options["model"]))) not in _updated:
        # Every encoding is in the catalogue already, so this only hashes the files and builds the vector index.
        with Collection(site.folder, site.index, resolve("model", task.options["model"]), 1) as photos:
            photos.update(refit=True)
        _updated.add(key)
    moved = {
        part: str(copy / outside[file]) for part in ("image", "source") if (file := getattr(task.case, part)) in outside
    }
    concepts = [
        case._replace(examples=tuple((str(copy / outside[f]) if f in outside else f, box) for f, box in case.examples))
        for case in task.concepts
    ]
    return perform(site, replace(task, case=task.case._replace(**moved), concepts=concepts))  # type: ignore[arg-type]


def _remove(name: str) -> None:
    shutil.rmtree(Path(tempfile.gettempdir(), name), ignore_errors=True)
