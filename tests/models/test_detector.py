import numpy as np
import pytest

import foveate
from foveate.core.boxes import overlaps
from foveate.core.runtime import Runtime
from foveate.imaging.pictures import open_picture
from foveate.models.detect import detect
from foveate.models.dinov2_siglip2 import Dinov2Siglip2
from foveate.models.owlvit import OwlVit
from foveate.models.runtime.owlvit_network import owlvit_network
from foveate.store.codec.derived import OBJECTS
from tests.helpers import ROOT, photo


@pytest.fixture(scope="module")
def reference():
    with np.load(ROOT / "tests/data/owlvit-reference.npz") as stored:
        return dict(stored)


def test_the_detector_matches_transformers(reference):
    detector = OwlVit()
    objects = detector.detect(reference["pixels"].repeat(4, 0).repeat(4, 1))
    words = np.array([detector.words(text) for text in reference["texts"]])
    assert (words * reference["text_embeds"]).sum(axis=1).min() > 0.99
    theirs, logits = reference["pred_boxes"].astype(float), reference["logits"].astype(float)
    theirs[:, :2] -= theirs[:, 2:] / 2
    likely = np.argsort(-logits[:, :2].max(axis=1))[:20]
    assert np.median(overlaps(objects.boxes[likely], theirs[likely]).diagonal()) > 0.9
    assert np.median(np.abs(objects.logits(words) - logits)[likely]) < 0.3
    assert objects.logits(words)[:, :2].argmax(axis=0).tolist() == logits[:, :2].argmax(axis=0).tolist()


def test_words_are_split_as_transformers_splits_them(reference):
    tokenizer = owlvit_network(Runtime())._tokenizer
    assert [tokenizer.encode(text, 16) for text in reference["texts"]] == [
        row[row > 0].tolist() for row in reference["ids"]
    ]


def test_a_pass_is_kept_in_100_kb_and_hardly_changes():
    objects = detect(OwlVit(), Dinov2Siglip2(), open_picture(photo("cup")), is_fovea=False)
    kept = OBJECTS.decode(row := OBJECTS.encode(objects))
    assert len(row.geometry) + len(row.descriptors) < 100_000 and len(kept.boxes) > 200
    assert np.allclose(kept.boxes, objects.boxes, atol=1e-3)
    assert np.abs(kept.logits(OwlVit().nouns()) - objects.logits(OwlVit().nouns())).mean() < 0.15
    assert (kept.model_vectors() * objects.model_vectors()).sum(axis=1).min() > 0.98


def test_embeddings_that_will_not_compress_are_rounded_until_they_fit():
    noise = np.random.default_rng(0).normal(size=(300, 2000)).astype(np.float32)
    row = OBJECTS.encode(foveate.Objects(np.ones((300, 4)), noise[:, 0], noise, noise[:, 1], (noise,)))
    assert len(row.geometry) + len(row.descriptors) < 100_000
