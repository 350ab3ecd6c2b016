import csv
import json
import re
import select
import shutil
import socket
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from foveate import Box
from foveate.web.key import key_for, open_privately
from foveate.web.server import _listen_as_before
from tests.helpers import beads, cli, noise
from tests.web.serving import drag, page_of, serving

MARKUP = "<img src=x onerror=alert(1)>.jpg"
TURNED = "turned.jpg"


@pytest.fixture(scope="module")
def server(tmp_path_factory, demo, cat):
    folder = tmp_path_factory.mktemp("served")
    for number in range(1, 9):
        shutil.copy(demo.folder / f"scene-{number:03}.jpg", folder / (MARKUP if number == 6 else ""))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    with Image.open(cat[0]) as upright:
        upright.resize((2560, 1920)).transpose(Image.Transpose.ROTATE_90).save(folder / TURNED, exif=exif)
    (folder / "empty.jpg").touch()
    # As a Windows registry may have it.
    (site := tmp_path_factory.mktemp("site") / "sitecustomize.py").write_text(
        "import mimetypes\nmimetypes.add_type('text/plain', '.js')\nmimetypes.add_type('text/plain', '.css')"
    )
    with serving(folder, PYTHONPATH=site.parent) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with page_of(browser, server) as opened:
        yield opened


def drag_the_cat(page, box):
    page.get_by_title(TURNED).click()
    drag(page, "#stage .picture", box[:2], (box.x + box.w, box.y + box.h))


def finished(page, text="Found "):
    expect(page.locator("#status")).to_contain_text(text)
    return page.locator(".hit .name").all_inner_texts()


def card(page, name):
    return page.locator(".hit", has=page.get_by_text(name, exact=True))


def test_a_drag_streams_hits_whose_boxes_land_on_a_turned_photo(page, cat):
    drag_the_cat(page, cat[1])
    expect(page.locator(".hit rect.rough").first).to_be_attached()
    assert set(finished(page)[:3]) == {TURNED, MARKUP, "scene-005.jpg"}
    assert page.locator(".hit rect.rough").count() == 0
    asked = json.loads(unquote(urlsplit(page.url).fragment))["picture"]["box"]
    assert Box(*asked).overlap(Box(*(4 * side for side in cat[1]))) > 0.97

    image, drawn = (card(page, TURNED).locator(part).first.bounding_box() for part in ("img", "rect.box"))
    scale = 640 / image["width"]
    shown = Box(
        (drawn["x"] - image["x"]) * scale,
        (drawn["y"] - image["y"]) * scale,
        drawn["width"] * scale,
        drawn["height"] * scale,
    )
    assert shown.overlap(cat[1]) > 0.8
    assert card(page, TURNED).locator("img").evaluate("image => image.naturalWidth / image.naturalHeight") == 4 / 3


