"""Ground truth, read from files and tied to a folder's images."""

import json
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foveate.core.boxes import Box, numbers
from foveate.core.errors import InputError
from foveate.library.tables import read_table, read_text


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Images:
    """A folder's images by relative name, however a table spells them."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.folder = folder
        self.names = [file.relative_to(folder).as_posix() for file in files]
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


@dataclass
class Truth:
    labelled: dict[str, dict[str, list[Box]]] = field(default_factory=dict)
    """Label to image to boxes. Labels are case-folded."""
    gazes: dict[str, list[list[tuple[float, float]]]] = field(default_factory=dict)
    """Image to each viewer's fixations, in order."""
    unmatched: list[str] = field(default_factory=list)
    """The rows that name no image."""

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
    truth = Truth()
    for row in read_table(file, ["file", "label"]):
        if name := images.find(row.file(), file.parent):
            truth.add(row.text("label"), name, Box(*box) if (box := row.box()) else None)
        else:
            truth.unmatched.append(f"{row.place}: there is no image {row.file()}")
    return truth


def from_fixations(file: Path, images: Images) -> Truth:
    truth, unknown_files = Truth(), {}
    looks: dict[str, dict[str, list[tuple[float, float, float]]]] = defaultdict(lambda: defaultdict(list))
    for row in read_table(file, ["file", "x", "y"]):
        if name := images.find(row.file(), file.parent):
            rank = row.number("rank") if "rank" in row.cells else 0
            looks[name][row.cells.get("viewer", "")].append((rank, row.number("x"), row.number("y")))
        elif row.file() not in unknown_files:
            unknown_files[row.file()] = f"{row.place}: there is no image {row.file()}"
    for name, viewers in sorted(looks.items()):
        truth.gazes[name] = [[look[1:] for look in sorted(path, key=lambda look: look[0])] for path in viewers.values()]
    truth.unmatched = list(unknown_files.values())
    return truth


def from_coco(file: Path, images: Images) -> Truth:
    coco, truth = read_json(file), Truth()
    try:
        written = {image["id"]: image["file_name"] for image in coco["images"]}
        names = {number: images.find(name, file.parent) for number, name in written.items()}
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        if not all(category["name"] not in (None, "") for category in coco["categories"]):
            raise InputError(f"{file}: a category has no name")
        for found in coco["annotations"]:
            if name := names[found["image_id"]]:
                truth.add(
                    labels[found["category_id"]], name, Box(*numbers(found["bbox"], f"{file}: a bbox", "X,Y,W,H"))
                )
    except KeyError as error:
        raise InputError(f"{file} is not valid COCO: the key or id {error} is missing") from None
    except (TypeError, AttributeError):
        raise InputError(f"{file} is not COCO: it needs lists of images, annotations and categories") from None
    truth.unmatched = [f"{file}: there is no image {written[number]}" for number, name in names.items() if not name]
    return truth


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply") from None
