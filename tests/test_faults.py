import asyncio
import json
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

import foveate
from foveate.store.database import FORMAT_VERSION
from tests.helpers import ROOT, bead_collection, beads, cli, command, names, noise

COUNT = 220


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    folder = tmp_path_factory.mktemp("big")
    for seed in range(COUNT):
        noise(seed).save(folder / f"{seed}.png")
    return folder


def answers(folder, index):
    with foveate.Collection(folder, index, "classic") as collection:
        collection.update()
        return [collection.search(noise(seed), top=30) for seed in range(3)]


@pytest.fixture(scope="module")
def unbroken(big):
    return answers(big, None)


def indexer(folder, index, **options):
    arguments = command("index", folder, "--index", index, "--model", "classic", "--threads", 1, "--json")
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def encoded(index):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{index}/catalogue.sqlite?mode=ro", uri=True)) as db:
        return db.execute("SELECT count(*) FROM encodings").fetchone()[0]
    return 0


def test_kills_at_random_moments_end_as_an_unbroken_run(big, unbroken, tmp_path):
    rng = random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before = encoded(tmp_path)
        with indexer(big, tmp_path) as process:
            while encoded(tmp_path) == before and process.poll() is None:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.3))
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
    kept = encoded(tmp_path)
    assert foveate.Collection(big, tmp_path, "classic").update().encoded == COUNT - kept < COUNT
    assert answers(big, tmp_path) == unbroken


def test_a_full_disk_is_reported_and_loses_nothing(big, unbroken, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    with indexer(big, tmp_path, preexec_fn=little_room) as process:
        message = process.communicate()[1]
    assert (process.returncode, message.count("\n")) == (2, 1)
    assert "cannot use the index" in message
    assert answers(big, tmp_path) == unbroken


def test_two_indexers_and_a_searcher_at_once(big, unbroken, tmp_path):
    with indexer(big, tmp_path) as first, indexer(big, tmp_path) as second:
        searcher, sizes = foveate.Collection(big, tmp_path, "classic"), []
        while first.poll() is None or second.poll() is None:
            if encoded(tmp_path):
                sizes.append(len(searcher.search(noise(0), top=COUNT).hits))
            time.sleep(0.2)
        assert sum(json.loads(process.communicate()[0])["encoded"] for process in (first, second)) == COUNT
    assert 0 < sizes[0] <= sizes[-1]
    assert sizes == sorted(sizes)
    assert searcher.search(noise(0), top=30) == unbroken[0]


async def test_a_cancelled_update_keeps_its_work(big, tmp_path):
    collection, loop = foveate.Collection(big, tmp_path, "classic"), asyncio.get_running_loop()
    update = asyncio.create_task(
        collection.aupdate(lambda done, total: done == 5 and loop.call_soon_threadsafe(update.cancel))
    )
    with pytest.raises(asyncio.CancelledError):
        await update
    assert 5 <= encoded(tmp_path) < COUNT


@pytest.mark.parametrize("pattern", ["*/foas.faiss", "*/arrays.npz", "current.json"])
@pytest.mark.parametrize("damage", ["delete", "cut", "scramble"])
def test_damaged_groups_are_rebuilt(folder, pattern, damage):
    collection = bead_collection(folder, "rg", "gb", "bb")
    before = collection.search(beads("r"))
    file = next(collection.index.glob(f"groups/*/{pattern}"))
    content = file.read_bytes()
    file.unlink()
    if damage != "delete":
        file.write_bytes(content[:40] if damage == "cut" else content[:-60] + b"\xff" * 60)
    assert foveate.Collection(folder, collection.index, collection.model).search(beads("r")) == before


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_catalogue_is_reported_and_kept(folder, start):
    collection = bead_collection(folder, "r")
    collection.close()
    file = collection.index / "catalogue.sqlite"
    file.write_bytes(damaged := file.read_bytes()[:start].ljust(file.stat().st_size, b"?"))
    with pytest.raises(foveate.StoreError, match="is damaged"):
        foveate.Collection(folder, collection.index, collection.model).update()
    assert file.read_bytes() == damaged


def test_a_newer_format_is_refused(folder):
    index = bead_collection(folder, "r").index
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    refused = cli("index", folder, "--index", index)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "newer format" in refused.stderr


def test_only_its_owner_can_read_the_index_and_the_photos_are_untouched(folder):
    index = bead_collection(folder, "r").index
    assert {path.stat().st_mode & 0o077 for path in [index, *index.rglob("*")]} == {0}
    assert [file.name for file in folder.iterdir()] == ["r.png"]


@pytest.mark.parametrize("model", ["dinov2", "classic"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_index_of_every_released_format_opens_whole(tmp_path, version, model):
    shutil.copytree(ROOT / f"tests/data/index-{version}", tmp_path, dirs_exist_ok=True)
    with foveate.Collection(tmp_path / "photos", tmp_path / "index", model) as collection:
        report = collection.update()
        assert (report.unchanged, report.encoded) == (2, 0)
        assert names(collection.search(tmp_path / "photos/cup.jpg")) == ["cup", "cat"]
        assert names(collection.search(tmp_path / "photos/cat.jpg", (30, 20, 60, 60)))[0] == "cat"
