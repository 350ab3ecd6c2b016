"""Commands that look inside images."""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict, replace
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
    from foveate.formats.drawings import draw_scanpath
    from foveate.formats.outputs import check_outputs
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
    start: Annotated[str | None, Option(metavar="X,Y", help="The first fixation.")] = None,
    top: Annotated[int | None, Option(metavar="N", help="The most candidates in a scene.")] = None,
    budget: Annotated[int | None, Option(metavar="N", help="The most fixations of each explorer in a scene.")] = None,
    step: Annotated[
        float, Option(metavar="SECONDS", help="Between a video's frames.  [default: every frame]", show_default=False)
    ] = 0,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write the finds as .csv, or as COCO .json.")] = None,
    explorer: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name, module:Class or file.py:Class. Repeat it for a team.  [default: guided]"),
    ] = None,
    share: Annotated[bool, Option(help="Whether a team has a blackboard in common.")] = True,
    share_delay_ms: Annotated[float, Option(metavar="MS", help="How long its entries take to reach the others.")] = 0,
    recogniser: shared.Recogniser = None,
    model: shared.Model = None,
    settings: shared.Settings = None,
    seed: shared.Seed = 0,
    trace: shared.Trace = None,
    threads: shared.Threads = None,
    as_json: shared.Json = False,
) -> None:
    """Look for a thing inside images, or follow it through a video."""
    from foveate.collection.explore.run import ExplorationRun
    from foveate.core.results import Hit, SearchResult, Stats
    from foveate.core.tasks import wait_for
    from foveate.formats.drawings import draw_exploration
    from foveate.formats.exports import check_export
    from foveate.formats.outputs import check_destination, check_outputs
    from foveate.formats.traces import write_trace
    from foveate.imaging.video.reader import clock_time

    plugins = shared.specs(settings, model=model, explorer=None, recogniser=recogniser)
    plugins["explorer"] = [{"name": name} | plugins.get("explorer", {}) for name in explorer or ["guided"]]
    plugins |= {"start": start, "step": step, "threads": threads, "trace": bool(trace)}
    plugins |= {"share": share, "share_delay_ms": share_delay_ms}
    run = ExplorationRun(scenes, target, box, point=point, text=text, top=top, budget=budget, seed=seed, **plugins)
    if export:
        check_export(export)
    if trace:
        check_destination(trace)
    check_outputs(filter(None, (export, trace)), [target, *run.sources])
    exported: list[Hit] = []
    intervals = _Intervals()
    listing = _JsonListing() if as_json else None

    async def visit_all() -> None:
        number = 0
        async for scene, found in run.scenes():
            number += 1
            if draw:
                file = draw / f"{number:05}-{Path(scene.name).stem[:60]}.jpg"
                check_outputs([file], [target, *run.sources] if file.exists() else [])
                draw_exploration(scene.picture, found.fixations, found.hits, file)
            boxes = [find for find in found.hits if find.accepted]
            span = intervals.add(scene.name, scene.time, bool(boxes))
            if export and boxes:
                size, places = scene.picture.size, tuple(find.box for find in boxes)
                hit = Hit(Path(scene.name), boxes[0].score, size, places, True, boxes[0].verified)
                exported.append(replace(hit, time=scene.time, span=span))
            if listing:
                listing.add(found)
            else:
                _print_scene(
                    scene.name
                    if scene.frame is None
                    else f"{scene.name}, frame {scene.frame} at {clock_time(scene.time or 0)}",
                    found,
                    bool(target or text),
                )

    wait_for(visit_all())
    if trace:
        write_trace(run.trace, trace)
    if export:
        foveate.export(SearchResult(exported, Stats()), export)
    if listing:
        listing.finish(run.skipped, run.truncated)
    elif target or text:
        for name, spans in intervals.spans.items():
            listed = ", ".join(" to ".join(map(clock_time, span)) for span in spans)
            print(f"{shown(name)}: {f'found from {listed}' if spans else 'never found'}")
    if run.truncated:
        remark("The fixations ran out before all the promising ground was seen. Give a larger --budget.")
    remark_skipped(run.skipped)


def _print_scene(name: str, found: "foveate.Exploration", sought: bool) -> None:
    accepted = [hit for hit in found.hits if hit.accepted]
    outcome = f"{len(accepted) or 'nothing'} found in " if sought else ""
    print(f"{shown(name)}: {outcome}{counted(len(found.fixations), 'fixation')}", flush=True)
    for hit in accepted:
        print(f"  {hit.score:.3f}  {hit.box}{'  same item' if hit.verified else ''}")
    in_team = any(fixation.agent for fixation in found.fixations)
    for fixation in [] if sought else found.fixations:
        agent = f"  explorer {fixation.agent}" if in_team else ""
        print(f"  {fixation.time_ms:.0f} ms  {fixation.x:.0f},{fixation.y:.0f}{agent}")


class _Intervals:
    """For each video, the times between which every explored frame showed the target."""

    def __init__(self) -> None:
        self.spans: dict[str, list[list[float]]] = {}
        self._open: tuple[str, list[float]] | None = None

    def add(self, name: str, time: float | None, found: bool) -> Any:
        """Returns the interval so far, which goes on growing."""
        if time is None:
            return None
        spans = self.spans.setdefault(name, [])
        if not found:
            self._open = None
            return None
        if self._open is None or self._open[0] != name:
            self._open = name, [time, time]
            spans.append(self._open[1])
        self._open[1][1] = time
        return self._open[1]


class _JsonListing:
    """One JSON object. The fixations wait in a scratch file, so memory does not grow with a video's length."""

    def __init__(self) -> None:
        self._parts = {name: tempfile.TemporaryFile("w+") for name in ("hits", "fixations")}  # noqa: SIM115

    def add(self, found: "foveate.Exploration") -> None:
        for name, part in self._parts.items():
            for item in getattr(found, name):
                part.write((", " if part.tell() else "") + json.dumps(asdict(item)))

    def finish(self, skipped: list[Any], truncated: bool) -> None:
        for opening, (name, part) in zip(("{", ", "), self._parts.items(), strict=True):
            with part:
                part.seek(0)
                sys.stdout.write(f'{opening}"{name}": [')
                shutil.copyfileobj(part, sys.stdout)
                sys.stdout.write("]")
        reasons = json.dumps([{"path": str(path), "reason": reason} for path, reason in skipped])
        print(f', "skipped": {reasons}, "truncated": {json.dumps(truncated)}}}')
