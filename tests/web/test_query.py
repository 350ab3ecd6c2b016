"""The page's query is what it shows, and the page keeps the user's place and focus."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.helpers import noise, write_video
from tests.web.serving import drag, page_of, serving

MODEL = """
import os, time
import numpy as np
from tests.labels.blobs import Colours

class Wordy(Colours):
    first = Colours()

    def describe(self, picture, path):
        while os.path.exists({hold!r}):
            time.sleep(0.05)
        return path.descriptors[:, :1] * 0

    def scanpath(self, picture):
        return (path := super().scanpath(picture)).extended(path.descriptors[:, :1] * 0)

    def grid(self, pixels):
        return np.pad(super().grid(pixels), ((0, 0), (0, 0), (0, 1)))

    def words(self, text):
        return np.eye(5)[["red", "green", "blue"].index(text)] * 0.3
"""
CAFE = "2024/Café in Zürich"


def model_in(folder):
    """It knows three words and takes no time. It holds its second layer back for as long as there is a file `hold`."""
    (file := folder / "wordy.py").write_text(MODEL.format(hold=str(folder / "hold")), encoding="utf-8")
    return "--model", f"{file}:Wordy", "--detector", "tests.labels.blobs:Blobs", "--explorer", "centre"


def fill(folder, count=30):
    (folder / CAFE).mkdir(parents=True)
    for seed in range(count):
        noise(seed, (640, 480)).save(folder / (CAFE if seed < 3 else "") / f"{seed:03}.jpg")
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("query"))
    with serving(folder, *model_in(tmp_path_factory.mktemp("model"))) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with page_of(browser, server) as opened:
        yield opened


def finished(page):
    expect(page.locator("#status")).to_contain_text("Found ")
    expect(page.locator("#hits")).to_have_attribute("aria-busy", "false")
    return page.locator("#hits .name").all_inner_texts()


def asked(page, action):
    """The words, the words to keep out, and the numbers of pictures that an action searches for."""
    with page.expect_request("**/api/search?*") as request:
        action()
    finished(page)
    ask = json.loads(request.value.post_data)
    return ask["text"], ask["without"], len(ask["like"]), len(ask["unlike"])


def say(page, words, field="What to find"):
    page.get_by_label(field).fill(words)
    page.keyboard.press("Enter")


def box(page, name="003.jpg"):
    page.get_by_title(name, exact=True).first.click()
    drag(page, "#stage .picture", (100, 100), (400, 350))


def test_every_part_is_shown_and_searched_in_any_order_until_it_is_removed(page):
    parts = page.locator(".part .name")
    page.get_by_label("What to find").fill("red")
    assert asked(page, lambda: box(page)) == ("red", [], 1, 0)
    assert asked(page, page.locator("#hits .less").nth(2).click) == ("red", [], 1, 1)
    assert asked(page, lambda: say(page, "green")) == ("green", [], 1, 1)
    assert asked(page, lambda: say(page, "blue", "Without")) == ("green", ["blue"], 1, 1)
    expect(parts).to_have_text(["“green”", "the box in 003.jpg", "without “blue”", "not like 1 mark"])
    assert "agent" not in page.locator("#status").inner_text()
    assert asked(page, parts.nth(1).click) == ("green", ["blue"], 0, 1)
    expect(page.locator(".part:focus")).to_have_count(1)
    page.get_by_text("Start again").click()
    expect(parts).to_have_count(0)
    expect(page.get_by_label("What to find")).to_have_value("")
    page.go_back()
    expect(page.get_by_label("Without")).to_have_value("blue")


def test_the_page_says_how_it_read_a_negation(page):
    say(page, "red without blue")
    expect(page.locator("#status")).to_contain_text("Read as “red”, keeping out “blue”")


def test_one_filter_from_the_tree_or_typed_without_accents_serves_the_grid_and_the_search(page):
    page.get_by_role("button", name="Folders").click()
    page.get_by_label("Subfolders of 2024").click()
    page.get_by_role("button", name="Café in Zürich", exact=True).click()
    expect(page.locator("#within")).to_have_value(f"{CAFE}/")
    for typed in (None, "cafe zur"):
        if typed:
            page.get_by_role("button", name="Folder", exact=True).click()
            page.locator("#within").fill(typed)
            expect(page.locator("#parts")).to_contain_text(typed)
        expect(page.locator(".tile .name")).to_have_text(three := ["000.jpg", "001.jpg", "002.jpg"])
        say(page, "red")
        assert sorted(finished(page)) == three


def test_on_a_phone_a_finger_draws_a_tall_box_and_the_hits_come_into_view(browser, server):
    with page_of(browser, server, viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True) as page:
        page.get_by_title("003.jpg", exact=True).tap()
        expect(page.locator("#stage img")).to_be_in_viewport(ratio=0.9)
        frame, touch = page.locator("#stage .picture").bounding_box(), page.context.new_cdp_session(page)
        for kind, step in (("touchStart", 0), ("touchMove", 1), ("touchMove", 2), ("touchMove", 3), ("touchEnd", 0)):
            points = [{"x": frame["x"] + 99 + 10 * step, "y": frame["y"] + 200 - 50 * step}] * (kind != "touchEnd")
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        finished(page)
        expect(page.locator("#parts")).to_contain_text("the box in")
        expect(page.locator("#hits .open").first).to_be_in_viewport(ratio=1)


def test_not_this_leaves_the_list_where_it_is_and_auto_hands_on_the_focus(page):
    box(page)
    finished(page)
    page.locator("#hits").evaluate("list => (list.scrollTop = 300)")
    for _ in range(3):
        asked(
            page,
            lambda: page.locator("#hits .less").nth(6).evaluate("b => (b.focus({preventScroll: true}), b.click())"),
        )
        assert page.locator("#hits").evaluate("list => list.scrollTop") == 300
    page.locator("#cut-off").fill("0.9")
    page.get_by_text("Auto", exact=True).click()
    expect(page.locator("#cut-off")).to_be_focused()


def test_a_broken_picture_is_refused_and_the_notice_goes_with_the_next_step(page, server):
    half = (content := (server.folder / "003.jpg").read_bytes())[: len(content) // 2]
    page.set_input_files("#file", {"name": "half.jpg", "mimeType": "image/jpeg", "buffer": half})
    expect(page.locator("#notice")).to_contain_text("that file", ignore_case=True)
    expect(page.locator(".part")).to_have_count(0)
    say(page, "red")
    expect(page.locator("#notice")).to_be_hidden()


def test_words_wait_for_the_first_indexing_and_outlast_a_picture_that_has_gone(browser, folder, tmp_path):
    (hold := tmp_path / "hold").touch()
    with serving(fill(folder, 6), *model_in(tmp_path), wait=False) as server, page_of(browser, server) as page:
        try:
            say(page, "red")
            expect(page.locator("#status")).to_contain_text("still being indexed")
        finally:
            hold.unlink()
        expect(page.locator("#status")).to_contain_text(
            re.compile(r"Found 6 hits\.( [^.]*weak\.| Nothing matches well\.)?$")
        )
        page.get_by_role("button", name="Folder", exact=True).click()
        assert asked(page, lambda: box(page)) == ("red", [], 1, 0)
        shutil.move(folder / "004.jpg", folder / "moved.jpg")
        page.locator(".hit", has_text="004.jpg").locator(".open").click()
        expect(page.locator("#viewer")).to_contain_text("This file has moved")
        page.keyboard.press("Escape")
        (folder / "003.jpg").unlink()
        say(page, "green")
        expect(page.locator("#notice")).to_contain_text("The picture has changed or gone")
        finished(page)
        expect(page.locator(".part .name")).to_have_text(["“green”"])


def test_a_video_that_the_browser_cannot_show_plays_as_a_preview_from_the_moments_start(browser, folder):
    frames = [noise(100 + n // 20, (160, 120)) for n in range(40)]
    write_video(folder / "phone.mp4", frames, codec="libx265", sound=True)
    frames[-1].save(folder / "still.png")
    noise(7).save(folder / "other.png")
    with serving(folder, "--model", "classic") as server, page_of(browser, server) as page:
        page.get_by_title("still.png").click()
        page.get_by_text("Search by the whole picture").click()
        rank = finished(page).index("phone.mp4")
        page.locator("#hits .open").nth(rank).click()
        with page.expect_request(re.compile(r"/videos/[^/]+/2\.0+/4\.0+")):
            page.get_by_text("Play this moment").click()
        expect(page.locator("#viewer-note")).to_contain_text("silent preview")
        page.wait_for_function(
            "() => (v => v.videoWidth === 160 && v.currentTime > 0)(document.querySelector('video'))"
        )
        names = page.locator("#hits .name").all_inner_texts()
        for step in range(rank + 1, len(names)):
            page.keyboard.press("ArrowRight")
            expect(page.locator("#viewer-facts")).to_contain_text(f"{step + 1} of")
        for step in reversed(range(len(names) - 1)):
            page.keyboard.press("ArrowLeft")
            expect(page.locator("#viewer-facts")).to_contain_text(f"{step + 1} of")


def test_explain_follows_the_cut_off_and_offers_no_explorer_that_needs_a_picture_for_words(page):
    page.locator("#text").fill("red")
    page.locator("#text").press("Enter")
    expect(page.locator("#hits .open")).to_have_count(24)
    page.locator("#cut-off").fill("1")
    page.locator("#hits .open").first.click()
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".why")).to_contain_text("below the cut-off of 1.00")
    expect(page.locator("select[name=explorer] option")).to_have_text(["centre", "guided", "random"])
