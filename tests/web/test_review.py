import csv
import json
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from foveate import Box
from tests.helpers import cli
from tests.labels.blobs import draw
from tests.web.serving import drag, page_of, serving

MARKUP = "=<img src=x onerror=alert(1)>"


@pytest.fixture
def shown(folder, demo, photos, tmp_path):
    """Six photos, with the options that share the session's encodings."""
    things = [thing for thing in demo.things if int(thing.file[6:9]) in (0, 1, 5, 6, 7, 12)]
    for thing in things:
        shutil.copy(demo.folder / thing.file, folder)
    return things, ("--index", shutil.copytree(photos.index, tmp_path / "index"))


def make_concept(page, thing, name):
    page.get_by_role("button", name="Folder", exact=True).click()
    page.get_by_title(thing.file, exact=True).first.click()
    expect(page.locator("#query-name")).to_have_text(thing.file)
    drag(page, "#stage .picture", thing.box[:2], (thing.box.x + thing.box.w, thing.box.y + thing.box.h))
    page.get_by_label("The concept's name").fill(name)
    page.keyboard.press("Enter")


def learned(page, name):
    expect(page.locator(".concept[aria-pressed=true]")).to_contain_text(name)
    expect(page.locator("#status")).to_contain_text("to review, the least")
    expect(page.locator(".crop").first).to_be_visible()


def standings(page):
    return page.locator(".crop .tag").all_inner_texts()


def exported(page, form):
    page.get_by_label("The export's format").select_option(form)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export", exact=True).click()
    return download.value.path()


def test_two_concepts_are_corrected_and_outlast_a_restart(browser, folder, shown):
    things, options = shown
    cat, cup = (next(thing for thing in things if thing.label == label) for label in ("cat", "cup"))
    with serving(folder, *options) as server, page_of(browser, server) as page:
        make_concept(page, cup, MARKUP)
        learned(page, MARKUP)
        make_concept(page, cat, MARKUP.upper())
        expect(page.locator("#notice")).to_contain_text("already a concept named")
        make_concept(page, cat, "cat")
        learned(page, "cat")
        scores = [float(score) for score in page.locator(".crop .score").all_inner_texts()]
        doubts = [round(abs(score - 0.5), 2) for score in scores]
        assert len(doubts) >= 3 and doubts == sorted(doubts)

        before = standings(page)
        page.locator(".crop .open").first.focus()
        for key in "ra1z":
            page.keyboard.press(key)
        expect(page.locator(".crop .open").nth(2)).to_be_focused()
        assert standings(page) == ["rejected", "confirmed", *before[2:]]
        page.keyboard.press("1")
        expect(page.locator(".crop .tag").nth(2)).to_have_text("confirmed")

        page.locator(".crop .open").nth(1).click()
        chosen = page.locator("#board rect.chosen")
        box = Box(*(float(chosen.get_attribute(side)) for side in ("x", "y", "width", "height")))
        edited = page.locator("#editor-name").inner_text()
        drag(page, "#board .picture", box[:2], (box.x + 30, box.y + 30))
        expect(page.locator("#editor-undo")).to_be_enabled()
        page.keyboard.down("Shift")
        drag(page, "#board .picture", (4, 4), (60, 40))
        page.keyboard.up("Shift")
        page.keyboard.press("ArrowRight")
        expect(chosen).to_have_attribute("x", "6")
        for key, offered in (("f", "Reopen"), ("z", "Finish"), ("f", "Reopen")):
            page.keyboard.press(key)
            expect(page.locator("#editor-finish")).to_have_text(offered)
        page.keyboard.press("Escape")
        expect(page.locator("#finished-count")).to_contain_text("1 photo finished. Nobody has finished")
        expect(page.locator(".concept", has_text="cat")).to_contain_text("3 confirmed")
        left = page.locator(".concept .counts").all_inner_texts()

    with serving(folder, *options) as server, page_of(browser, server) as page:
        page.get_by_role("button", name="Labels").click()
        expect(page.locator(".concept .counts")).to_have_text(left)
        expect(page.locator(".concept .name")).to_have_text([MARKUP, "cat"])
        page.get_by_role("button", name="Learn from the marks").click()
        expect(page.locator("#learn")).to_be_enabled()
        page.get_by_label("Only finished photos").check()
        rows = list(csv.DictReader(exported(page, "csv").read_text("utf-8-sig").splitlines()))
        with zipfile.ZipFile(exported(page, "coco")) as archive:
            coco = json.loads(archive.read("annotations/instances_default.json"))
    assert sorted(row["label"] for row in rows) == [f"'{MARKUP}"] * 2 + ["cat"] * 3
    boxes = [Box(*(float(row[key]) for key in "xywh")) for row in rows if row["file"] == edited]
    for wanted in (Box(6, 4, 56, 36), Box(box.x + 30, box.y + 30, box.w - 30, box.h - 30)):
        assert max(map(wanted.overlap, boxes)) > 0.9
    assert [each["name"] for each in coco["categories"]] == [MARKUP, "cat"]
    assert {str(each["id"]) for each in coco["annotations"]} == {row["id"] for row in rows if row["file"] == edited}
    found = json.loads(cli("label", folder, "--confirmed", "--json", *options).stdout)["found"]
    assert (len(found), sum(each["accepted"] for each in found)) == (6, 5)


