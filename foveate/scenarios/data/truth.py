"""Ground truth, read from files and tied to a folder's images."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from foveate.core.boxes import Box, Size, checked_box, numbers
from foveate.core.errors import InputError
from foveate.formats.spelling import folded
from foveate.formats.tables import read_table, read_text
from foveate.imaging.pictures import open_picture
from foveate.imaging.unreadable import UnreadableImageError

MOST_ODD = 0.1
MOST_OUTSIDE = 0.25
Point = tuple[float, float]


class Images:
    """A folder's images by relative name, however a table spells them."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.folder = folder
        self.names = [file.relative_to(folder).as_posix() for file in files]
        self._sizes: dict[str, Size | None] = {}
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            self._spellings[folded(name)].append(name)

    def find(self, written: str, beside: Path) -> str | None:
        """Tried as relative to the folder, then to the table's own folder. Case counts only where it must."""
        written = written.replace("\\", "/").removeprefix("./")
        if not (alike := self._spellings.get(folded(written))):
            place = (beside / written).resolve()
            written = place.relative_to(self.folder).as_posix() if place.is_relative_to(self.folder) else ""
            alike = self._spellings.get(folded(written), [])
        return written if written in alike else alike[0] if len(alike) == 1 else None

    def size(self, name: str) -> Size | None:
        """None if it cannot be read, which is reported where it matters."""
        if name not in self._sizes:
            try:
                self._sizes[name] = open_picture(self.folder / name).size
            except UnreadableImageError:
                self._sizes[name] = None
        return self._sizes[name]

    def true_box(self, name: str, given: Any) -> Box:
        """As it is given, once it is known to fit its picture."""
        box = Box(*numbers(given, "a box", "X,Y,W,H"))
        if size := self.size(name):
            checked_box(box, size, as_typed=True)
        return box


@dataclass
class Truth:
    labelled: dict[str, dict[str, list[Box]]] = field(default_factory=dict)
    """Label to image to boxes. Labels are case-folded."""
    gazes: dict[str, list[list[Point]]] = field(default_factory=dict)
    """Image to each viewer's fixations, in order."""
    unmatched: list[str] = field(default_factory=list)
    """What was left out, and why."""

    def add(self, label: str, name: str, box: Box | None = None) -> None:
        boxes = self.labelled.setdefault(folded(label), {}).setdefault(name, [])
        if box:
            boxes.append(box)


def from_folders(images: Images) -> Truth:
    truth = Truth()
    for name in images.names:
        if "/" in name:
            truth.add(name.rpartition("/")[0], name)
        else:
            truth.unmatched.append(f"{name} is in no subfolder, so it has no label")
    return truth


def from_labels(file: Path, images: Images) -> Truth:
    truth, odd = Truth(), []
    for row in (rows := read_table(file, ["file", "label"])):
        if not (name := images.find(row.file(), file.parent)):
            truth.unmatched.append(f"{row.place}: there is no image {row.file()}")
            continue
        label, box = row.text("label"), row.box()
        if box and {"right", "w", "h"} <= row.cells.keys() and row.cells["w"]:
            stated = row.number("w"), row.number("h")
            if not np.allclose(stated, box[2:], atol=1):
                _check_size(row.place, name, stated, images)
        if _is_crowd(row.cells):
            continue
        try:
            truth.add(label, name, images.true_box(name, box) if box else None)
        except InputError as error:
            odd.append(f"{row.place}: {error}")
    return _without(odd, len(rows), truth)


def from_fixations(file: Path, images: Images) -> Truth:
    truth, unknown_files = Truth(), {}
    looks: dict[str, dict[str, dict[float, Point]]] = defaultdict(lambda: defaultdict(dict))
    rows = read_table(file, ["file", "x", "y"])
    named = any(row.cells.get("viewer") for row in rows)
    for place, row in enumerate(rows):
        if name := images.find(row.file(), file.parent):
            path = looks[name][folded(row.text("viewer")) if named else ""]
            if (rank := row.number("rank") if "rank" in row.cells else place) in path:
                raise InputError(
                    f"{row.place}: a second fixation of one viewer on {name} has the rank {rank:g}. "
                    "Tell viewers, and their repeats, apart in a column `viewer`"
                )
            path[rank] = row.number("x"), row.number("y")
        elif row.file() not in unknown_files:
            unknown_files[row.file()] = f"{row.place}: there is no image {row.file()}"
    for name, viewers in sorted(looks.items()):
        truth.gazes[name] = [[path[rank] for rank in sorted(path)] for path in viewers.values()]
    _check_fixations(file, truth, images)
    truth.unmatched = list(unknown_files.values())
    others = ", ".join(sorted(rows[0].cells.keys() - {"", "file", "x", "y", "viewer", "rank"}))
    for column, reading in {"viewer": "as one viewer's", "rank": "in its own order, as one path a viewer"}.items():
        if others and column not in rows[0].cells:
            truth.unmatched.append(f"{file} is read {reading}, as it has no column `{column}`, only {others}")
    return truth


