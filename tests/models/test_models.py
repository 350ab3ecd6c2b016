import shutil
import socket

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foveate
from foveate.core.arrays import unit
from foveate.core.cores import using_cores
from foveate.models import signatures
from foveate.models.networks import weights
from foveate.models.networks.network import network
from tests.helpers import ROOT, cli, noise, photo

ODD = {
    "flat": np.full((50, 70, 3), 90, np.uint8),
    "one pixel": np.zeros((1, 1, 3), np.uint8),
    "tiny": np.asarray(noise(0, (3, 2))),
    "grey": photo().convert("L"),
    "long": np.asarray(noise(1, (4000, 3))),
    "tall": np.asarray(noise(2, (1, 900))),
}


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.9999), ("int8", 0.97)])
def test_the_graph_matches_transformers(precision, least):
    with np.load(ROOT / "tests/data/dinov2-reference.npz") as reference:
        gist, grid = network(None, precision, "cpu").run(reference["pixels"])
        cosines = (unit(np.vstack([gist, *grid])) * unit(reference["features"])).sum(axis=1)
    assert cosines.mean() > least


def test_tokens_do_not_depend_on_the_number_of_threads():
    paths = []
    for threads in (1, 2):
        with using_cores(threads):
            paths.append(foveate.scanpath(photo()))
    assert np.array_equal(paths[0].descriptors, paths[1].descriptors)


@pytest.mark.parametrize(("model", "count"), [("dinov2", 32), ("classic", 10)])
def test_a_photo_gives_foas_in_fire_time_order(model, count):
    path = foveate.scanpath(photo(), model)
    assert len(path.foas) == count
    assert (np.diff([foa.fire_ms for foa in path.foas]) > 0).all()
    assert all(foa.box.holds(foa.x, foa.y) for foa in path.foas)


@pytest.mark.parametrize("image", ODD.values(), ids=ODD)
@pytest.mark.parametrize("coordinator", ["rank-order", "ip-match", "ip-match-timed", "first-token"])
def test_odd_images_give_finite_scores(classic, image, coordinator):
    assert all(0 <= hit.score <= 1.001 for hit in classic.search(image, coordinator=coordinator).hits)


@pytest.mark.parametrize("image", ODD.values(), ids=ODD)
def test_odd_images_are_searchable_with_dinov2(photos, image):
    assert len(photos.search(image).hits) == len(photos.search(image, box=(0, 0, 1, 1)).hits) == 10


def test_a_flat_image_has_no_foa():
    assert foveate.scanpath(ODD["flat"], "classic").foas == []


def test_colour_and_texture_by_hand():
    a, b = np.zeros((2, 1, 3 + 54))
    a[0, :3], b[0, :3] = (0.5, 0.5, 0), (0.25, 0.25, 0.5)
    a[0, 3:6], b[0, 3:6] = (1, 2, 5), (3, -2, 5)
    assert signatures.colour_likeness(a, b) == pytest.approx(0.5)
    assert signatures.texture_likeness(a, b) == pytest.approx(1 - (2 / 4 + 4 / 4 + 0) / 54)


def test_the_texture_signature_by_hand():
    """Columns of 0 and 255 in V alone: each finest Haar detail across them is ±1, and nothing else varies."""
    patch = np.zeros((1, 16, 16, 3), np.uint8)
    patch[:, :, ::2, 2] = 255
    described = signatures.signatures(patch, (1, 1, 2), "haar")[0]
    assert described[:2].tolist() == [0.5, 0.5]
    assert described[2:][described[2:] != 0] == pytest.approx([1])


@given(st.integers(0, 10_000))
def test_terms_lie_between_0_and_1_and_a_patch_matches_itself(seed):
    described = foveate.scanpath(noise(seed), "classic").descriptors
    for term in (signatures.colour_likeness, signatures.texture_likeness):
        likeness = term(described, described)
        assert 0 <= likeness.min() <= likeness.max() <= 1
        assert likeness.diagonal() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ({"name": "classic", "fovea": 0}, "fovea"),
        ({"name": "classic", "wavelet": "db99x"}, "wavelet"),
        ({"name": "classic", "fovae": 1}, "Did you mean 'fovea'"),
        ({"size": "big"}, "size"),
        ({"device": "cuda"}, "'cuda' is not available"),
        ({"weights": "/no/such/folder"}, "no model.safetensors"),
        ("dino", "classic, dinov2"),
    ],
)
def test_a_bad_model_is_refused_by_name(model, named):
    with pytest.raises(foveate.ModelError, match=named):
        foveate.scanpath(photo(), model)


def test_weights_come_from_the_hub_a_folder_or_the_cache(tmp_path):
    photo().save(tmp_path / "cat.png")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        offline = {
            "HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "FOVEATE_CACHE": str(tmp_path / "cache"),
        }
        refused = cli("scanpath", tmp_path / "cat.png", **offline)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "FOVEATE_WEIGHTS" in refused.stderr

        (tmp_path / weights.FILE).write_bytes(b"something else")
        assert "damaged" in cli("scanpath", tmp_path / "cat.png", FOVEATE_WEIGHTS=str(tmp_path), **offline).stderr

        downloaded = huggingface_hub.hf_hub_download(weights.REPOSITORY, weights.FILE, revision=weights.REVISION)
        shutil.copyfile(downloaded, tmp_path / weights.FILE)
        assert cli("scanpath", tmp_path / "cat.png", FOVEATE_WEIGHTS=str(tmp_path), **offline).returncode == 0
        assert cli("scanpath", tmp_path / "cat.png", **offline).returncode == 0
