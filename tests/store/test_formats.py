"""The index's formats, its members and layers, and what pruning takes."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import ExifTags, Image

import foveate
from foveate.core.members import Content, Member
from foveate.imaging.pictures import open_picture
from foveate.models.dinov2 import Dinov2
from foveate.models.dinov2_siglip import Dinov2Siglip
from foveate.store.ann.vector_index import VectorIndex
from foveate.store.catalogue.catalogue import Catalogue, File
from foveate.store.catalogue.database import Database
from foveate.store.catalogue.layer import Layer
from foveate.store.catalogue.migrations import MIGRATIONS
from foveate.store.catalogue.schema import FORMAT_VERSION
from foveate.store.codec.rows import Encoding
from tests.helpers import ROOT, Beads, bead_collection, beads, cli, command, names, noise, write_video
from tests.store.test_faults import bound_by_permissions, full_disk


def fixture(version, folder):
    shutil.copytree(ROOT / f"tests/data/index-{version}", folder, dirs_exist_ok=True)
    return folder / "photos", folder / "index"


def sql(index, *statements):
    with closing(sqlite3.connect(index / "catalogue.sqlite", isolation_level=None)) as db:
        return [db.execute(*([each] if isinstance(each, str) else each)).fetchall() for each in statements][-1]


@pytest.mark.parametrize(
    ("version", "model"),
    [*product(range(1, FORMAT_VERSION + 1), ["dinov2", "classic"]), (2, "dinov2-siglip"), (3, "dinov2-siglip")],
)
def test_an_index_of_every_released_format_opens_whole(tmp_path, version, model):
    folder, index = fixture(version, tmp_path)
    with foveate.Collection(folder, index, model) as collection:
        report = collection.update()
        assert (report.unchanged, report.encoded) == (2, 0)
        assert names(collection.search(folder / "cup.jpg")) == ["cup", "cat"]
        assert names(collection.search(folder / "cat.jpg", (30, 20, 60, 60)))[0] == "cat"


def test_an_index_goes_on_with_its_model_says_once_how_to_upgrade_and_reuses_its_first_layer(tmp_path, monkeypatch):
    folder, index = fixture(2, tmp_path)
    empty = {"FOVEATE_CACHE": tmp_path / "cache", "FOVEATE_WEIGHTS": tmp_path}
    first, second = (cli("index", folder, "--index", index, **empty) for _ in range(2))
    assert "0 encoded" in first.stdout and "--model dinov2-siglip2" in first.stderr and second.stderr == ""
    monkeypatch.setattr(Dinov2, "scanpath", None)
    assert (
        "cannot be searched yet" in cli("index", folder, "--index", index, "--model", "dinov2-siglip2", **empty).stderr
    )
    with foveate.Collection(folder, index) as kept:
        assert type(kept.model) is Dinov2Siglip and names(kept.search(text="a cat", top=None)) == ["cat"]
    with foveate.Collection(folder, index, "dinov2-siglip2") as upgraded:
        assert upgraded.update().encoded == 2
    with foveate.Collection(folder, index) as later:
        assert later.model == upgraded.model and names(later.search(text="a cat", top=None)) == ["cat"]


def test_an_index_remembers_its_settings_and_a_model_whose_last_layer_has_not_begun(tmp_path):
    folder = fixture(2, tmp_path)[0]
    foveate.Collection(folder, tmp_path / "small", {"name": "dinov2", "size": 56}).update()
    assert foveate.Collection(folder, tmp_path / "small").model == Dinov2(size=56)
    assert foveate.Collection(folder, tmp_path / "small", "dinov2-siglip2").model.first == Dinov2(size=56)
    with pytest.raises(ZeroDivisionError):
        foveate.Collection(folder, tmp_path / "broken").update(
            lambda done, total: 1 / (total - done or 0) if total else 0
        )
    assert foveate.Collection(folder, tmp_path / "broken").model.describer == "siglip2"


@pytest.mark.parametrize("version", MIGRATIONS)
def test_a_migrated_catalogue_has_a_new_ones_tables(tmp_path, version):
    _, index = fixture(version, tmp_path)
    columns = "SELECT m.name, c.name, c.type FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2"
    for each in (index, tmp_path / "new"):
        Database(each).close()
    assert sql(index, columns) == sql(tmp_path / "new", columns)


KILLED = """
import os, sqlite3, sys
from pathlib import Path
from foveate.store.catalogue.database import Database

