"""The server: time to the first hits, a large grid, many searches at once, and memory."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

import foveate
from benchmarks.folders import QUICK
from benchmarks.measuring import Bench, memory_mb, show, timed

urlopen = build_opener(ProxyHandler({})).open
TIME_TO_HITS = """address => new Promise(done => {
    const started = performance.now();
    const watcher = new MutationObserver(() => {
        if (document.querySelector('.hit')) { watcher.disconnect(); done(performance.now() - started); }
    });
    watcher.observe(document.getElementById('hits'), {childList: true});
    location.hash = address;
})"""


def run(bench: Bench) -> None:
    photos, cases = bench.collection("objects"), bench.study("objects").data.cases
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium"), args=quiet
        ).new_page()
        with _serving(photos.folder, photos.index) as (entrance, process):
            ids = {
                image["name"]: image["id"]
                for n in range(5)
                for image in json.load(urlopen(_api(entrance, f"pages/{n}")))["images"]
            }
            asks = [{"like": [{"id": ids[case.image], "box": case.box}]} for case in cases]
            page.goto(entrance)
            direct, shown = [], []
            for case, ask in list(zip(cases, asks, strict=True))[::20]:
                direct.append(1000 * timed(photos.search, photos.folder / case.image, case.box, top=24)[0])
                # As for a person, the picture is on the page before the box is drawn.
                page.evaluate(
                    "address => location.hash = address",
                    quote(json.dumps({"picture": {"id": ids[case.image]}, "tab": "hits"})),
                )
                page.wait_for_timeout(500)
                place = {"picture": ask["like"][0], "searched": True, "tab": "hits"}
                shown.append(page.evaluate(TIME_TO_HITS, quote(json.dumps(place))))
                page.get_by_text("Found ").wait_for()
            show("first hits", api_ms=median(direct), page_ms=median(shown), ratio=median(shown) / median(direct))

            def answer(ask: dict[str, Any], refine: bool = False) -> bytes:
                with urlopen(_api(entrance, "search"), json.dumps(ask | {"refine": refine}).encode()) as response:
                    return response.readlines()[-2]

            with ThreadPoolExecutor(20) as pool:
                together = list(pool.map(answer, asks[:20]))
            show(
                "twenty searches at once",
                same_as_alone=sum(a == answer(ask) for a, ask in zip(together, asks, strict=False)),
            )
            held = {}
            for number in range(1, 501):
                answer(asks[number % len(asks)], refine=number % 25 == 0)
                if number % 100 == 0:
                    held[f"mb_after_{number}"] = memory_mb("VmRSS", process)
            show("server memory", **held)

        many = bench.crops(10_000)
        foveate.Collection(many, bench.indexes / many.name, QUICK).update()
        with _serving(many, bench.indexes / many.name, "--model=dinov2", f"--set=model.size={QUICK['size']}") as (
            entrance,
            *_,
        ):
            thumbnails: list[str] = []
            page.on("request", lambda request: "/thumb?" in request.url and thumbnails.append(request.url))
            page.goto(entrance, wait_until="networkidle")
            at_first = len(thumbnails)
            page.evaluate("document.getElementById('folder').scrollTop = 1e9")
            page.wait_for_timeout(1000)
            show(
                "grid of 10,000",
                thumbnails=at_first,
                after_a_jump_to_the_end=len(thumbnails),
                tiles=page.locator(".tile").count(),
            )


def _api(entrance: str, path: str) -> str:
    return entrance.replace("/?", f"/api/{path}?")


@contextmanager
def _serving(folder: Any, index: Any, *more: str) -> Iterator[tuple[str, int]]:
    command = [sys.executable, "-m", "foveate", "serve", folder, "--index", index, "--port", "0", "--no-browser", *more]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            entrance = server.stdout.readline().strip()
            while json.load(urlopen(_api(entrance, "state")))["indexing"]:
                time.sleep(0.2)
            yield entrance, server.pid
        finally:
            server.send_signal(signal.SIGINT)
