"""What is called the same item, and what the user's marks do to a result."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

import foveate
from foveate import Box, Example
from foveate.agents.search.policies.rank_order import RankOrder
from tests.helpers import bead_collection, beads, cli, clutter, names, photo

WORDS = "TRAIL CAMERA 600   SITE 14 NORTH RIDGE   2025-06-10"


def written(image, lines, size, **style):
    pen = ImageDraw.Draw(image)
    for y, text in lines:
        pen.text((10, y), text, font=ImageFont.load_default(size), **{"fill": "white"} | style)
    return image


def strips(image):
    for y in (0, 450):
        image.paste("black", (0, y, 640, y + 30))
    return written(image, [(2, WORDS), (452, WORDS[::-1])], 22)


def caption(image):
    return written(image, [(10, "WHEN YOU FINALLY"), (400, "FIND THAT ONE BUG")], 60, stroke_width=3, stroke_fill=0)


def watermark(image):
    lines = [(y, WORDS[y // 40 :]) for y in range(0, 480, 80)]
    return Image.composite(
        Image.new("RGB", image.size, "white"), image, written(Image.new("L", image.size), lines, 44, fill=200)
    )


def border(image):
    (framed := clutter(99, (800, 640))).paste(image, (80, 80))
    return framed


def app_frame(image):
    screen = Image.new("RGB", (640, 1100), "white")
    screen.paste(image, (0, 200))
    return written(screen, [(y, WORDS[y // 40 :]) for y in (10, 70, 130, 700, 780, 860, 940, 1020)], 36, fill="black")


def side_panel(image):
    (screen := Image.new("RGB", (1300, 800), "white")).paste(image.resize((540, 800)))
    ImageDraw.Draw(screen).multiline_text((560, 10), "\n".join(WORDS[n:] for n in range(20)), "black", font_size=34)
    return screen


def indexed(folder, model="dinov2"):
    (collection := foveate.Collection(folder, model=model)).update()
    return collection


def verified(result):
    return {hit.path.stem for hit in result.hits if hit.verified}


@pytest.mark.parametrize("overlay", [strips, caption, watermark, border, app_frame, side_panel])
def test_a_shared_overlay_is_no_shared_item_but_a_crop_is(folder, overlay):
    for seed, picture in enumerate([clutter(0), clutter(1), photo("cat"), photo("rocket")]):
        overlay(picture.resize((640, 480))).save(folder / f"{seed}.jpg", quality=90)
    with Image.open(folder / "0.jpg") as query:
        query.crop((90, 20, 560, 0.8 * query.height)).resize((380, round(0.64 * query.height))).save(
            folder / "crop.jpg"
        )
    assert verified(indexed(folder).search(folder / "0.jpg", refine=5)) == {"0", "crop"}


def test_a_crop_that_is_stamped_again_is_verified_by_what_lies_under_the_stamp(folder):
    strips(clutter(0)).save(folder / "0.jpg")
    strips(clutter(0).crop((200, 150, 520, 390)).resize((640, 480))).save(folder / "crop.jpg")
    assert verified(indexed(folder).search(folder / "0.jpg", refine=2)) == {"0", "crop"}


@pytest.mark.parametrize("side", [50, 110])
def test_a_loose_box_does_not_verify_a_fixed_cameras_empty_frames(folder, side):
    ground, animal = photo("gravel").resize((640, 480)), ImageOps.fit(photo("badge"), (side, side))
    ImageDraw.Draw(outline := Image.new("L", animal.size)).ellipse((0, 0, side, side), 255)
    for name, quality in (("empty", 90), ("dusk", 70)):
        ground.save(folder / f"{name}.jpg", quality=quality)
    ground.paste(animal, (200, 200), outline)
    for name, quality in (("animal", 90), ("later", 70)):
        ground.save(folder / f"{name}.jpg", quality=quality)
    result = indexed(folder).search(folder / "animal.jpg", (185, 185, side + 30, side + 30), refine=4)
    assert verified(result) == {"animal", "later"}


def test_a_further_example_is_shown_as_one_with_its_own_box(photos, demo, cat):
    cup = next(thing for thing in demo.things if thing.label == "cup" and thing.file == "scene-001.jpg")
    result = photos.search([Example(*cat), Example(demo.folder / cup.file, cup.box)], top=None, refine=8)
    assert [(hit.path.name, hit.verified, hit.box) for hit in result.hits if hit.example] == [
        (cup.file, False, cup.box)
    ]


def test_a_counter_example_and_its_copies_are_not_listed_and_leave_no_gap(folder):
    beads("rr").save(folder / "copy.png")
    collection = bead_collection(folder, "r", "rr", "rrg", "y")
    assert names(collection.search(folder / "r.png", unlike=[folder / "rr.png"], top=3)).count("y") == 1
    assert sorted(names(collection.search(folder / "r.png", unlike=[folder / "rr.png"]))) == ["r", "rrg", "y"]


def test_a_counter_example_beside_the_thing_does_not_hide_its_photo(photos, cat):
    assert cat[0].stem in names(photos.search(*cat, top=None, unlike=[Example(cat[0], (500, 10, 100, 100))]))


def test_a_boxed_counter_example_leaves_a_whole_image_query_whole(photos, cats, cat):
    other = list(cats)[1]
    result = photos.search(cat[0], unlike=[Example(other, cats[other])])
    assert (result.hits[0].path, {hit.box for hit in result.hits}) == (cat[0], {None})
    before = {hit.path: hit.score for hit in photos.search(cat[0], top=18).hits}
    losses = [before[hit.path] - hit.score for hit in result.hits]
    assert other not in {hit.path for hit in result.hits} and max(losses) > 1e-3 and min(losses) > -1e-6


class Judging:
    """Looks once, and finds the same item wherever the first pixel is red."""

    def saccade(self, view):
        return None if view.fixations else Box(0, 0, *view.size)

    def recognise(self, view, fovea):
        red = fovea.pixels((1, 1), Box(0, 0, 1, 1))[0, 0].tolist() == [255, 0, 0]
        return [foveate.Find(Box(0, 0, 1, 1), 1.5 if red else 0.1, red, 20 * red)]


@pytest.fixture
def reds(folder):
    """Thirty red items, forty copies of one of them, and twenty other things."""
    collection = bead_collection(folder, *("r" * n for n in range(1, 31)), *("y" * n for n in range(1, 21)))
    for copy in range(40):
        shutil.copy(folder / "r.png", folder / f"copy-{copy}.png")
    collection.update()
    return collection


def test_refining_goes_on_while_hits_are_verified_and_the_list_has_room(reds):
    result = reds.search(beads("r"), top=None, min_score=1.01, refine=4, explorer=Judging(), trace=True)
    assert (len(result.hits), result.stats.fixations, result.truncated) == (70, 42, False)
    assert [event.time_ms for event in result.trace] == sorted(event.time_ms for event in result.trace)
    assert reds.search(beads("r"), top=4, refine=4, explorer=Judging()).stats.fixations == 4


def test_refining_that_reaches_its_limit_says_so(reds, monkeypatch):
    monkeypatch.setattr("foveate.collection.search.run.MOST_LOOKS", 10)
    result = reds.search(beads("r"), top=None, min_score=1.01, refine=4, explorer=Judging())
    assert (result.stats.fixations, result.truncated) == (10, True)


def test_the_table_and_the_sheet_say_when_a_search_was_cut_short(classic, cat, tmp_path):
    for options, cut in ((("--deadline-ms", 150), True), ((), False)):
        done = cli("search", classic.folder, cat[0], "--model", "classic", "--html", tmp_path / "a.html", *options)
        assert ("cut short" in done.stderr, "cut short" in (tmp_path / "a.html").read_text()) == (cut, cut)


def test_a_rejected_find_does_not_replace_the_box(folder):
    collection = bead_collection(folder, "ggb")
    rough, refined = (collection.search(beads("b"), (0, 0, 1, 1), refine=n, explorer=Judging()) for n in (0, 1))
    assert refined.hits[0].refined
    assert refined.hits[0].box == rough.hits[0].box == (2, 0, 1, 1)


def test_a_search_that_goes_deeper_hears_no_token_and_takes_no_look_twice(reds):
    result = reds.search(beads("r"), top=None, min_score=1.01, refine=4, explorer=Judging(), trace=True)
    kinds = [event.kind for event in result.trace]
    acts = [(event.kind, event.image, event.token) for event in result.trace if event.kind not in ("delay", "score")]
    assert len(acts) == len(set(acts))
    assert (kinds.count("emit"), kinds.count("look")) == (result.stats.tokens_emitted, result.stats.looks)


class InBatches:
    """It wakes four agents at a time, until it has as many as are wanted, and keeps its scores to itself."""

    def start(self, search):
        self.best, self.asleep = np.zeros(search.size), search.group(search.target, search.least).agents.tolist()
        self.wake_more(search)

    def wake_more(self, search):
        search.wake(self.asleep[:4])
        del self.asleep[:4]

    def hear(self, search, tokens):
        np.maximum.at(self.best, tokens.agents, search.compare(tokens).max(axis=1))
        search.scores[:] = self.best
        if not search.remaining.any():
            self.wake_more(search)

    def hear_looks(self, search, looks):
        np.maximum.at(self.best, looks.agents, looks.verified)
        search.scores[:] = self.best


class Hasty(InBatches):
    """It dismisses agents after one token, and rules the worst quarter of the candidates out of the looks."""

    def hear(self, search, tokens):
        search.decide(np.unique(tokens.agents))
        super().hear(search, tokens)

    def plan_looks(self, search, agents):
        search.decide(agents[-(len(agents) // 4) :])


@pytest.mark.parametrize("policy", [InBatches, Hasty])
def test_a_policy_that_knows_nothing_of_rounds_is_resumed(reds, policy):
    options = {"top": None, "min_score": 1.01, "refine": 4, "explorer": Judging(), "trace": True}
    result = reds.search(beads("r"), coordinator=policy(), **options)
    kinds = [event.kind for event in result.trace]
    assert "wake" in kinds[kinds.index("look") :]
    assert len(result.hits) == 70


def test_a_policy_sets_the_budget_of_looks(reds):
    class Frugal(RankOrder):
        def look_budget(self, search):
            return search.looks + 2

    options = {"top": None, "min_score": 1.01, "refine": 4, "explorer": Judging()}
    assert reds.search(beads("r"), coordinator=Frugal(spare=False), **options).stats.looks == 6