def from_coco(file: Path, images: Images) -> Truth:
    coco, truth, odd = read_json(file), Truth(), []
    try:
        for part in ("images", "categories"):
            for number, count in Counter(each["id"] for each in coco[part]).items():
                if count > 1:
                    raise InputError(f"{file}: {count} of its {part} have the id {number!r}")
        written = {image["id"]: image["file_name"] for image in coco["images"]}
        names = {number: images.find(name, file.parent) for number, name in written.items()}
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        if not all(category["name"] not in (None, "") for category in coco["categories"]):
            raise InputError(f"{file}: a category has no name")
        for image in coco["images"]:
            if (name := names[image["id"]]) and image.get("width") and image.get("height"):
                stated = numbers((image["width"], image["height"]), f"{file}: the size of {name}", "width,height")
                _check_size(str(file), name, stated, images)
        # A crowd is a region of many things, so it is neither a query nor a thing to find.
        things = [
            found
            for found in (each if isinstance(each, dict) else {} for each in list(coco["annotations"]))
            if not _is_crowd(found)
        ]
    except KeyError as error:
        raise InputError(f"{file} is not valid COCO: the key {error} is missing") from None
    except (TypeError, AttributeError):
        raise InputError(f"{file} is not COCO: it needs lists of images, annotations and categories") from None
    for place, found in enumerate(things, 1):
        try:
            if name := _listed(found, "image_id", names):
                truth.add(_listed(found, "category_id", labels), name, images.true_box(name, found.get("bbox")))
        except InputError as error:
            odd.append(f"{file}, annotation {found.get('id', f'number {place}')}: {error}")
    truth.unmatched = [f"{file}: there is no image {written[number]}" for number, name in names.items() if not name]
    return _without(odd, len(things), truth)


def _is_crowd(annotation: Mapping[str, Any]) -> bool:
    return str(annotation.get("iscrowd")).lower() in ("1", "1.0", "true", "yes")


def _listed(annotation: dict[str, Any], key: str, known: dict[Any, Any]) -> Any:
    if not isinstance(number := annotation.get(key), int | float | str) or number not in known:
        raise InputError(f"its {key}, {number!r}, is not listed")
    return known[number]


def _without(odd: list[str], total: int, truth: Truth) -> Truth:
    """A stray box is left out and named. Many show that the whole file means something else."""
    if len(odd) > max(1, MOST_ODD * total) or len(odd) == total > 0:
        raise InputError(f"{odd[0]}. {len(odd)} of its {total} boxes cannot be used")
    truth.unmatched += [f"{cause}. It is left out" for cause in odd]
    return truth


def _check_size(place: str, name: str, stated: Sequence[float], images: Images) -> None:
    if (size := images.size(name)) and tuple(stated) != size:
        cause = "before it was turned upright" if tuple(stated) == size[::-1] else "at another size"
        raise InputError(
            f"{place} says that {name} is {stated[0]:g}×{stated[1]:g}, but it is {size[0]}×{size[1]}. "
            f"Its boxes were drawn {cause}"
        )


def _check_fixations(file: Path, truth: Truth, images: Images) -> None:
    """Eyes stray off a picture now and then, but not this often."""
    looks = [
        (*point, *size)
        for name, paths in truth.gazes.items()
        if (size := images.size(name))
        for path in paths
        for point in path
    ]
    if not looks:
        return
    points, sizes = np.hsplit(np.array(looks), 2)
    if np.median(np.abs(points).max(axis=1)) <= 1 and (points % 1).any():
        raise InputError(f"{file}: the fixations are in fractions of the picture. Give x and y in pixels")
    if (outside := ((points < 0) | (points > sizes)).any(axis=1).mean()) > MOST_OUTSIDE:
        raise InputError(f"{file}: {outside:.0%} of the fixations lie outside their pictures. Give them in its pixels")


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply") from None
