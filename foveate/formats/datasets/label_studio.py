"""Label Studio's own exports: JSON, JSON-MIN, and the rows of its CSV. Their numbers are percentages of the picture."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from foveate.core.boxes import Box, Size
from foveate.formats.datasets.annotations import Annotation, Dataset, Entry, NoBoxError, Shape, well_formed
from foveate.formats.datasets.shapes import box_round, round_ellipse, round_turned, rounded
from foveate.imaging.decoders import SUFFIXES

LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")


def read_label_studio(file: Path, tasks: Any, dataset: Dataset) -> None:
    with well_formed(f"{file} is not valid Label Studio"):
        for position, task in enumerate(tasks, 1):
            place = f"{file}, task {task.get('id', position)}"
            paths = (_path(value) for value in task.get("data", task).values() if isinstance(value, str))
            if not (name := next((each for each in paths if PurePosixPath(each).suffix.lower() in SUFFIXES), None)):
                dataset.notes.append(f"{place} names no image")
                continue
            regions = list(_regions(task, place, dataset))
            size = next(
                ((each["original_width"], each["original_height"]) for each in regions if is_region(each)), None
            )
            shapes = [
                Shape(place, partial(_annotation, region, label)) for region in regions for label in _labels(region)
            ]
            homes = [file.parent, file.with_name("images")]
            # A task that was skipped, or never opened, is listed too.
            submitted = any(not each.get("was_cancelled") for each in task.get("annotations") or [])
            dataset.entries.append(Entry(file, [name], homes, size, shapes, finished=bool(shapes) or submitted))


def is_region(value: object) -> bool:
    return isinstance(value, dict) and "original_width" in value


def _path(address: str) -> str:
    """A local file is named in the query `d`, and any other query only signs the address."""
    path, _, query = address.partition("?")
    return unquote(query.removeprefix("d=") if query.startswith("d=") else path)


def _regions(task: Any, place: str, dataset: Dataset) -> Iterator[dict[str, Any]]:
    """Each with its value and its picture's size side by side, as JSON-MIN has them."""
    if "data" not in task:
        yield from (each for value in task.values() if isinstance(value, list) for each in value if is_region(each))
        return
    done = [each for each in task.get("annotations", task.get("completions", [])) if not each.get("was_cancelled")]
    if len(done) > 1 or (task.get("predictions") and not done):
        dataset.notes.append(f"{place}: {'all annotations but the last' if done else 'its predictions'} are left out")
    # A shape and its label may be two results with one id.
    regions: dict[object, dict[str, Any]] = {}
    for position, result in enumerate(done[-1]["result"] if done else []):
        regions.setdefault(result.get("id", position), {}).update(result | result.get("value", {}))
    yield from regions.values()


def _labels(region: dict[str, Any]) -> list[str]:
    return next((region[key] for key in LABEL_KEYS if region.get(key)), [""])


def _annotation(region: dict[str, Any], label: str, size: Size) -> Annotation:
    across, down, degrees = size[0] / 100, size[1] / 100, region.get("rotation") or 0
    if "points" in region:
        box = box_round((x * across, y * down) for x, y in region["points"])
    elif "radiusX" in region:
        centre = region["x"] * across, region["y"] * down
        box = round_ellipse(*centre, region["radiusX"] * across, region["radiusY"] * down, degrees)
    elif "height" in region:
        box = Box(region["x"] * across, region["y"] * down, region["width"] * across, region["height"] * down)
        box = round_turned(rounded(box), degrees, pivot=(box.x, box.y))
    else:
        raise NoBoxError("brush masks, key points and choices")
    return Annotation(label, box)
