"""What counts as a match: its probability, the detector's looks, and words to keep out."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import foveate
from foveate.collection.search.doubt import SETTLING_LOOKS
from foveate.collection.search.negation import reading_of
from foveate.core.calibration import MATCH
from tests.helpers import Beads, beads, cli, noise, write_video
from tests.labels.blobs import Colours, draw


def paths(result):
    return {hit.path for hit in result.hits if not hit.weak}


def planted(demo, label):
    return {demo.folder / thing.file for thing in demo.things if thing.label == label}


def test_a_thing_matches_in_a_folder_of_nothing_else_and_in_one_where_it_is_alone(photos, cats, tmp_path):
    others, (one, *_) = set(photos.images()) - cats.keys(), cats
    for name, files, wanted in (("all", cats, cats), ("few", [one, *others], [one]), ("one", [one], [one])):
        (folder := tmp_path / name).mkdir()
        for file in files:
            shutil.copy(file, folder)
        shutil.copytree(photos.index, tmp_path / f"{name}-index")
        (own := foveate.Collection(folder, tmp_path / f"{name}-index")).update()
        assert {path.name for path in paths(own.search(text="a cat", top=None))} == {file.name for file in wanted}


def test_the_cut_off_is_where_the_probability_is_that_of_a_match(photos, cat):
    for result in (photos.search(text="a cat", top=18), photos.search(*cat, top=18), photos.search(cat[0], top=18)):
        assert [hit.probability < MATCH for hit in result.hits] == [hit.weak for hit in result.hits]
        assert [hit.score < result.cut_off for hit in result.hits] == [hit.weak for hit in result.hits]
    assert photos.search(text="a cat").cut_off == photos.search(text="a giraffe").cut_off


def test_a_box_always_matches_its_own_photo(photos, cat):
    for box in [(0, 0, 6, 6), (600, 3, 30, 470), (300, 440, 9, 9)]:
        for top in (None, 10):
            (own,) = (hit for hit in photos.search(cat[0], box, top=top).hits if hit.path == cat[0])
            assert not own.weak and own.box.shared_area(foveate.Box(*box))


class Doubtful(Beads):
    """A red bead's cosine with any words is 0.5, which is even odds, and a green one's is 0."""

    patch = 1
    calibration = foveate.Calibration(*[foveate.Curve(0.5, 20)] * 3)
    word_calibration = foveate.WordCalibration(
        *[foveate.ScoreLine(0, 1, 0)] * 2, foveate.Curve(0.5, 20), settled=foveate.ScoreLine(1, 0.1, 0)
    )

    def words(self, text):
        return np.array([0.5, 0, 0], np.float32)

    def grid(self, pixels):
        return pixels / 255


class SeesBlue:
    patch, side = 1, 4

    def detect(self, pixels):
        logit = 3.0 if pixels[..., 2].max() > 128 else -3.0
        return foveate.Objects(np.array([[0, 0, 1, 1]]), np.zeros(1), np.ones((1, 1)), np.array([logit]))

    def words(self, text):
        return np.zeros(1)


def test_the_detector_settles_a_few_doubtful_hits_and_looks_at_no_other(folder):
    for letters in ("rb", "rg", "gb"):
        beads(letters).save(folder / f"{letters}.png")
    (photos := foveate.Collection(folder, model=Doubtful(), detector=SeesBlue())).update()
    assert {path.stem for path in paths(photos.search(text="red"))} == {"rb", "rg"}
    settled = photos.search(text="red", top=None, trace=True)
    assert [(hit.path.stem, round(hit.score, 2)) for hit in settled.hits] == [("rb", 0.8)]
    assert sorted(event.image for event in settled.trace if event.kind == "look") == ["rb.png", "rg.png"]
    assert photos.search(text="赤", top=None).stats.looks == 0
    for count in range(2, 30):
        beads("r" + "g" * count).save(folder / f"{count}.png")
    photos.update()
    assert photos.search(text="red", top=None).stats.looks == SETTLING_LOOKS


def test_the_offset_of_a_thing_that_captions_seldom_name_counts_in_settling_it(folder):
    class Underrated(foveate.WordCalibration):
        def read(self, embedding):
            return super().read(embedding)._replace(offset=0.02)

    def settled(weight):
        model = Doubtful()
        model.word_calibration = Underrated(**vars(Doubtful.word_calibration) | {"settled_offset": weight})
        with foveate.Collection(folder, model=model, detector=SeesBlue()) as photos:
            photos.update()
            return photos.search(text="red", top=None).hits[0].score

    beads("rb").save(folder / "rb.png")
    assert settled(5) == pytest.approx(settled(0) + 0.1)


@pytest.mark.parametrize("depth", [("--all",), ("--top", 3)])
def test_every_output_lists_the_files_that_python_does(photos, depth):
    wanted = [str(hit.path) for hit in photos.search(text="a cup", top=None if len(depth) == 1 else 3).hits]
    plain, full = (
        cli("search", photos.folder, "--text", "a cup", *depth, form).stdout for form in ("--paths", "--json")
    )
    assert plain.splitlines() == [hit["path"] for hit in json.loads(full)["hits"]] == wanted != []
    assert all(hit["refined"] for hit in json.loads(full)["hits"])


@pytest.mark.parametrize("words", ["eine Katze", "un gato", "кошка", "猫", "बिल्ली"])
def test_other_languages_find_the_thing(photos, cats, words):
    assert paths(photos.search(text=words, top=None)) == cats.keys()


@pytest.mark.parametrize("words", ["asdfgh", "ⴰⵣⵓⵍ"])
def test_words_that_mean_nothing_find_nothing_and_say_so(photos, words):
    for result in (photos.search(text=words), photos.search(text=words, top=None)):
        assert not result.hits and "does not know" in result.notes[0]
    assert photos.search(text="a giraffe", top=None).notes == []


def test_words_keep_photos_out_and_the_list_is_filled_with_others(photos, demo, cats, cat):
    rest, cups = set(photos.images()) - cats.keys(), planted(demo, "cup")
    typed = photos.search(text="a photo without a cat", top=None)
    assert paths(typed) == rest == paths(photos.search(without="cats", top=None))
    assert {hit.box for hit in typed.hits} == {None}
    assert typed.reading == (None, ("a cat",)) and "keeping out “a cat”" in typed.notes[0]
    assert paths(photos.search(text="a cup", without=["a cat"], top=None)) == cups - cats.keys()
    nearest = photos.search(*cat, without="a cat", top=4).hits
    assert len(nearest) == 4 and {hit.path for hit in nearest} <= rest
    done = cli("search", photos.folder, "--text", "no cats", "--without", "a cup", "--all", "--paths")
    assert set(done.stdout.splitlines()) == set(map(str, rest - cups)) and "Read as any photo" in done.stderr


class Colourful(Colours):
    def words(self, text):
        return np.eye(4)[["red", "green", "blue"].index(text)] * 0.3


def test_any_tile_keeps_out_a_long_picture_and_a_frame_ends_a_moment(folder):
    strip = draw(
        folder / "strip.png", [((255, 128, 128), (0, 0, 2600, 300)), ((90, 90, 250), (2800, 0, 200, 300))], (3000, 300)
    )
    for shade in range(20):
        draw(folder / f"{shade}.png", [((250, 100 + shade, 128), (0, 0, 99, 99))])
    red, purple = (Image.new("RGB", (160, 120), colour) for colour in ((255, 128, 128), (255, 170, 175)))
    write_video(folder / "clip.mp4", [red] * 30 + [purple] * 30 + [red] * 30)
    (photos := foveate.Collection(folder, model=Colourful())).update()
    assert strip in {hit.path for hit in photos.search(text="red", top=30).hits}
    hits = photos.search(text="red", without="blue", top=30).hits
    assert strip not in {hit.path for hit in hits + photos.search(text="red", without="blue", top=3).hits}
    assert sorted(tuple(map(round, hit.span)) for hit in hits if hit.span) == [(0, 3), (6, 9)]


@pytest.mark.parametrize(
    ("typed", "text", "without"),
    [
        ("A street WITHOUT cars or people.", "A street", ("cars", "people")),
        ("a man without a hat in a park", "a man in a park", ("a hat",)),
        ("a beach with no people in it", "a beach", ("people",)),
        ("a beach, no people, no dogs", "a beach", ("people", "dogs")),
        ("no people", None, ("people",)),
        ("no people, beach", "beach", ("people",)),
        ("a street without cars, buses or people", "a street", ("cars", "buses", "people")),
        ("a man without a hat riding a horse", "a man riding a horse", ("a hat",)),
        ("a street without cars and with people", "a street with people", ("cars",)),
        ("a beach with no one", "a beach", ("people",)),
        ("a photograph that does not contain a black and white cat", None, ("a black and white cat",)),
        ("anything but cats", None, ("cats",)),
        ("cats not dogs", "cats", ("dogs",)),
        ("ein Foto ohne Katze", None, ("Katze",)),
        ("sin gatos", None, ("gatos",)),
        ("猫のいない写真", None, ("猫",)),
        ("animals except dogs", "animals", ("dogs",)),
        ("Straße ohne Autos", "Straße", ("Autos",)),
        ("una calle sin coches", "una calle", ("coches",)),
        ("没有汽车的街道", "街道", ("汽车",)),
        ("車のない通り", "通り", ("車",)),
        ("बिना कार की सड़क", "सड़क", ("कार",)),
        *[
            (typed, typed, ())
            for typed in (
                "no parking sign on a wall",
                "a SEM image",
                "No 10 Downing Street",
                "a do not disturb sign",
                "a piano note",
                "without",
                'the book "Without a Trace"',
            )
        ],
    ],
)
def test_negation_is_read_as_it_is_meant(typed, text, without):
    assert reading_of(typed, None, Doubtful()) == (text, without)


@pytest.mark.parametrize(
    ("without", "message"), [("", "say in words"), (3, "must be words"), (list("abcdefghijklmnopqrstu"), "at most 20")]
)
def test_bad_words_to_keep_out_are_refused(folder, without, message):
    noise(0).save(folder / "a.png")
    with pytest.raises(foveate.InputError, match=message):
        foveate.Collection(folder, model=Doubtful()).check(text="a street", without=without)
