import csv
import http.client
import json
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote, urlsplit

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from foveate import Box
from tests.helpers import cli, command

MARKUP = "<img src=x onerror=alert(1)>.jpg"
TURNED = "turned.jpg"
expect.set_options(timeout=30_000)


class Server:
    def __init__(self, folder, address):
        self.folder, self.address, self.port = folder, address, urlsplit(address).port

    def ask(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        try:
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def json(self, path):
        return json.loads(self.ask(path)[1])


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
    arguments = command("serve", folder, "--no-browser")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            running = Server(folder, process.stdout.readline().strip())
            while running.json("/api/state")["indexing"]:
                time.sleep(0.2)
            yield running
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture
def page(browser, server):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    opened, faults = context.new_page(), []
    opened.on("pageerror", faults.append)
    opened.on("dialog", faults.append)
    opened.on("request", lambda request: request.url.startswith(server.address) or faults.append(request.url))
    opened.goto(server.address)
    yield opened
    context.close()
    assert faults == []


def drag_the_cat(page, box):
    page.get_by_title(TURNED).click()
    frame = page.locator("#stage .picture").bounding_box()
    scale = frame["width"] / 640
    page.mouse.move(frame["x"] + box.x * scale, frame["y"] + box.y * scale)
    page.mouse.down()
    page.mouse.move(frame["x"] + (box.x + box.w) * scale, frame["y"] + (box.y + box.h) * scale, steps=3)
    page.mouse.up()


def finished(page, text="hits, from"):
    expect(page.locator("#status")).to_contain_text(text)
    return page.locator(".hit .name").all_inner_texts()


def card(page, name):
    return page.locator(".hit", has=page.get_by_text(name, exact=True))


def test_a_drag_streams_hits_whose_boxes_land_on_a_turned_photo(page, cat):
    drag_the_cat(page, cat[1])
    expect(page.locator(".hit rect.rough").first).to_be_attached()
    assert set(finished(page)[:3]) == {TURNED, MARKUP, "scene-005.jpg"}
    assert page.locator(".hit rect.rough").count() == 0
    asked = json.loads(unquote(urlsplit(page.url).fragment))["like"][0]["box"]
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
    expect(page.locator(".account")).to_contain_text("emitted 33 of its 33 tokens")
    expect(page.locator(".account rect.fovea").first).to_be_attached()
    page.get_by_text("Compare with other policies").click()
    page.locator(".account select[name=coordinator]").last.select_option("first-token")
    expect(page.locator(".account .delay").first).to_be_attached()
    page.get_by_text("Search from this").click()
    expect(page.locator("#query-name")).to_have_text(MARKUP)


def test_the_keyboard_alone_in_a_narrow_window(page):
    page.set_viewport_size({"width": 380, "height": 700})
    page.get_by_title(MARKUP).focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#stage")).to_be_focused()
    for key in ("ArrowLeft", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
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
    asked = {"like": [{"id": server.json("/api/pages/0")[0]["id"]}], "coordinator": f"{tmp_path}/policy.py:Policy"}
    assert (server.ask("/api/search", asked)[0], (tmp_path / "ran").exists()) == (400, False)


def test_an_oversized_upload_is_refused_and_the_server_goes_on(server):
    status, body = server.ask("/api/uploads", b"", **{"Content-Length": str(60 << 20)})
    assert (status, json.loads(body)["error"]) == (413, "That is over the limit of 50 MB.")
    assert server.json("/api/state")["images"] == 9


def test_searches_at_once_give_the_answers_they_give_alone(server):
    def answer(image):
        asked = {"like": [{"id": image["id"], "box": [99, 99, 200, 200]}], "refine": False}
        return server.ask("/api/search", asked)[1].splitlines()[-2]

    images = server.json("/api/pages/0")
    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(answer, images)) == list(map(answer, images))


def test_a_busy_port_is_named(server):
    refused = cli("serve", server.folder, "--port", server.port, "--no-browser")
    assert (refused.returncode, f"port {server.port}" in refused.stderr) == (2, True)
