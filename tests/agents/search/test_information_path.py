import math

import numpy as np
import pytest

import foveate
from foveate.agents.search.policies.ip_match import direction, space_likeness, time_likeness
from foveate.collection.calibration import best_threshold
from tests.helpers import bead_collection, beads

CONTENT_ONLY = {"name": "ip-match", "content": 1, "space": 0, "minimum": 0.2, "threshold": 0.5, "maximum": 0.8}


def test_direction_by_hand():
    theirs = np.array([(2, 3), (-1, -1), (1, -1), (0, 1), (0, 0)])
    assert direction(np.ones((5, 2)), theirs, 0.5).tolist() == [0.5, -0.5, -0.5, 0, 0]


def test_space_by_hand():
    found = space_likeness(np.zeros((4, 2)), np.array([(0.3, 0.4)] * 3 + [(1, 1)]), np.array([0, 0.5, -0.5, -0.5]))
    assert found == pytest.approx([0.6464, 0.7856, 0.4171, 0], abs=1e-4)


def test_time_by_hand():
    assert time_likeness(np.array([50, 50]), np.array([50, 70]), 10) == pytest.approx([1, math.exp(-2)])


def test_the_early_stop_by_hand(folder):
    collection = bead_collection(folder, "rrrgg", "gggrr", "rgrrg", "rggrg", "rgrrr", "rr")
    hits = collection.search(beads("rrrrr"), coordinator=CONTENT_ONLY).hits
    assert {hit.path.stem: (round(hit.score, 2), hit.similar, hit.foas_heard) for hit in hits} == {
        "rrrgg": (1, True, 3),
        "gggrr": (0, False, 3),
        "rgrrr": (0.8, True, 5),
        "rgrrg": (0.6, True, 5),
        "rggrg": (0.4, False, 5),
        "rr": (0.4, False, 5),
    }


def test_the_weighted_sum_by_hand(folder):
    """The one FOA has other content, the same place, and an interval 10 ms longer."""

    class SlowGreen:
        def fire(self, path, rng):
            return path.fire_ms + 10 * (path.descriptors[:, 1] > 0)

    collection = bead_collection(folder, "g")
    plain, timed = (
        collection.search(beads("r"), coordinator=c, emission=SlowGreen) for c in ("ip-match", "ip-match-timed")
    )
    assert plain.hits[0].score == pytest.approx(0.3)
    assert timed.hits[0].score == pytest.approx(0.25 + 0.15 / math.e)


@pytest.mark.parametrize("coordinator", ["rank-order", "exhaustive", "ip-match", "ip-match-timed", "first-token"])
def test_an_image_matches_itself_best(classic, coordinator):
    for file in classic.images()[:6]:
        best = classic.search(file, coordinator=coordinator).hits[0]
        assert (best.path, best.score) == (file, pytest.approx(1, abs=1e-3))


def test_classic_serves_box_queries(classic, demo):
    retinas = {demo.folder / thing.file: thing.box for thing in demo.things if thing.label == "retina"}
    hits = classic.search(*next(iter(retinas.items())), top=4).hits
    assert all(hit.box.shared_area(retinas[hit.path]) > hit.box.area / 4 for hit in hits)


@pytest.mark.parametrize(
    ("coordinator", "message"),
    [
        ({"name": "ip-match", "minimum": 0.9, "maximum": 0.1}, "minimum ≤ threshold ≤ maximum"),
        ({"name": "ip-match", "content": 0, "space": 0}, "cannot all be 0"),
        ({"name": "ip-match", "k": 0}, "k cannot be 0"),
        ("ip-match", "needs colour and texture of its model, but Dinov2Siglip2 offers only cosine, grid"),
    ],
)
def test_what_cannot_work_is_refused(photos, cat, coordinator, message):
    with pytest.raises(foveate.PolicyError, match=message):
        photos.search(cat[0], coordinator=coordinator)


def test_any_model_works_once_the_needs_are_met(photos, cat):
    assert photos.search(cat[0], coordinator={"name": "ip-match", "terms": {"cosine": 1}}).hits[0].path == cat[0]


def test_the_best_threshold_by_hand():
    assert best_threshold(np.array([0.3, 0.6, 0.7, 0.9]), np.array([0.1, 0.2, 0.35, 0.4])) == pytest.approx(0.5)


def test_calibration_separates_labelled_pairs(classic, demo):
    labels = {thing.file: thing.ground for thing in demo.things}
    fitted = foveate.calibrate(classic, labels, queries=9)
    verdicts = {True: [], False: []}
    for file in labels:
        for hit in classic.search(demo.folder / file, top=18, coordinator={"name": "ip-match", **fitted}).hits[1:]:
            verdicts[labels[hit.path.name] == labels[file]].append(hit.similar)
    assert np.mean(verdicts[True]) > np.mean(verdicts[False]) + 0.3
