"""Records the README's animation of the replay, on the demo's photos. It needs the tests' Playwright and Chromium."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import foveate
from foveate.demo.scenes import compose_demo

ANIMATION = Path(__file__).parents[1] / "docs/figures/replay.gif"
WINDOW = {"width": 1120, "height": 850}
FRAME_MS, LAST_FRAME_MS = 450, 2500


def main() -> None:
    demo = compose_demo(count=36)
    cup = next(thing for thing in demo.things if thing.label == "cup")
    with foveate.Collection(demo.folder) as photos, tempfile.TemporaryDirectory() as scratch:
        photos.update()
        result = photos.search(demo.folder / cup.file, cup.box, top=8, coordinator="race", trace=True)
        result.replay(file := Path(scratch) / "replay.html")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
            (page := browser.new_page(viewport=WINDOW)).goto(file.as_uri())
            window = WINDOW | {"x": 0, "y": 0, "height": page.locator("#key").bounding_box()["y"]}
            frames = []
            for time_ms in range(0, int(result.stats.virtual_ms) + 1, 10):
                page.locator("#time").fill(str(time_ms))
                page.locator("#time").blur()
                frames.append(Image.open(io.BytesIO(page.screenshot(clip=window, full_page=True))).convert("RGB"))
    # With one palette for all the frames, what does not change is stored once.
    palette = frames[-1].quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        ANIMATION, save_all=True, append_images=others, duration=[FRAME_MS] * len(others) + [LAST_FRAME_MS], loop=0
    )


if __name__ == "__main__":
    main()
