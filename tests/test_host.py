"""What foveate does to the program, and the machine, that it runs in."""

import os
import subprocess

import numpy as np
from threadpoolctl import threadpool_info

import foveate
from foveate.cluster.workers import workers
from tests.helpers import command, encoded, photo, python

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "HF_XET_TELEMETRY_ENABLED", "RAY_USAGE_STATS_ENABLED")


def test_a_search_leaves_nothing_in_the_users_home(photos, cat, tmp_path):
    kept = {name: value for name, value in os.environ.items() if name not in (*SWITCHES, "CI", "XDG_CACHE_HOME")}
    arguments = command("search", photos.folder, cat[0], "--box", cat[1], "--refine", 1)
    subprocess.run(arguments, env=kept | {"HOME": tmp_path, "TMPDIR": tmp_path}, check=True, capture_output=True)
    assert list(tmp_path.rglob("*")) == []


def test_telemetry_is_off_in_workers_and_whatever_the_environment_says():
    code = "import foveate, huggingface_hub.constants as hub; print(hub.HF_HUB_DISABLE_TELEMETRY)"
    assert python(code, HF_HUB_DISABLE_TELEMETRY="0") == "True\n"
    with workers(1) as pool:
        assert list(pool.map(os.getenv, SWITCHES)) == ["1", "1", "0", "0"]


def test_pillow_is_left_as_it_was(tmp_path):
    (tmp_path / "a.heic").write_bytes(encoded(photo(), "HEIF"))
    code = """
import sys, warnings
from PIL import Image, ImageFile, PngImagePlugin
Image.init()
Image.MAX_IMAGE_PIXELS = 1000
def state():
    return Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK, dict(Image.OPEN)
before = state()
import foveate
print(len(foveate.scanpath(sys.argv[1], "classic").foas), state() == before)
"""
    assert python(code, tmp_path / "a.heic") == "10 True\n"


async def test_a_paused_stream_gives_blas_its_threads_back(photos, cat):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}

    class Watching:
        def fire(self, path, rng):
            working.append(min(threads()))
            return np.asarray(path.fire_ms)

    working = []
    before = threads()
    # The search takes no closer looks, since one may still be at work, and hold BLAS, while another is reported.
    for stream in (photos.stream(*cat, emission=Watching()), foveate.explore_stream(cat[0], *cat)):
        assert {frozenset(threads()) async for _ in stream} == {frozenset(before)}
    assert set(working) == {1}
