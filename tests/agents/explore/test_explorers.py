import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance

import foveate
from foveate import Box, Find
from tests.helpers import noise, photo

BADGE = photo("badge").resize((64, 64))
PLACES = [Box(40, 60, 64, 64), Box(300, 50, 64, 64), Box(200, 250, 64, 64)]


def planted(places, size=(448, 336), ground="grass"):
    scene = photo(ground).resize(size)
    for place in places:
        scene.paste(BADGE.resize(place[2:]), place[:2])
    return scene


def covered(found, places, least=0.5):
    return [any(hit.accepted and hit.box.overlap(place) >= least for hit in found.hits) for place in places]


@pytest.mark.parametrize("explorer", ["guided", "bottom-up", "tde", "tdv"])
def test_every_copy_is_found_at_a_fixated_place(explorer):
    scene = planted(PLACES)
    found = foveate.explore(scene, scene, PLACES[0], explorer=explorer, top=500)
    assert covered(found, PLACES) == [True] * 3
    assert all(any(fixation.fovea.holds(*hit.box.centre) for fixation in found.fixations) for hit in found.hits)
    assert [fixation.time_ms for fixation in found.fixations] == [200 * n for n in range(1, len(found.fixations) + 1)]


def test_nothing_is_found_where_nobody_looked():
    class Staring:
        def saccade(self, view):
            view.glimpse(640)
            return None if view.fixations else view.aim(*PLACES[1].centre)

    scene = planted(PLACES)
    assert covered(foveate.explore(scene, scene, PLACES[0], explorer=Staring), PLACES) == [False, True, False]


def test_a_find_outside_the_fovea_is_refused():
    class Cheating:
        def saccade(self, view):
            return view.aim(*PLACES[0].centre)

        def recognise(self, view, fovea):
            return [Find(PLACES[1], 1, True)]

    with pytest.raises(foveate.PolicyError, match="outside the fovea"):
        foveate.explore(planted(PLACES), BADGE, explorer=Cheating)


def test_top_down_control_saves_visits(cat, cats):
    visits = [len(foveate.explore(list(cats)[:3], *cat, explorer=e).fixations) for e in ("bottom-up", "tde", "tdv")]
    assert visits[0] > 2 * max(visits[1:])


def test_the_papers_likeness_survives_a_change_of_light():
    scene = planted(PLACES)
    dark = ImageEnhance.Brightness(scene).enhance(0.4)
    assert covered(foveate.explore(scene, dark, PLACES[0], explorer="tdv"), PLACES) == [True] * 3


def test_the_papers_policies_need_no_weights():
    model = {"weights": "/no/such/folder"}
    assert (
        foveate.explore(planted(PLACES), planted(PLACES), point=(70, 90), explorer="tdv", model=model).hits[0].accepted
    )


def test_the_saliency_space_can_be_fitted(demo):
    axis = foveate.fit_saliency(demo.folder)
    assert np.dot(axis, [0.5] * 4) > 0.9
    assert foveate.explore(planted(PLACES), explorer={"name": "bottom-up", "axis": axis}, budget=3).fixations


def test_a_budget_is_kept_and_a_seed_repeats():
    def run(seed):
        return foveate.explore(planted(PLACES), BADGE, explorer="random", budget=3, seed=seed)

    assert run(1) == run(1) != run(2)
    assert len(run(1).fixations) == 3


def test_an_absent_target_is_not_accepted(demo, cats, cat):
    others = [file for file in sorted(demo.folder.iterdir()) if file not in cats][:3]
    found = foveate.explore(others, *cat)
    assert {hit.scene for hit in found.hits} == set(map(str, others))
    assert not any(hit.accepted for hit in found.hits)


@pytest.mark.parametrize("side", [40, 150])
def test_another_scale_is_found(side):
    place = Box(220, 130, side, side)
    assert covered(foveate.explore(planted([place]), planted(PLACES[:1], ground="gravel"), PLACES[0]), [place]) == [
        True
    ]


def test_a_small_thing_in_a_large_photo_is_found():
    place = Box(1710, 1130, 48, 48)
    assert covered(
        foveate.explore(planted([place], (2000, 1400)), planted([Box(99, 99, 48, 48)]), (99, 99, 48, 48)), [place]
    ) == [True]


def test_a_point_or_a_whole_image_can_be_the_target(cats, cat):
    scene, truth = list(cats.items())[2]
    assert foveate.explore(scene, cat[0], point=cat[1].centre).hits[0].box.overlap(truth) > 0.5
    assert covered(foveate.explore(planted(PLACES), BADGE), PLACES) == [True] * 3


