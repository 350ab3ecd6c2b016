"""Commands that look inside images."""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import foveate
from foveate.cli import options as shared
from foveate.cli.output import counted, print_json, print_table, remark, remark_skipped, shown


def scanpath(
    image: Annotated[Path, Argument(metavar="IMAGE")],
    draw: Annotated[Path | None, Option(metavar="FILE", help="Draw the FOAs and the saliency map.")] = None,
    model: shared.Model = "dinov2",
    settings: shared.Settings = None,
    as_json: shared.Json = False,
) -> None:
    """List an image's foci of attention in the order in which they fire."""
    from foveate.formats.drawing import draw_scanpath
    from foveate.formats.saving import check_outputs
    from foveate.imaging.pictures import open_picture

    check_outputs([draw] if draw else [], [image])
    path = foveate.scanpath(image, **shared.specs(settings, model=model))
    if draw:
        draw_scanpath(open_picture(image), path, draw)
    if as_json:
        foas = [{name: value for name, value in foa._asdict().items() if name != "descriptor"} for foa in path.foas]
        print_json({"size": path.size, "foas": foas})
    elif not path.foas:
        remark("Nothing in this image draws attention.")
    else:
        rows = [(foa.rank + 1, f"{foa.fire_ms:.1f}", round(foa.x), round(foa.y), foa.box) for foa in path.foas]
        print_table(("#", "fire_ms", "x", "y", "box"), rows)


def explore(
    scenes: Annotated[list[Path], Argument(metavar="SCENE...", help="Images, folders of images, or videos.")],
    target: Annotated[
        Path | None, Option(metavar="IMAGE", help="Shows the thing. With no words either, view freely.")
    ] = None,
    box: shared.BoxText = None,
    text: shared.Text = None,
    point: Annotated[str | None, Option(metavar="X,Y", help="A point on the thing, instead of a box.")] = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Draw each scene's fixations and finds.")] = None,
    top: Annotated[int, Option(metavar="N", help="The most candidates in a scene.")] = 20,
    budget: Annotated[int | None, Option(metavar="N", help="The most fixations in a scene.")] = None,
    explorer: shared.Policy = "guided",
    recogniser: shared.Recogniser = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    settings: shared.Settings = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Look for a thing inside images, or follow it through a video."""
    from foveate.collection.blocking import wait_for
    from foveate.collection.exploring.run import ExplorationRun
    from foveate.formats.drawing import draw_exploration
    from foveate.formats.saving import check_outputs

    plugins = shared.specs(settings, model=model, explorer=explorer, recogniser=recogniser)
    run = ExplorationRun(scenes, target, box, point=point, text=text, top=top, budget=budget, seed=seed, **plugins)
    listing = _JsonListing() if as_json else None

    async def visit_all() -> None:
        number = 0
        async for scene, found in run.scenes():
            number += 1
            if draw:
                file = draw / f"{number:05}-{Path(scene.name).stem[:60]}.jpg"
                check_outputs([file], [target, *run.sources] if file.exists() else [])
                draw_exploration(scene.picture, found.fixations, found.hits, file)
            if listing:
                listing.add(found)
            else:
                _print_scene(
                    scene.name if scene.frame is None else f"{scene.name}, frame {scene.frame}",
                    found,
                    bool(target or text),
                )

    wait_for(visit_all())
    if listing:
        listing.finish(run.skipped)
    remark_skipped(run.skipped)


def _print_scene(name: str, found: "foveate.Exploration", sought: bool) -> None:
    accepted = [hit for hit in found.hits if hit.accepted]
    outcome = f"{len(accepted) or 'nothing'} found in " if sought else ""
    print(f"{shown(name)}: {outcome}{counted(len(found.fixations), 'fixation')}", flush=True)
    for hit in accepted:
        print(f"  {hit.score:.3f}  {hit.box}{'  same item' if hit.verified else ''}")
    for fixation in [] if sought else found.fixations:
        print(f"  {fixation.time_ms:.0f} ms  {fixation.x:.0f},{fixation.y:.0f}")


class _JsonListing:
    """One JSON object. The fixations wait in a scratch file, so memory does not grow with a video's length."""

    def __init__(self) -> None:
        self._parts = {name: tempfile.TemporaryFile("w+") for name in ("hits", "fixations")}  # noqa: SIM115

    def add(self, found: "foveate.Exploration") -> None:
        for name, part in self._parts.items():
            for item in getattr(found, name):
                part.write((", " if part.tell() else "") + json.dumps(asdict(item)))

    def finish(self, skipped: list[Any]) -> None:
        for opening, (name, part) in zip(("{", ", "), self._parts.items(), strict=True):
            with part:
                part.seek(0)
                sys.stdout.write(f'{opening}"{name}": [')
                shutil.copyfileobj(part, sys.stdout)
                sys.stdout.write("]")
        print(f', "skipped": {json.dumps([{"path": str(path), "reason": reason} for path, reason in skipped])}}}')
