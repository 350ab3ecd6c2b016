import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import foveate
from tests.helpers import cli, noise, photo

PLACES = [(100, 90), (190, 110), (760, 120), (850, 520), (770, 560), (130, 540)]


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """Six small rockets on a wide, dull ground. Every other one lies on its side."""
    ground, boxes = Image.blend(noise(1, (1000, 660)), Image.new("RGB", (1000, 660), "olive"), 0.8), []
    rocket = ImageOps.fit(photo("rocket"), (26, 56))
    for number, place in enumerate(PLACES):
        ground.paste(own := rocket.rotate(90, expand=True) if number % 2 else rocket, place)
        boxes.append(foveate.Box(*place, *own.size))
    ground.save(file := tmp_path_factory.mktemp("field") / "field.png")
    return file, boxes


def test_a_sweep_counts_small_things_however_they_are_turned_and_skips_empty_ground(field):
    file, boxes = field
    found = foveate.explore(file, file, boxes[0])
    accepted = [hit.box for hit in found.hits if hit.accepted]
    assert [max(map(box.overlap, accepted)) > 0.5 for box in boxes] == [True] * len(accepted)
    seen = np.zeros((660, 1000), bool)
    for x, y, w, h in (fixation.fovea for fixation in found.fixations):
        seen[y : y + h, x : x + w] = True
    assert (seen.mean() < 0.7, found.truncated) == (True, False)


def test_a_count_that_is_cut_short_says_so(field):
    done = cli("explore", field[0], "--target", field[0], "--box", field[1][0], "--budget", 1, "--json")
    assert json.loads(done.stdout)["truncated"]
    assert "Give a larger --budget" in done.stderr


def test_a_small_cut_out_is_still_found(field):
    file, boxes = field
    x, y, w, h = boxes[0]
    found = foveate.explore(file, Image.open(file).crop((x, y, x + w, y + h)).resize((22, 47)), budget=12)
    assert any(hit.accepted and max(map(hit.box.overlap, boxes)) > 0.3 for hit in found.hits)


def test_finds_can_be_revised_only_where_a_fovea_has_been(field):
    class Cheat:
        def saccade(self, view):
            return None if view.fixations else view.aim(50, 50)

        def recognise(self, view, fovea):
            return []

        def finish(self, view):
            view.revise([foveate.Find(field[1][3], 1)])

    with pytest.raises(foveate.PolicyError, match="no fovea has taken in"):
        foveate.explore(field[0], field[0], field[1][0], explorer=Cheat())


@pytest.mark.parametrize("explorer", ["guided", "foveated", "centre", "tde"])
def test_the_first_fixation_is_the_start(cat, explorer):
    found = foveate.explore(cat[0], *cat, start=(20, 30), explorer=explorer, budget=2)
    assert [(found.fixations[0].x, found.fixations[0].y), len(found.fixations)] == [(20, 30), 2]


def test_a_start_outside_the_scene_is_named(cat):
    with pytest.raises(foveate.InputError, match=r"the start 9000,5 lies outside .*scene-"):
        foveate.explore(cat[0], *cat, start="9000,5")


def test_foveated_sees_near_things_sooner_than_far_ones_and_stops_at_the_target(field):
    file, boxes = field
    alone = Image.open(file)
    for box in boxes[1:]:
        alone.paste(alone.crop((450, 300, 520, 370)), box[:2])
    near, far = (
        foveate.explore(alone, file, boxes[0], explorer={"name": "foveated", "saliency": 0}, start=start, budget=6)
        for start in ((190, 170), (950, 620))
    )
    assert (near.fixations[-1].accepted, near.hits[0].box.overlap(boxes[0]) > 0.5) == (True, True)
    assert len(near.fixations) < len(far.fixations)


def test_a_learned_models_saliency_is_on_the_subject_and_not_on_mere_contrast():
    picture = Image.new("RGB", (448, 224), "grey")
    picture.paste(ImageOps.fit(photo("cat"), (140, 140)).point(lambda value: 70 + value // 2), (40, 40))
    picture.paste("red", (330, 90, 370, 130))

    def on_the_cat(model):
        saliency = foveate.scanpath(picture, model).saliency
        return saliency[:, : saliency.shape[1] // 2].sum() / saliency.sum()

    assert on_the_cat("dinov2") > on_the_cat("classic") + 0.1


def test_a_refused_pairing_says_which_would_work(cat):
    with pytest.raises(foveate.PolicyError, match="It would work with the model dinov2 or dinov2-siglip"):
        foveate.explore(cat[0], *cat, model="classic", explorer="foveated")