def test_free_viewing_starts_at_what_stands_out():
    found = foveate.explore(planted(PLACES[1:2], ground="gravel"))
    assert (found.hits, PLACES[1].holds(found.fixations[0].x, found.fixations[0].y)) == ([], True)


async def test_the_stream_ends_with_the_blocking_result():
    arguments = planted(PLACES), planted(PLACES), PLACES[0]
    streamed = [found async for found in foveate.explore_stream(*arguments)]
    assert streamed[-1] == foveate.explore(*arguments)
    assert [len(found.fixations) for found in streamed[:3]] == [1, 2, 3]


def test_a_target_is_followed_through_a_video_past_its_twin(tmp_path):
    track = [Box(30 + 14 * frame, 40 + 6 * frame, 64, 64) for frame in range(10)]
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (448, 336))
    for frame, place in enumerate(track):
        writer.write(np.asarray(planted([place, *[Box(350, 250, 64, 64)] * (frame > 2)]))[..., ::-1].copy())
    writer.release()
    found = foveate.explore(tmp_path / "clip.avi", planted(track[:1]), track[0])
    assert [(hit.frame, hit.box.overlap(track[hit.frame]) > 0.7) for hit in found.hits] == [
        (n, True) for n in range(10)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": Image.new("RGB", (50, 50), "blue")}, "is flat"),
        ({"box": (5, 5, 3, 30)}, "at least 4 pixels"),
        ({"box": (500, 5, 30, 30)}, "outside"),
        ({"point": (64, 5)}, "outside"),
        ({"point": (5, 5), "box": (5, 5, 30, 30)}, "not both"),
        ({"budget": 0}, "budget"),
        ({"model": "classic"}, "needs grid"),
    ],
)
def test_a_bad_target_is_refused(options, message):
    with pytest.raises(foveate.FoveateError, match=message):
        foveate.explore(noise(0), **{"target": BADGE} | options)


def test_an_unreadable_video_is_named(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"no video" * 100)
    with pytest.raises(foveate.InputError, match=r"clip\.mp4"):
        foveate.explore(tmp_path / "clip.mp4", BADGE)
    found = foveate.explore([tmp_path / "clip.mp4", noise(0)], BADGE, explorer="tdv")
    assert [skipped.path.name for skipped in found.skipped] == ["clip.mp4"]


@pytest.mark.parametrize("explorer", ["guided", "random", "bottom-up", "tdv"])
def test_a_scene_smaller_than_the_target_gives_a_result(explorer):
    assert foveate.explore(noise(0, (12, 9)), photo(), explorer=explorer, budget=4).fixations


def test_refining_tightens_and_verifies(photos, cats, cat):
    rough, refined = (photos.search(*cat, top=8, refine=depth).hits for depth in (0, 8))
    assert {hit.path for hit in refined if hit.verified} == cats.keys()
    before, after = (
        np.mean([h.box.overlap(cats[h.path]) for h in hits if h.path in cats]) for hits in (rough, refined)
    )
    assert after > max(before, 0.85)


def test_refining_lists_instances_and_lifts_the_exact_item(folder):
    scene = photo("gravel").resize((640, 480))
    places = [Box(30, 40, 200, 162), Box(380, 280, 200, 162)]
    for place in places:
        scene.paste(photo().resize(place[2:]), place[:2])
    scene.save(folder / "two.png")
    photo().transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / "mirrored.png")
    collection = foveate.Collection(folder)
    collection.update()
    query = photo(), (0, 0, *photo().size)
    best, other = collection.search(*query, refine=2).hits
    assert (best.path.stem, best.verified, other.verified) == ("two", True, False)
    assert best.score > 1 > other.score
    assert sorted(max(map(place.overlap, best.boxes)) > 0.8 for place in places) == [True, True]


def test_a_vanished_photo_keeps_its_unrefined_hit(folder, cat):
    shutil.copy(cat[0], folder / "gone.jpg")
    collection = foveate.Collection(folder)
    collection.update()
    (folder / "gone.jpg").unlink()
    result = collection.search(*cat, refine=5)
    assert result.hits == collection.search(*cat).hits
    assert [skipped.path.name for skipped in result.skipped] == ["gone.jpg"]


def test_explorers_share_the_searchs_clock_and_trace(photos, cat):
    result = photos.search(*cat, top=3, refine=3, trace=True)
    times = [event.time_ms for event in result.trace]
    assert times == sorted(times)
    assert len({event.image for event in result.trace if event.kind == "fixate"}) == 3
    assert result.trace == photos.search(*cat, top=3, refine=3, trace=True).trace
    cut = photos.search(*cat, refine=3, deadline_ms=photos.search(*cat).stats.virtual_ms + 100)
    assert (cut.truncated, cut.stats.fixations) == (True, 0)
