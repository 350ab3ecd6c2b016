"""The page over a folder that changes, on a server that stumbles."""

import re
import shutil
import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.helpers import noise, write_video
from tests.web.serving import drag, page_of, serving

DEEP = "a very long folder name/and another below it/the needle.png"
CLASSIC = "--model", "classic"


def fill(folder, count=8):
    for seed in range(count):
        noise(seed, (640, 480)).save(folder / f"{seed:03}.jpg")
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("library"), 90)
    (folder / DEEP).parent.mkdir(parents=True)
    noise(0, (320, 240)).save(folder / DEEP)
    shutil.copy(folder / "005.jpg", folder / "copy.jpg")
    write_video(folder / "clip.webm", [noise(100 + n // 20, (160, 120)) for n in range(40)], codec="libvpx-vp9")
    with serving(folder, *CLASSIC) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with page_of(browser, server) as opened:
        yield opened


def search(page, name="000.jpg"):
    page.get_by_title(name, exact=True).first.click()
    drag(page, "#stage .picture", (100, 100), (400, 350))
    return finished(page)


def finished(page):
    expect(page.locator("#status")).to_contain_text("Found ")
    return page.locator("#hits .name").all_inner_texts()


def searched(page):
    return page.expect_request("**/api/search?*")


def test_a_photo_is_found_by_name_and_a_long_name_keeps_its_end(page):
    page.get_by_label("Filter by name").fill("long NEEDLE")
    expect(page.locator("#status")).to_contain_text("1 of 93 files")
    expect(page.locator(".tile")).to_have_text([DEEP])
    ends = """line => {
        const [text, room] = [line.firstChild, line].map(each => each.getBoundingClientRect());
        return [text.left < room.left - 1, text.right <= room.right + 1];
    }"""
    assert [page.locator(f".tile {line}").evaluate(ends) for line in (".folders", ".name")] == [
        [True, True],
        [False, True],
    ]


def test_a_search_is_filtered_and_runs_again_after_an_error(page):
    search(page)
    for within, status in (("nowhere", "No file passes the filter “nowhere”"), ("a very*", "Found 1 hit.")):
        page.locator("#within").fill(within)
        expect(page.locator("#status")).to_contain_text(status)
    page.route("**/api/search?*", lambda route: route.abort(), times=1)
    for status in ("does not answer", "Found 1 hit."):
        page.locator("#stage").press("Enter")
        expect(page.locator("#status")).to_contain_text(status)


def test_marks_outlast_a_new_box_and_enter_and_a_double_click_makes_one(browser, server):
    with page_of(browser, server, has_touch=True) as page:
        hits = search(page)
        button = page.locator("#hits .less").nth(3)
        button.click()
        expect(page.get_by_title(hits[3], exact=True).locator("visible=true")).to_have_count(0)
        button.dispatch_event("click", {"detail": 2})
        expect(page.locator("#hits .open:focus")).to_have_count(1)
        with searched(page):
            drag(page, "#stage .picture", (120, 120), (380, 330))
        with searched(page):
            page.locator("#stage").press("Enter")
        finished(page)
        assert page.locator("#marks button").count() == 1


def test_hits_marks_and_pictures_follow_the_folder_at_a_rescan(browser, folder):
    with serving(fill(folder), *CLASSIC) as server, page_of(browser, server) as page:
        marked, edited = [name for name in search(page) if name != "000.jpg"][:2]
        page.locator(".hit", has_text=marked).get_by_text("More like this").click()
        expect(page.locator("#marks button")).to_have_count(1)
        finished(page)
        (folder / marked).unlink()
        noise(50, (200, 400)).save(folder / edited)
        noise(51).save(folder / "new.png")
        page.get_by_role("button", name="Rescan").press("Enter")
        expect(page.locator("#notice")).to_contain_text("1 marked photo has changed or gone")
        expect(page.locator("#hits")).to_contain_text("new.png")
        assert marked not in finished(page) and page.locator("#marks button").count() == 0
        expect(page.get_by_role("button", name="Rescan")).to_be_focused()
        picture = page.locator(".hit", has_text=edited).locator("img")
        picture.scroll_into_view_if_needed()
        expect(picture).to_have_js_property("naturalWidth", 200)


def test_after_a_restart_the_grid_is_whole_and_an_export_says_why_it_failed(browser, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as browsing:
        with serving(fill(folder), *CLASSIC, port=port) as server:
            search(page := browsing.enter_context(page_of(browser, server)))
        page.get_by_role("button", name="Export CSV").click()
        expect(page.locator("#notice")).to_contain_text("does not answer")
        noise(60).save(folder / "later.png")
        with serving(folder, *CLASSIC, port=port):
            expect(page.locator("#hits")).to_contain_text("later.png")
            finished(page)
            with page.expect_download() as download:
                page.get_by_role("button", name="Export CSV").click()
            assert "later.png" in download.value.path().read_text()
            page.get_by_role("button", name="Folder", exact=True).click()
            expect(page.locator(".tile .name")).to_have_count(9)


def test_lost_requests_stop_neither_the_progress_nor_the_grid(browser, folder):
    with serving(fill(folder, 2), *CLASSIC) as server, page_of(browser, server) as page:
        expect(page.locator(".tile .name")).to_have_count(2)
        for lost in ("**/api/state?*", re.compile("/api/pages/")):
            page.route(lost, lambda route: route.abort(), times=1)
        fill(folder, 6)
        page.get_by_role("button", name="Rescan").click()
        expect(page.locator(".tile .name")).to_have_count(6)
        expect(page.locator("#progress")).to_be_hidden()


def test_a_model_that_cannot_load_is_not_called_an_empty_folder(browser, folder, tmp_path):
    settings = {"FOVEATE_CACHE": tmp_path / "cache", "FOVEATE_WEIGHTS": tmp_path}
    with serving(fill(folder, 1), **settings) as server, page_of(browser, server) as page:
        expect(page.locator("#notice")).to_contain_text("model.safetensors")
        expect(page.locator("#status")).to_contain_text("Nothing could be indexed")


def test_a_dropped_folder_or_link_is_explained(page, server):
    expect(page.locator(".tile .name").nth(15)).to_be_visible()
    session = page.context.new_cdp_session(page)
    link = {"items": [{"mimeType": "text/uri-list", "data": server.origin + "cat.jpg"}]}
    for data, message in (({"items": [], "files": [str(server.folder)]}, "is a folder"), (link, "is a link")):
        for kind in ("dragEnter", "dragOver", "dragOver", "drop"):
            session.send(
                "Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data | {"dragOperationsMask": 1}}
            )
        expect(page.locator("#notice")).to_contain_text(message)


def test_the_focus_stays_in_the_grid_as_it_is_paged(page):
    page.locator(".tile", has_text="000.jpg").focus()
    for _ in range(3):
        page.keyboard.press("PageDown")
    expect(page.locator(".tile", has_text="000.jpg")).to_have_count(0)
    expect(page.locator(".tile:focus")).to_have_count(1)


def test_a_phone_gets_buttons_for_fingers_and_the_viewer_says_where_it_is(browser, server):
    with page_of(browser, server, viewport={"width": 390, "height": 800}) as page:
        page.get_by_title("000.jpg", exact=True).click()
        page.get_by_role("button", name="Search by the whole picture").click()
        finished(page)
        assert min(page.locator("button:visible").evaluate_all("all => all.map(each => each.offsetHeight)")) >= 44
        page.locator("#hits .open").nth(2).click()
        expect(page.locator("#viewer-facts")).to_have_text(re.compile(r"3 of 24 · score 0\.\d\d · (weak )?match"))


def test_explain_says_why_with_the_rank_that_is_shown_and_forgets_errors_and_passed_hits(page):
    search(page)
    page.locator("#hits .less").nth(1).click()
    page.locator("#hits .more").nth(4).click()
    expect(page.locator("#marks button")).to_have_count(2)
    finished(page)
    page.locator("#hits .open").nth(3).click()
    page.route("**/api/explain/*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#explain")).to_contain_text("does not answer")
    page.route("**/api/explain/*", lambda route: None, times=1)
    page.get_by_role("button", name="Explain").click()
    with page.expect_request("**/api/explain/*"):
        page.get_by_role("button", name="Explain").click()
    with page.expect_event("requestfailed", lambda request: "explain" in request.url):
        page.get_by_label("Next hit").click()
    expect(page.locator(".outcome")).to_contain_text("Rank 5,")
    expect(page.locator(".why")).to_have_text(re.compile(r"Its token at 0 ms, .* your marks", re.IGNORECASE))
    page.frame_locator(".replay").get_by_label("Step back").press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()


def test_a_moment_shows_its_frame_and_plays_from_there(page, tmp_path):
    noise(101, (160, 120)).save(tmp_path / "still.png")
    page.locator("#file").set_input_files(tmp_path / "still.png")
    page.get_by_role("button", name="Search by the whole picture").click()
    assert finished(page)[0] == "clip.webm"
    page.locator("#hits .open").first.click()
    expect(page.locator("#viewer-facts")).to_contain_text("0:02 to 0:04")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".outcome")).to_contain_text("Rank 1,")
    page.get_by_role("button", name="Explain").click()
    page.get_by_role("button", name="Play this moment").click()
    page.wait_for_function("() => document.querySelector('video').played.length")
    assert page.locator("video").evaluate("video => video.played.start(0)") == pytest.approx(2, abs=0.1)


def test_duplicates_are_shown_in_groups(page):
    page.get_by_role("button", name="Duplicates").click()
    expect(page.locator(".group", has_text="copy.jpg").locator(".name")).to_have_text(["005.jpg", "copy.jpg"])
    expect(page.locator("#status")).to_contain_text("Nothing is deleted")
    expect(page.locator(".spare", has_text="copy.jpg")).to_contain_text(re.compile(r"identical.*\d+×\d+ · .* kB · 20"))
    page.get_by_role("button", name="Copy the spare paths").click()
    expect(page.locator("#copy-spare")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download them").click()
    assert saved.value.path().read_text() == copied and len(copied.splitlines()) == page.locator(".spare").count()
    assert "copy.jpg\n" in copied and "005.jpg" not in copied
