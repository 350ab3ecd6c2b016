"""Descriptors in few bits, and shrinking an index that holds them in full."""

import resource
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import foveate
from foveate.core.arrays import unit
from foveate.store.codec.factors import factored, multiplied
from tests.helpers import TwoLayers, beads, command, photo
from tests.store.test_formats import fixture, sql

SIZES = "SELECT dtype, count(*) FROM encodings JOIN layers ON id = layer WHERE identity LIKE '%dinov2%' GROUP BY 1"


def test_a_photos_tokens_keep_their_directions_in_a_third_of_the_bytes(photos):
    fresh = foveate.scanpath(photo("cup"), photos.model)
    stored = photos.scanpath(photo("cup"))
    # Rounding may swap two FOAs that add about as much.
    rows = np.array([np.abs(fresh.centres - centre).sum(axis=1).argmin() for centre in stored.centres])
    rows[0] = 0
    cosines = (photos.model.vectors(fresh.descriptors[rows]) * photos.model.vectors(stored.descriptors)).sum(axis=1)
    assert cosines[0] > 0.99 > cosines.min() > 0.95
    assert np.array_equal(rows[stored.regions], fresh.regions)
    (size,) = sql(photos.index, "SELECT sum(length(descriptors)) / 18 FROM encodings WHERE dtype = 'factored'")[0]
    assert size < fresh.descriptors.size / 3


def test_a_photo_has_the_same_tokens_in_and_out_of_the_index(photos, cat, tmp_path):
    (tmp_path / "copy.jpg").write_bytes(cat[0].read_bytes() + b"another digest")
    assert np.array_equal(photos.scanpath(tmp_path / "copy.jpg").descriptors, photos.scanpath(cat[0]).descriptors)


@given(arrays(np.int8, st.tuples(st.integers(0, 40), st.integers(1, 70))), st.booleans())
def test_any_descriptors_come_back_in_their_shape_and_direction(descriptors, has_gist):
    back = multiplied(factored(descriptors, 0.2, has_gist), descriptors.shape[1])
    assert back.shape == descriptors.shape
    assert ((unit(back) * unit(descriptors)).sum(axis=1)[descriptors.any(axis=1)] > 0.9).all()


@pytest.fixture
def format_1(tmp_path):
    """With 600 more images, so that it shrinks in several steps."""
    folder, index = fixture(1, tmp_path)
    sql(
        index,
        "CREATE TEMP TABLE one AS SELECT * FROM encodings WHERE length = 384 LIMIT 1",
        "INSERT INTO encodings SELECT model, randomblob(32), width, height, has_gist, geometry, dtype, length, "
        "descriptors, columns, regions FROM one, "
        "(WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 600) SELECT * FROM n)",
        ("UPDATE collection SET folder = ?", [bytes(folder)]),
    )
    return folder, index


def scores(collection, folder):
    return [(hit.path, round(hit.score, 5)) for hit in collection.search(folder / "cup.jpg").hits]


def test_an_update_shrinks_format_1_and_no_result_changes(format_1):
    folder, index = format_1
    size = (index / "catalogue.sqlite").stat().st_size
    with foveate.Collection(folder, index, "dinov2") as collection:
        before = scores(collection, folder)
        assert collection.update().encoded == 0
    assert scores(foveate.Collection(folder, index, "dinov2"), folder) == before
    assert sql(index, SIZES) == [("factored", 602)]
    assert (index / "catalogue.sqlite").stat().st_size < size / 2


def test_a_disk_that_fills_while_an_index_shrinks_loses_nothing(format_1):
    folder, index = format_1
    with foveate.Collection(folder, index, "dinov2") as collection:
        before = scores(collection, folder)
    arguments = command("index", folder, "--index", index, "--model", "dinov2")
    done = subprocess.run(
        arguments,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6,) * 2),
    )
    assert "Traceback" not in done.stderr
    with foveate.Collection(folder, index, "dinov2") as collection:
        assert sql(index, SIZES) == [("|i1", 602)]
        assert scores(collection, folder) == before
        assert collection.update().encoded == 0
    assert sql(index, SIZES) == [("factored", 602)]


def test_a_damaged_encoding_is_reported(tmp_path):
    folder, index = fixture(1, tmp_path)
    foveate.Collection(folder, index, "dinov2").update()
    sql(index, "UPDATE encodings SET descriptors = substr(descriptors, 1, 900) WHERE dtype = 'factored'")
    with pytest.raises(foveate.StoreError, match="is damaged"):
        foveate.Collection(folder, index, "dinov2").search(folder / "cup.jpg")


def test_a_second_layer_that_comes_to_be_rounded_shrinks(folder, monkeypatch):
    for letters in ("rg", "rb", "y"):
        beads(letters).save(folder / f"{letters}.png")
    foveate.Collection(folder, model=TwoLayers()).update()
    monkeypatch.setattr(TwoLayers, "rounding", 0.1, raising=False)
    collection = foveate.Collection(folder, model=TwoLayers())
    assert collection.update().encoded == 0
    assert sql(collection.index, "SELECT count(*) FROM encodings WHERE dtype = 'factored'") == [(3,)]
    assert collection.search(folder / "rg.png").hits[0].path.stem == "rg"
