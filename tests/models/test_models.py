import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foveate
from foveate.core.arrays import unit
from foveate.core.cores import cores, using_cores
from foveate.core.runtime import Runtime
from foveate.models import signatures
from foveate.models.runtime.binder import GRAPHS
from foveate.models.runtime.dinov2_network import dinov2_network
from foveate.models.runtime.session import Session
from foveate.models.runtime.siglip2_network import siglip2_image_tower, siglip2_text_tower
from foveate.models.runtime.siglip_network import siglip_network
from tests.helpers import ROOT, Beads, beads, noise, photo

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
        gist, grid, _ = dinov2_network("small", Runtime(precision=precision)).run(reference["pixels"])
        cosines = (unit(np.vstack([gist, *grid])) * unit(reference["features"])).sum(axis=1)
    assert cosines.mean() > least


def test_tokens_do_not_depend_on_the_number_of_threads(monkeypatch):
    """The suite's remembered inference is set aside, and each session is asked how many threads it really has."""
    used, paths = [], []

    def run(session, **inputs):
        loaded = session._loaded(cores())
        used.append(loaded.get_session_options().intra_op_num_threads)
        return loaded.run(None, inputs)[0]

    monkeypatch.setattr(Session, "run", run)
    for threads in (1, 3):
        with using_cores(threads):
            paths.append(foveate.scanpath(photo(), "dinov2-siglip2"))
    assert used == [1, 1, 3, 3]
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
    hits = classic.search(image, coordinator=coordinator).hits
    # This coordinator wakes agents by the query's first FOA, so an image that has none finds nothing.
    wakes = coordinator != "first-token" or foveate.scanpath(image, "classic").foas
    assert len(hits) == (10 if wakes else 0)
    assert all(0 <= hit.score <= 1.001 for hit in hits)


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
        ("dino", "classic, dinov2, dinov2-siglip"),
    ],
)
def test_a_bad_model_is_refused_by_name(model, named):
    with pytest.raises(foveate.ModelError, match=named):
        foveate.scanpath(photo(), model)


@pytest.mark.parametrize("name", ["siglip", "siglip2"])
def test_siglip_matches_transformers(name):
    """Both towers are quantised here."""
    text = (siglip_network if name == "siglip" else siglip2_text_tower)(Runtime())
    image = text.image if name == "siglip" else siglip2_image_tower(Runtime())
    with np.load(ROOT / f"tests/data/{name}-reference.npz") as reference:
        texts = reference["texts"].tolist()
        assert [text.pieces(each) for each in texts] == reference["ids"].tolist()
        assert min(text.words(each) @ own for each, own in zip(texts, reference["text"], strict=True)) > 0.995
        assert image.regions(reference["pixels"], np.ones((1, 14, 14)), [1])[0] @ reference["image"][0] > 0.99


def test_the_default_model_keeps_the_foas_of_dinov2_and_fires_the_thing_before_its_ground(photos, cats):
    """In each scene a cat lies on a busy ground, which has as much contrast."""
    ranks = {"dinov2": [], "default": []}
    for file, box in cats.items():
        plain, described = foveate.Collection(photos.folder, model="dinov2").scanpath(file), photos.scanpath(file)
        assert described.descriptors.shape == (33, 1152) and described.fault() is None
        rows = [plain.centres.tolist().index(centre) for centre in described.centres.tolist()]
        assert np.array_equal(plain.descriptors[rows], described.descriptors[:, :384])
        assert np.array_equal(np.array(rows)[described.regions], plain.regions)
        for name, path in {"dinov2": plain, "default": described}.items():
            ranks[name].append(next(foa.rank for foa in path.foas if box.holds(foa.x, foa.y)))
    assert max(ranks["default"]) <= 3 and sum(ranks["default"]) < sum(ranks["dinov2"])


def test_a_box_on_an_outside_photo_is_found_without_encoding_all_of_it(photos, cats, monkeypatch):
    scene = photo("gravel").resize((640, 480))
    scene.paste(photo().resize((160, 130)), (400, 300))
    monkeypatch.setattr(type(photos.model), "describe", lambda *_: pytest.fail("the whole photo was encoded"))
    assert {hit.path for hit in photos.search(scene, (400, 300, 160, 130), top=len(cats)).hits} == cats.keys()


class LastBead(Beads):
    def thing(self, picture, box):
        whole = self.scanpath(picture)
        return foveate.Scanpath(
            whole.size, whole.fire_ms[-1:], whole.centres[-1:], whole.extents[-1:], whole.descriptors[-1:]
        )


def test_a_models_thing_may_draw_on_the_whole_picture(folder):
    for letter in "rgb":
        beads(letter).save(folder / f"{letter}.png")
    (collection := foveate.Collection(folder, model=LastBead())).update()
    assert collection.search(beads("rrb"), (0, 0, 1, 1)).hits[0].path.stem == "b"


@pytest.mark.parametrize("name", [graph.stem for graph in GRAPHS.glob("*.onnx")])
def test_a_shipped_graph_holds_no_weights_and_no_paths(name):
    content = (GRAPHS / f"{name}.onnx").read_bytes()
    assert len(content) < 200_000
    assert b".py" not in content