def test_feedback_export_and_the_back_button(page, cat):
    drag_the_cat(page, cat[1])
    before = finished(page)
    card(page, MARKUP).get_by_text("More like this").click()
    card(page, before[-1]).get_by_text("Not this").click()
    assert before[-1] not in (after := finished(page, "8 hits"))
    expect(card(page, MARKUP).locator(".tag")).to_have_text("example")
    expect(page.locator("#marks button")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    exported = csv.DictReader(download.value.path().read_text().splitlines())
    assert list(dict.fromkeys(row["file"] for row in exported)) == after
    page.go_back()
    assert before[-1] in finished(page, "9 hits")
    page.select_option("#top", "all")
    assert len(finished(page, "3 hits")) == 3


def test_a_hit_opens_explains_itself_and_starts_a_search(page, server, cat):
    drag_the_cat(page, cat[1])
    finished(page)
    card(page, MARKUP).locator(".open").click()
    page.get_by_text("Copy path").click()
    assert page.evaluate("navigator.clipboard.readText()") == str(server.folder / MARKUP)
    page.get_by_text("Explain", exact=True).click()
    expect(page.locator(".why")).to_contain_text("After 33 tokens it stood at")
    replay = page.frame_locator(".replay")
    expect(replay.locator(".views h2").last).to_have_text(f"{MARKUP}: 33 tokens")
    expect(replay.locator(".gaze .fovea").first).to_be_attached()
    replay.get_by_role("button", name="Tokens only").click()
    expect(replay.locator(".totals")).not_to_contain_text("closer look")
    page.get_by_text("Compare with other policies").click()
    page.locator(".account select[name=coordinator]").last.select_option("first-token")
    expect(replay.locator("h1")).to_have_text(["rank-order · fire-time", "first-token · fire-time"])
    page.get_by_text("Search from this").click()
    expect(page.locator("#query-name")).to_have_text(MARKUP)


def test_the_keyboard_alone_in_a_narrow_window(page):
    page.set_viewport_size({"width": 380, "height": 700})
    page.get_by_role("button", name=MARKUP).focus()
    held = []
    page.route("**/images/*", lambda route: held.append(route), times=1)  # The keys are quicker than the server.
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#stage")).to_be_focused()
    for key in ("ArrowLeft", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    held[0].continue_()
    assert finished(page)[0] == "scene-001.jpg"
    page.locator(".hit .open").first.press("Enter")
    expect(page.locator("#viewer")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 380


def test_an_upload_is_searched_and_a_bad_one_explained(page, cat):
    expect(page.locator("#skipped")).to_contain_text("1 file could not be read")
    page.set_input_files("#file", {"name": "notes.png", "mimeType": "image/png", "buffer": b"words"})
    expect(page.locator("#notice")).to_contain_text("not an image")
    page.set_input_files("#file", cat[0])
    page.get_by_text("Search by the whole picture").click()
    assert finished(page)[0] == TURNED


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "photos.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "http://photos.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(server, headers):
    assert (server.ask("/api/state", **headers)[0], server.ask("/api/state")[0]) == (403, 200)


def test_requests_can_name_no_path_and_no_code(server, tmp_path):
    for path in (f"/api/images/{TURNED}/view", "/api/images/..%2Fserved0%2Fturned.jpg/view", "/static/..%2Fapp.py"):
        assert server.ask(path)[0] == 404
    (tmp_path / "policy.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    asked = {
        "like": [{"id": server.json("/api/pages/0")["images"][0]["id"]}],
        "coordinator": f"{tmp_path}/policy.py:Policy",
    }
    assert (server.ask("/api/search", asked)[0], (tmp_path / "ran").exists()) == (400, False)


def test_an_oversized_upload_is_refused_and_the_server_goes_on(server):
    status, body = server.ask("/api/uploads", b"", **{"Content-Length": str(60 << 20)})
    assert (status, json.loads(body)["error"]) == (413, "That is over the limit of 50 MB.")
    assert server.json("/api/state")["images"] == 9


def test_searches_at_once_give_the_answers_they_give_alone(server):
    def answer(image):
        asked = {"like": [{"id": image["id"], "box": [99, 99, 200, 200]}], "refine": False}
        return server.ask("/api/search", asked)[1].splitlines()[-2]

    images = server.json("/api/pages/0")["images"]
    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(answer, images)) == list(map(answer, images))


def test_a_busy_port_is_named(server):
    refused = cli("serve", server.folder, "--port", server.port, "--no-browser")
    assert (refused.returncode, f"port {server.port}" in refused.stderr) == (2, True)


def test_without_the_secret_nothing_is_shown(server):
    image = server.json("/api/pages/0")["images"][0]["id"]
    for path in ("/api/state", "/api/pages/0", f"/api/images/{image}/view", "/api/labels/export/csv"):
        for token in ("", "token=", server.token[:-1] + "%C3%A9"):
            status, body = server.ask(path, token=token)
            assert (status, b"with its token" in body) == (403, True)


def test_a_browser_without_the_secret_is_told_where_to_find_it(browser, server):
    with closing(browser.new_page()) as page:
        page.goto(server.origin)
        expect(page.locator("#notice")).to_contain_text("with its token")


def test_no_credential_reaches_another_port(browser, server):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as other, closing(browser.new_page()) as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(server.address)
        page.reload()
        expect(page.locator("#status")).to_contain_text("9 images")
        page.evaluate("address => location.assign(address)", address := f"http://127.0.0.1:{other.server_port}/")
        page.wait_for_url(address)
        assert (page.evaluate("localStorage.length"), page.context.cookies()) == (0, [])
        other.shutdown()
    assert heard and not any(server.token.removeprefix("token=") in request for request in heard)


def test_an_open_page_survives_a_restart_and_opens_no_other_folder(browser, folder, server):
    noise(0).save(folder / "a.png")
    with closing(browser.new_page()) as page:
        # Another folder has the first usual port, and then leaves it.
        with _listen_as_before(key_for(folder.parent)), serving(folder, "--model", "classic", port=None) as first:
            page.goto(first.address)
            page.get_by_title("a.png").click()
            assert "token" not in page.url
        with serving(folder, "--model", "classic", port=None) as second:
            page.get_by_text("Search by the whole picture").click()
            assert finished(page, "1 hit") == ["a.png"]
        assert server.ask("/api/state", token=second.token)[0] == 403


def test_the_secret_reaches_the_browser_in_a_private_file(browser, server, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr(sys, "platform", "linux")
    open_privately(server.address)
    assert Path(urlsplit(opened[0]).path).stat().st_mode & 0o077 == 0
    with closing(browser.new_page()) as page:
        page.goto(opened[0])
        expect(page.locator("#status")).to_contain_text("9 images")


def test_uploads_in_flight_share_one_cap_and_may_be_broken_off(server):
    head = f"POST /api/uploads?{server.token} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Length: {50 << 20}\r\n\r\n"
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(4)]
        for connection in stalled:
            with suppress(ConnectionError):
                connection.sendall(head.encode() + bytes(45 << 20))
        assert select.select(stalled, [], [], 30)[0][0].recv(12) == b"HTTP/1.1 503"
    assert server.ask("/api/uploads", (server.folder / TURNED).read_bytes())[0] == 200


def test_words_find_a_thing_and_the_slider_tells_matches_from_weak_hits(page):
    page.get_by_label("What to find").fill("a <cat>")
    page.keyboard.press("Enter")
    assert set(finished(page, "6 are weak")[:3]) == {TURNED, MARKUP, "scene-005.jpg"}
    page.locator("#cut-off").fill("0")
    expect(page.locator(".hit.weak")).to_have_count(0)
    page.select_option("#top", "all")
    finished(page, "9 hits")
    page.get_by_text("Auto", exact=True).click()
    last = finished(page, "3 hits")[-1]
    card(page, last).get_by_text("Not this").click()
    assert set(finished(page, "2 hits")) == {TURNED, MARKUP, "scene-005.jpg"} - {last}
    page.locator(".hit .open").first.click()
    page.get_by_text("Explain", exact=True).click()
    expect(page.frame_locator(".replay").locator(".words")).to_have_text("“a <cat>”")


def test_the_page_searches_while_the_second_layer_arrives_and_says_so(browser, folder, tmp_path):
    (tmp_path / "slow.py").write_text(f"""
import os, time
from tests.helpers import Beads
class Slow(Beads):
    first = Beads()
    def describe(self, picture, path):
        while not os.path.exists({str(tmp_path / "go")!r}) and picture.size[0] > 1:
            time.sleep(0.05)
        return path.descriptors
    def scanpath(self, picture):
        return (path := super().scanpath(picture)).extended(path.descriptors)
""")
    for letters in ("b", "rg"):
        beads(letters).save(folder / f"{letters}.png")
    with (
        serving(folder, "--model", f"{tmp_path}/slow.py:Slow", wait=False) as running,
        closing(browser.new_page()) as page,
    ):
        try:
            page.goto(running.address)
            expect(page.locator("#indexing-text")).to_contain_text("Results are still improving")
            page.get_by_title("rg.png").click()
            page.get_by_text("Search by the whole picture").click()
            assert finished(page, "still improving") == ["rg.png", "b.png"]
        finally:
            (tmp_path / "go").touch()
        expect(page.locator("#rescan")).to_be_visible()


def test_hits_whose_files_have_gone_are_named_in_a_short_line(browser, folder):
    for seed in range(6):
        noise(seed).save(folder / f"{seed}.png")
    with serving(folder, "--model", "dinov2") as running, page_of(browser, running) as page:
        for seed in range(1, 6):
            (folder / f"{seed}.png").unlink()
        page.get_by_title("0.png").click()
        page.get_by_text("Search by the whole picture").click()
        expect(page.locator("#status")).to_contain_text(re.compile(r"look inside [^;]+; [^;]+; and 3 other files.$"))


def test_the_end_of_a_grid_that_is_taller_than_a_browser_allows_is_reached(page, server):
    (image, *_), count = server.json("/api/pages/0")["images"], 2_000_000

    def numbered(route):
        first = 200 * int(urlsplit(route.request.url).path.rpartition("/")[2])
        route.fulfill(json={"count": count, "images": [image | {"name": f"n{first + i}"} for i in range(200)]})

    page.route("**/api/pages/*", numbered)
    page.reload()
    expect(page.get_by_text("n0", exact=True)).to_be_in_viewport()
    page.evaluate("document.getElementById('folder').scrollTop = 1e9")
    expect(page.get_by_text(f"n{count - 1}", exact=True)).to_be_in_viewport()
