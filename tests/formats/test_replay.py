import json
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import foveate
from foveate.core.trace import Event, Trace, TraceHeader
from foveate.formats.replay.page import replay_page
from foveate.formats.traces import read_traces
from tests.agents.explore.test_teams import Orderly, explored
from tests.helpers import ROOT, bead_collection, beads, cli, noise, write_video

MARKUP = "<img src=x onerror=alert(1)>&amp;<script>.png"
RACE = {"name": "race", "threshold": 4}


@pytest.fixture
def collection(folder):
    return bead_collection(folder, "y" + "b" * 11, "bbr" + "b" * 9, "b" * 12)


@contextmanager
def opened(browser, file, **options):
    """Any script error, refusal by the page's own policy, dialog or request fails the test."""
    page, faults = browser.new_page(**options), []
    for kind in ("pageerror", "dialog", "console"):
        page.on(kind, lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert faults == []


def leaders(page):
    return [title[:3] for title in page.locator(".ranking button:enabled").evaluate_all("all => all.map(b => b.title)")]


def test_the_slider_steps_and_playing_show_the_ranking_as_it_forms(browser, collection, tmp_path):
    result = collection.search(
        beads("r"),
        top=1,
        coordinator=RACE | {"threshold": 8, "inhibition": 0, "leak": 0, "hold": 0.1, "recency": 1},
        trace=True,
    )
    result.replay(file := tmp_path / "replay.html")
    with opened(browser, file) as page:
        expect(page.locator(".narration")).to_contain_text("stops the search, and decides for bbr")
        page.locator("#time").fill("100")
        assert leaders(page)[0] == "ybb"
        expect(page.locator(".totals")).to_contain_text("3 agents woken · 3 tokens heard")
        page.get_by_label("Step forward").click()
        expect(page.locator(".narration")).to_have_text("At 110 ms: The timer “step” runs out. 2 agents are delayed.")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#clock")).to_have_text("100 ms")
        page.get_by_label("Speed").select_option("4")
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#clock")).to_have_text(f"{result.decision.time_ms:,} ms")
        expect(page.locator("#play")).to_have_text("Play")
        assert leaders(page)[:2] == ["bbr", "ybb"]
        page.locator(".ranking button").nth(1).click()
        expect(page.locator(".views h2").last).to_contain_text("ybb")
        assert page.locator(".views .picture").last.locator("circle").count() == sum(
            e.kind == "emit" and e.image[0] == "y" for e in result.trace
        )
        expect(page.get_by_role("img", name="The policy's “activity”")).to_contain_text("threshold")
        drawn = page.locator(".chart .mark").evaluate_all("all => all.map(mark => mark.classList[1])")
        keyed = page.locator("#key .mark").evaluate_all("all => all.map(mark => mark.classList[1])")
        assert set(drawn) - {"faint"} == set(keyed) == {"query", "wake", "emit", "delay", "timer", "decide", "stop"}


def test_two_policies_are_side_by_side_with_what_differs(browser, collection, tmp_path):
    hasty, usual = (
        collection.search(beads("r"), top=1, coordinator=c, trace=True)
        for c in (RACE | {"threshold": 0.5}, "rank-order")
    )
    hasty.replay(file := tmp_path / "replay.html", beside=usual)
    with opened(browser, file) as page:
        expect(page.locator("h1")).to_have_text(["race(threshold=0.5) · fire-time", "rank-order · fire-time"])
        expect(page.locator("tr.differs th")).to_have_text(["Virtual time", "Tokens heard", "First hit"])
        page.locator("#differences button").click()
        expect(page.locator("#clock")).to_have_text("300 ms")
        first, second = (run.bounding_box() for run in page.locator(".run").all())
        assert first["y"] == second["y"]
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_each_explorers_fovea_moves_over_the_scene(browser, tmp_path):
    explored([Orderly] * 2).replay(file := tmp_path / "replay.html")
    with opened(browser, file, color_scheme="dark") as page:

        def gazes(time):
            page.locator("#time").fill(str(time))
            return [float(each.get_attribute("cx")) for each in page.locator(".gaze circle").all()]

        assert [gazes(200), gazes(350), gazes(400)] == [[20, 60], [60, 100], [100, 140]]
        expect(page.locator(".gaze .find")).to_have_count(4)
        expect(page.locator("h1")).to_have_text("2 × Orderly")
        expect(page.locator(".picture image")).to_have_count(2)


def test_names_stay_text_and_the_page_holds_no_folder(browser, folder, tmp_path):
    beads("rr").save(folder / MARKUP)
    result = bead_collection(folder, "g").search(folder / MARKUP, trace=True)
    (folder / "g.png").unlink()
    page_text = result.replay(file := tmp_path / "replay.html").html
    assert str(tmp_path) not in page_text
    with opened(browser, file) as page:
        expect(page.locator(".views h2").last).to_contain_text(MARKUP)
        expect(page.locator(".ranking .photo").nth(1)).to_have_text("g.png")


def test_a_notebook_shows_it_in_a_frame(browser, collection, tmp_path):
    shown = collection.search(beads("r"), trace=True).replay()._repr_html_()
    (file := tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{shown}', encoding="utf-8")
    with opened(browser, file) as page:
        expect(page.frame_locator("iframe").locator(".totals")).to_contain_text("36 tokens heard")
    with pytest.raises(foveate.InputError, match="trace=True"):
        collection.search(beads("r")).replay()


@pytest.mark.parametrize("agents", [1, 5000])
def test_a_long_trace_opens_thinned_and_says_so(browser, tmp_path, agents):
    ticks = 100_000 // agents
    events = [
        Event(10 * tick, "emit", f"{n}.jpg", tick, 0.5, score=n + tick / ticks)
        for tick in range(ticks)
        for n in range(agents)
    ]
    trace = Trace([*events, Event(10 * ticks, "stop", "0.jpg")], TraceHeader(policies=["long"]))
    (file := tmp_path / "replay.html").write_text(replay_page([trace]), encoding="utf-8")
    with opened(browser, file) as page:
        expect(page.locator(".thinned")).to_contain_text(re.compile(r"Thinned: it shows [\d,]+ of 100,001 events"))
        expect(page.locator(".totals")).to_contain_text("100,000 tokens heard")
        expect(page.locator(".narration")).to_contain_text("decides for 0.jpg")
        assert page.locator(".ranking button").first.get_attribute("title") == f"{agents - 1}.jpg"
        assert page.evaluate("JSON.parse(document.getElementById('data').textContent).runs[0].events.length") <= 40_000


def test_tiles_and_frames_have_their_pictures(folder):
    noise(0, (1500, 200)).save(folder / "long#1.png")
    write_video(folder / "clip.mp4", [noise(seed // 10, (64, 48)) for seed in range(20)])
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        page = photos.search(noise(1), coordinator="exhaustive", trace=True).replay().html
    data = json.loads(re.search(r'id="data".*?>(.*?)</script>', page)[1])
    sizes = {image["name"]: data["pictures"][image["picture"]]["size"] for image in data["runs"][0]["images"]}
    assert (sizes.pop("long#1.png"), sizes.pop("the example")) == ([1500, 200], [48, 32])
    assert {(name[:4], size[1]) for name, size in sizes.items()} == {("long", 200), ("clip", 48)}


def test_a_trace_is_read_back_whole_and_the_command_plays_it(collection, folder, tmp_path):
    result = collection.search(next(folder.iterdir()), coordinator=RACE, trace=(file := tmp_path / "trace.jsonl"))
    assert read_traces(file) == [result.trace]
    (tmp_path / "saved.jsonl").write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert cli("replay", file, "saved.jsonl", "--html", "out.html", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out.html").read_text("utf-8").count('"label": "race(threshold=4.0) \\u00b7 fire-time"') == 2


HEADER = '{"kind": "trace", "version": 2}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"time_ms": 0, "kind": "wake", "image": "a.jpg"}',
            "is a trace of version 1, and this foveate plays version 2",
        ),
        ('{"kind": "trace", "version": 3}', "is a trace of version 3"),
        ("", "holds no trace"),
        ("file,label", "line 1: this is no event"),
        ("[1]", "line 1: this is no event"),
        (HEADER + '{"time_ms": 0, "kind": "wa', "line 2: this is no event"),
        (HEADER + '{"time_ms": NaN, "kind": "wake", "image": ""}', "line 2: this is no event"),
        (HEADER + '{"time_ms": 0, "kind": "nap", "image": ""}', "line 2: `kind` is wrong"),
    ],
)
def test_a_file_that_cannot_be_played_is_named(tmp_path, text, message):
    (tmp_path / "trace.jsonl").write_text(text)
    with pytest.raises(foveate.InputError, match=message):
        read_traces(tmp_path / "trace.jsonl")


def test_any_case_of_a_study_is_replayed(browser, tmp_path):
    shutil.copy(ROOT / "scenarios/policies/impatient.py", tmp_path / "policy.py")
    study = {"images": {"source": "demo", "count": 9, "labels": "grounds"}, "model": "classic"}
    study["sweep"] = {"coordinator": ["race", "ip-match", f"{tmp_path / 'policy.py'}:Impatient"]}
    foveate.run(study, out := tmp_path / "out")
    page = browser.new_page()
    page.goto((out / "report.html").as_uri())
    expect(page.get_by_role("link", name="Replay")).to_have_count(6)
    page.get_by_role("link", name="Replay").last.click()
    expect(page.locator("h1")).to_have_text(["race", "ip-match"])
    page.close()
    case = next(n for n in range(1, 8) if not (out / f"replays/case-{n}.html").exists())
    assert (
        cli("replay", out, "--case", case, "--configuration", "ip-match", "--html", tmp_path / "case.html").returncode
        == 0
    )
    with opened(browser, tmp_path / "case.html") as page:
        expect(page.locator("h1")).to_have_text(["ip-match"])
        expect(page.locator(".ranking img")).to_have_count(8)
    assert "are numbered from 1 to" in cli("replay", out, "--case", 99).stderr
    (tmp_path / "policy.py").write_text((tmp_path / "policy.py").read_text() + "# edited")
    assert "have changed since" in cli("replay", out, "--configuration", study["sweep"]["coordinator"][2]).stderr


def test_a_counter_example_is_marked_as_left_out(browser, folder, tmp_path):
    result = bead_collection(folder, "rb", "y", "g").search(
        beads("r"), unlike=folder / "rb.png", coordinator="exhaustive", trace=True
    )
    result.replay(file := tmp_path / "replay.html")
    with opened(browser, file) as page:
        expect(page.locator(".ranking button", has_text="left out")).to_have_attribute("title", "rb.png")