def test_two_tabs_keep_each_others_decisions_and_an_upload_is_kept(browser, folder, shown, demo, tmp_path):
    outside = next(thing for thing in demo.things if thing.label == "cat" and not (folder / thing.file).exists())
    options = (*shown[1], "--labels", labels := tmp_path / "labels.json")
    with serving(folder, *options) as server, page_of(browser, server) as first, page_of(browser, server) as second:
        first.locator("#file").set_input_files(demo.folder / outside.file)
        x, y, w, h = outside.box
        drag(first, "#stage .picture", (x, y), (x + w, y + h))
        first.get_by_label("The concept's name").fill("cat")
        first.keyboard.press("Enter")
        learned(first, "cat")
        second.get_by_role("button", name="Labels").click()
        learned(second, "cat")
        first.locator(".accept").nth(0).click()
        expect(first.locator(".crop .tag").nth(0)).to_have_text("confirmed")
        second.locator(".reject").nth(1).click()
        expect(second.locator(".crop .tag").nth(1)).to_have_text("rejected")
        second.locator(".reject").nth(0).click()
        expect(second.locator("#notice")).to_contain_text("changed in another tab")
        images = json.loads(labels.read_text())["images"]
        assert sorted(box["verdict"] for image in images for box in image.get("boxes", [])) == [
            "accepted",
            "example",
            "rejected",
        ]
        assert images[0]["picture"]

        expect(first.locator(".concept")).to_contain_text("1 confirmed")
        labels.write_text(damaged := labels.read_text()[:-30])
        first.locator(".accept").nth(1).click()
        expect(first.locator("#status")).to_contain_text("is damaged")
        assert labels.read_text() == damaged


def test_a_concepts_words_are_edited_and_it_is_removed_only_after_a_question(browser, folder, shown, tmp_path):
    options = (*shown[1], "--labels", labels := tmp_path / "labels.json")
    (tmp_path / "words.csv").write_text("label,text\ncat,a cat\ncup,a cup")
    cli("label", folder, "--from", tmp_path / "words.csv", "--as-is", *options)
    with serving(folder, *options) as server, page_of(browser, server) as page:
        page.get_by_role("button", name="Labels").click()
        expect(page.get_by_label("This concept's words")).to_have_value("a cat")
        page.get_by_label("This concept's words").fill("a tabby cat")
        with page.expect_response("**/labels/concept?*"):
            page.keyboard.press("Enter")
        assert json.loads(labels.read_text())["concepts"][0]["text"] == "a tabby cat"
        for answer, left in ((False, ["cat", "cup"]), (True, ["cup"])):
            page.evaluate("answer => void (window.confirm = () => answer)", answer)
            page.get_by_role("button", name="Remove this one").click()
            expect(page.locator(".concept .name")).to_have_text(left)
    assert "did you mean" in cli("label", folder, "--remove", "cup", "--remove", "cups", *options).stderr.lower()
    assert json.loads(cli("label", folder, "--remove", "cup", "--json", *options).stdout)["classes"] == {}


def test_finishing_accepts_the_doubtful_box_that_the_editor_shows(browser, folder, tmp_path):
    for number in range(2):
        draw(folder / f"{number}.png", [("red", (20, 40, 60, 60 + number))])
    (tmp_path / "boxes.csv").write_text(
        "file,label,x,y,w,h,confirmed,score\n0.png,red,20,40,60,60,yes,1\n1.png,red,20,40,60,60,no,0.3"
    )
    options = "--model", "tests.labels.blobs:Colours", "--labels", tmp_path / "labels.json"
    assert cli("label", folder, "--from", tmp_path / "boxes.csv", "--as-is", *options).returncode == 0
    with serving(folder, *options) as server, page_of(browser, server) as page:
        page.get_by_role("button", name="Labels").click()
        expect(page.locator(".crop .tag")).to_have_text(["doubtful"])
        page.locator(".crop .open").press("e")
        page.locator("#editor-finish").click()
        expect(page.locator("#editor-finish")).to_have_text("Reopen")
        expect(page.locator(".concept")).to_contain_text("2 confirmed")
