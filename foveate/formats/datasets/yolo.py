"""YOLO's text files, read and written: one for each picture, with a line for each box."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import yaml

from foveate.core.boxes import Box, Size, numbers
from foveate.core.errors import InputError
from foveate.core.labels import ID_BYTES, Found
from foveate.formats.datasets.annotations import Annotation, Dataset, Entry, Shape, doubted
from foveate.formats.datasets.shapes import box_round, paired, rounded
from foveate.formats.datasets.table import is_finished, our_own, unguarded
from foveate.formats.datasets.yolo_layout import Layout, swapped
from foveate.formats.names import any_suffix
from foveate.formats.tables import read_table, read_text

TABLE = "boxes.csv"
"""Beside `data.yaml`: it says what YOLO's files have no room for, such as which boxes were confirmed."""
VALIDATED = 10
"""One picture in this many is for validation."""
OWN_STEM = re.compile(f"_[0-9a-f]{{{2 * ID_BYTES}}}$")
Exported = Mapping[tuple[str, str, Box], tuple[float | None, int | None, int]]


def read_yolo(file: Path, layout: Layout, dataset: Dataset) -> None:
    """`file` is the one that names the classes. Outlines become the boxes round them."""
    known, unfinished = _exported(file.with_name(TABLE))
    ids = {label: number for (_, label, _), (*_, number) in known.items()}
    exported = {stem for stem, *_ in known}
    dataset.declare(file, ((name, ids.get(name)) for name in layout.classes.values()))
    dataset.notes += layout.notes
    for text in layout.texts:
        lines = {line: typed.split() for line, typed in enumerate(read_text(text).splitlines(), 1) if typed.strip()}
        lines = {line: fields[:5] for line, fields in lines.items()} if layout.poses else lines
        shapes = [
            Shape(f"{text}, line {line}", partial(_annotation, fields, layout.classes, known, text.stem))
            for line, fields in lines.items()
        ]
        # Its picture lies in the matching folder of images, or else beside it.
        places = dict.fromkeys([swapped(text.absolute(), "labels", "images"), text.absolute()])
        names = [any_suffix(place.as_posix()) for place in places]
        own = text.stem in exported or (known and not shapes and OWN_STEM.search(text.stem))
        sha256, finished = text.stem.rpartition("_")[2] if own else None, text.stem not in unfinished
        dataset.entries.append(Entry(text, names, [text.parent], shapes=shapes, sha256=sha256, finished=finished))


def yolo_stem(path: Path, digest: bytes) -> str:
    """YOLO's tools pair files by their stems alone, so each ends in the start of its photo's hash."""
    return f"{re.sub(r'[^0-9A-Za-z_-]+', '_', path.stem)[:60]}_{digest[:ID_BYTES].hex()}"


def yolo_splits(digests: Sequence[bytes], finished: Collection[bytes]) -> dict[bytes, str]:
    """By content, so that no picture changes sides as the set grows. Only a small set may have to lend one.

    If any picture is finished, only those validate: scores against boxes that nobody has checked mean nothing.
    """
    validating = finished or digests
    splits = dict.fromkeys(digests, "train") | {each: "val" for each in validating if not each[-1] % VALIDATED}
    if len(splits) > 1 and len(sides := set(splits.values())) == 1:
        splits[min(validating)] = "val" if "train" in sides else "train"
    return splits if len(splits) > 1 else dict.fromkeys(splits, "train")


def yolo_lines(boxes: Sequence[Found], classes: Sequence[str]) -> bytes:
    lines = []
    for found in boxes:
        shares = (value / side for value, side in zip((*found.box.centre, *found.box[2:]), found.size * 2, strict=True))
        lines.append(f"{classes.index(found.label)} {' '.join(f'{share:.9f}' for share in shares)}\n")
    return "".join(lines).encode()


def yolo_yaml(classes: Sequence[str], validated: bool) -> bytes:
    """Trainers need both keys, so a set of one picture names it twice."""
    places = {"train": "images/train", "val": "images/val" if validated else "images/train"}
    return yaml.safe_dump(places | {"names": dict(enumerate(classes))}, sort_keys=False).encode()


def _annotation(fields: list[str], classes: dict[str, str], known: Exported, stem: str, size: Size) -> Annotation:
    kind, *rest = fields
    if len(rest) == 6 and rest[-1].isdecimal() and rest[-1] != "0":
        rest.pop()  # A tracker writes the confidence and then a whole number. It is no outline of three points.
    # A detector writes its confidence last, which makes the count odd.
    confidence = numbers(rest.pop(), "a confidence", "C")[0] if len(rest) > 4 and len(rest) % 2 else 1
    if (number := re.sub(r"\.0*(e\+00)?$", "", kind)) not in classes:
        raise InputError(f"the class {kind} is not among the names")
    outline = len(rest) >= 6
    values = numbers(" ".join(rest), "a box", ",".join("V" * len(rest)) if outline else "CENTRE_X,CENTRE_Y,W,H")
    if max(values) > 1.05:
        raise InputError("YOLO's numbers are fractions of the picture, from 0 to 1")
    points = [(x * size[0], y * size[1]) for x, y in paired(values)]
    box = box_round(points) if outline else rounded(Box.around(*points[0], *points[1]))
    score, own_id, _ = known.get((stem, classes[number], box), (doubted(confidence), None, None))
    return Annotation(classes[number], box, score=score, id=own_id)


def _exported(table: Path) -> tuple[Exported, set[str]]:
    """The score, id and class id of each box that foveate wrote, and the stems of the photos that were not finished.

    A box that has been edited since is not among them.
    """
    lines = read_text(table).splitlines() if table.is_file() else []
    if len(lines) < 2 or "label_id" not in lines[0]:
        return {}, set()
    known, unfinished = {}, set[str]()
    for row in read_table(table, ["file", "label", "confirmed", "label_id"]):
        key = PurePosixPath(row.file()).stem, unguarded(row.text("label")), rounded(row.box() or (0,) * 4)
        known[key] = *our_own(row), int(row.number("label_id"))
        unfinished.update([] if is_finished(row) else key[:1])
    return known, unfinished