def connect(*arguments, real=sqlite3.connect, **options):
    def count(statement):
        if statements or statement == "BEGIN IMMEDIATE":
            statements.append(statement)
        if len(statements) == int(sys.argv[2]):
            os._exit(9)
    (db := real(*arguments, **options)).set_trace_callback(count)
    db.execute("PRAGMA cache_size = 1")  # So that pages reach the disk before the commit.
    return db

statements, sqlite3.connect = [], connect
Database(Path(sys.argv[1]))
"""


def test_a_migration_survives_a_kill_before_any_of_its_statements(tmp_path):
    for step in range(1, sum(each.count(";") for each in MIGRATIONS.values()) + 6):
        folder, index = fixture(1, tmp_path / str(step))
        assert subprocess.run([sys.executable, "-c", KILLED, index, str(step)]).returncode == 9
        with foveate.Collection(folder, index, "classic") as collection:
            assert (collection.update().encoded, len(collection.images())) == (0, 2)


def test_an_index_that_cannot_be_migrated_is_named_and_left_as_it_was(tmp_path):
    folder, index = fixture(1, tmp_path)
    sql(index, "DROP TABLE models")
    before = (index / "catalogue.sqlite").read_bytes()
    with pytest.raises(foveate.StoreError, match=f"{index} cannot be migrated from format 1"):
        foveate.Collection(folder, index)
    assert (index / "catalogue.sqlite").read_bytes() == before


@pytest.mark.parametrize("limit", [full_disk, bound_by_permissions])
@pytest.mark.parametrize("version", MIGRATIONS)
def test_an_old_format_is_searched_where_it_cannot_be_migrated(tmp_path, version, limit):
    folder, index = fixture(version, tmp_path)
    sql(index, ("UPDATE collection SET folder = ?", [bytes(folder)]))
    for path in [index, *index.iterdir()] if limit is bound_by_permissions else []:
        path.chmod(0o500)
    arguments = command("search", folder, folder / "cup.jpg", "--index", index, "--model", "classic", "--after", 1990)
    done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=limit)
    assert [line[-7:] for line in done.stdout.splitlines()[1:]] == ["cup.jpg", "cat.jpg"], done.stderr
    assert sql(index, "PRAGMA user_version") == [(version,)]


def test_after_a_migration_only_what_format_1_misread_or_skipped_is_encoded(tmp_path):
    folder, index = fixture(1, tmp_path)
    Image.fromarray(np.asarray(noise(0).convert("L")).astype("u2") + 29_000).save(folder / "thermal.tif")
    noise(1).save(folder / "skipped.jpg")
    stamp = (found := (folder / "skipped.jpg").stat()).st_size, found.st_mtime_ns, found.st_ctime_ns
    digest = open_picture(folder / "thermal.tif").digest
    sql(
        index,
        ("INSERT INTO files VALUES (?, ?, ?, ?, NULL, 'it is damaged')", [b"skipped.jpg", *stamp]),
        ("INSERT INTO files VALUES (?, 1, 1, 1, ?, NULL)", [b"thermal.tif", digest]),
        "CREATE TEMP TABLE flat AS SELECT * FROM encodings GROUP BY model",
        ("UPDATE flat SET digest = ?", [digest]),
        "INSERT INTO encodings SELECT * FROM flat",
    )
    with foveate.Collection(folder, index, "classic") as collection:
        assert [collection.update().encoded for _ in range(2)] == [2, 0]
        assert collection.search(folder / "thermal.tif").hits[0].size == (48, 32)
        assert collection.prune() == 2


def test_after_an_upgrade_skipped_and_misread_videos_are_read_again_and_no_others_are_encoded(folder):
    for seed, name in enumerate(("skipped.mp4", "sound.mp4", "IMG-20030701-WA0001.ts")):
        write_video(joined := folder / name, [noise(seed)] * 5)
    write_video(folder.parent / "second.ts", [noise(5)] * 5)
    joined.write_bytes(joined.read_bytes() + (folder.parent / "second.ts").read_bytes())
    (photos := foveate.Collection(folder, model="classic")).update()
    sql(
        photos.index,
        "UPDATE files SET readers = 0, date = '2020-01-01'",
        "UPDATE contents SET reading = 2",
        ("UPDATE files SET digest = NULL, problem = 'it is damaged' WHERE path = ?", [b"skipped.mp4"]),
        "DELETE FROM encodings WHERE member IN (SELECT key FROM members WHERE time > 0)",
        "DELETE FROM members WHERE time > 0",
    )
    report = (photos := foveate.Collection(folder, model="classic")).update()
    assert (report.added, report.encoded, report.skipped) == (1, 1, [])
    assert photos.search(noise(5), before=2004).hits[0].time == 0.5


def test_the_capture_date_is_kept(folder):
    for name, written in (("dated", "2024:06:01 12:30:00"), ("unset", "0000:00:00 00:00:00")):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = written
        beads("r").save(folder / f"{name}.jpg", exif=exif)
    assert names(bead_collection(folder).search(beads("r"), after="2024-06-01 12:30", before="2024-06-02")) == ["dated"]


def test_a_file_has_members_and_a_member_gains_layers_at_any_time(tmp_path):
    catalogue, path = Catalogue(Database(tmp_path)), foveate.scanpath(beads("rg"), Beads())
    frame, tile = Member(b"f" * 32, time=1.5, until=4.0), Member(b"t" * 32, foveate.Box(0, 90, 40, 40))
    catalogue.record([File(b"clip", (1, 1, 1), b"digest")], {b"digest": Content([frame, tile])})
    early, late = (Layer(catalogue, f'{{"name": "{name}", "settings": {{}}}}') for name in ("early", "late"))
    for layer, members in ((early, [frame, tile]), (late, [tile])):
        layer.begin()
        layer.record({member.key: path for member in members})
    assert (early.keys().tolist(), late.keys().tolist()) == ([frame.key, tile.key], [tile.key])
    assert [layer.files()[b"clip"].encoded for layer in (early, late)] == [True, False]
    assert [source.member for source in catalogue.sources([frame.key, tile.key]).values()] == [frame, tile]


def test_regions_may_name_more_than_255_tokens():
    path = replace(foveate.scanpath(beads("r" * 300), Beads()), regions=np.arange(300)[None])
    assert np.array_equal(Encoding.of(path.with_gist(np.ones(3)), None).scanpath().regions, path.regions + 1)
    assert "regions" in replace(path, regions=path.regions + 1).fault()


def test_a_search_after_a_write_reads_only_what_changed(folder, monkeypatch):
    collection = bead_collection(folder, "r", "g", "b", "y")
    collection.search(beads("r"))
    # As in the middle of another process's update, before it refits.
    monkeypatch.setattr(VectorIndex, "settle", lambda *arguments: None)
    monkeypatch.setattr(Layer, "keys", None)
    (folder / "g.png").unlink()
    beads("bb").save(folder / "b.png")
    bead_collection(folder, "rr")
    assert {hit.path.stem: hit.size[0] for hit in collection.search(beads("r")).hits} == {
        "r": 1,
        "rr": 2,
        "b": 2,
        "y": 1,
    }


def test_prune_takes_an_edited_models_encodings_and_groups_but_not_another_settings(folder, tmp_path):
    for seed in range(2):
        noise(seed).save(folder / f"{seed}.png")
    for edit in ("", "# edited"):
        (tmp_path / "model.py").write_text(f"from tests.helpers import Beads\nclass Model(Beads): ...\n{edit}")
        for model in (f"{tmp_path}/model.py:Model", {"name": "classic", "foas": 3 + len(edit)}):
            (collection := foveate.Collection(folder, model=model)).update()
    (namesake := tmp_path / "other.py").write_text("from tests.helpers import Beads\nclass Model(Beads): ...")
    foveate.Collection(folder, model=f"{namesake}:Model").update()
    assert (collection.prune(), len(list(collection.index.glob("groups/*")))) == (2, 4)
    assert foveate.Collection(folder, model=f"{tmp_path}/model.py:Model").update().encoded == 0
