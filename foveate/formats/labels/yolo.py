"""YOLO's layout, read and written: `data.yaml`, and a text file under `labels` for each picture under `images`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import yaml

from foveate.core.boxes import Box, Size, numbers
from foveate.core.errors import InputError
from foveate.core.labels import ID_BYTES, Found
from foveate.formats.labels.annotations import Annotation, Annotations, Images
from foveate.formats.labels.table import our_own, unguarded
from foveate.formats.spelling import folded
from foveate.formats.tables import read_table, read_text
from foveate.imaging.decoders import SUFFIXES
from foveate.imaging.looks import look_alike, look_of
from foveate.imaging.pictures import open_picture

TABLE = "boxes.csv"
"""Beside `data.yaml`: it says what YOLO's files have no room for, such as which boxes were confirmed."""
MOST_YAML_BYTES = 1 << 20
VALIDATED = 10
"""One picture in this many is for validation."""
NOT_LABELS = {"classes", "readme"}


def read_yolo(file: Path, images: Images) -> Annotations:
    """`file` is the `data.yaml`. Outlines become the boxes round them."""
    (classes, poses), odd, total = _described(file), [], 0
    read, matcher = Annotations(listed=list(classes.values())), _Matcher(images)
    read.classes = dict.fromkeys(read.listed)
    known = _exported(file.with_name(TABLE))
    read.classes |= {label: number for (_, label, _), (*_, number) in known.items() if label in read.classes}
    texts = [text for text in sorted(file.parent.rglob("*.txt")) if _is_labels(text.relative_to(file.parent))]
    if not texts:
        raise InputError(f"there are no .txt files in a folder named labels beside {file}")
    for text in texts:
        if not ((name := matcher.find(text)) and (size := images.size(name))):
            read.unmatched.append(f"{text}: there is no one image of that name")
            continue
        for line, typed in enumerate(read_text(text).splitlines(), 1):
            if typed.strip():
                total += 1
                try:
                    label, box = _read_line(typed.split()[: 5 if poses else None], classes, size)
                    score, number, _ = known.get((text.stem, label, _rounded(box)), (None, None, None))
                    read.items.append(Annotation(label, name, images.true_box(name, box), score=score, id=number))
                except InputError as error:
                    odd.append(f"{text}, line {line}: {error}")
    return read.without(odd, total)


def yolo_stem(found: Found) -> str:
    """YOLO's tools pair files by their stems alone, so each ends in the start of its photo's hash."""
    return f"{re.sub(r'[^0-9A-Za-z_-]+', '_', found.path.stem)[:60]}_{found.digest[:ID_BYTES].hex()}"


def yolo_split(digest: bytes) -> str:
    """By content, so that no picture changes sides as the set grows."""
    return "train" if digest[-1] % VALIDATED else "val"


def yolo_lines(boxes: Sequence[Found], classes: Sequence[str]) -> bytes:
    lines = []
    for found in boxes:
        shares = (value / side for value, side in zip((*found.box.centre, *found.box[2:]), found.size * 2, strict=True))
        lines.append(f"{classes.index(found.label)} {' '.join(f'{share:.9f}' for share in shares)}\n")
    return "".join(lines).encode()


def yolo_yaml(classes: Sequence[str], splits: set[str]) -> bytes:
    """Trainers need both keys, so a set too small to have both sides names one twice."""
    places = {split: f"images/{split if split in splits else min(splits, default=split)}" for split in ("train", "val")}
    return yaml.safe_dump(places | {"names": dict(enumerate(classes))}, sort_keys=False).encode()


def _described(file: Path) -> tuple[dict[str, str], bool]:
    """The classes by number, and whether each box is followed by a pose."""
    try:
        # Every value stays text, so that the classes `no` and `007` keep their names.
        data = yaml.load(read_text(file, MOST_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    names = data.get("names") if isinstance(data, dict) else None
    names = {str(number): name for number, name in enumerate(names)} if isinstance(names, list) else names
    if not (names and isinstance(names, dict) and all(k.isdecimal() and isinstance(v, str) for k, v in names.items())):
        raise InputError(f"{file} needs `names`: a list of class names, or a mapping from their numbers")
    return {str(int(number)): names[number] for number in sorted(names, key=int)}, "kpt_shape" in data


def _is_labels(text: Path) -> bool:
    # Trainers write their predictions under `runs`.
    hidden = any(part.startswith((".", "__MACOSX")) or part == "runs" for part in text.parts)
    return "labels" in map(str.lower, text.parts) and text.stem.lower() not in NOT_LABELS and not hidden


def _read_line(fields: list[str], classes: dict[str, str], size: Size) -> tuple[str, Box]:
    kind, *rest = fields
    if (number := kind.removesuffix(".0")) not in classes:
        raise InputError(f"the class {kind} is not among the names")
    outline = len(rest) >= 6 and len(rest) % 2 == 0
    values = numbers(" ".join(rest), "a box", ",".join("V" * len(rest)) if outline else "CENTRE_X,CENTRE_Y,W,H")
    if max(values) > 1.05:
        raise InputError("YOLO's numbers are fractions of the picture, from 0 to 1")
    xs, ys = ([value * side for value in values[axis::2]] for axis, side in enumerate(size))
    box = (
        Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
        if outline
        else Box.around(xs[0], ys[0], xs[1], ys[1])
    )
    return classes[number], _rounded(box)


def _rounded(box: Sequence[float]) -> Box:
    return Box(*(round(value, 3) + 0 for value in box))


def _exported(table: Path) -> dict[tuple[str, str, Box], tuple[float | None, int | None, int]]:
    """The score, id and class id of each box that foveate wrote. One that has been edited since is not among them."""
    lines = read_text(table).splitlines() if table.is_file() else []
    if len(lines) < 2 or "label_id" not in lines[0]:
        return {}
    known = {}
    for row in read_table(table, ["file", "label", "confirmed", "label_id"]):
        key = PurePosixPath(row.file()).stem, unguarded(row.text("label")), _rounded(row.box() or (0,) * 4)
        known[key] = *our_own(row), int(row.number("label_id"))
    return known


class _Matcher:
    """Finds a text file's picture: by its content where that can be known, and otherwise by its name."""

    def __init__(self, images: Images) -> None:
        self._images = images
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in images.names:
            self._by_stem[folded(PurePosixPath(name).stem)].append(name)
        self._beside: dict[Path, dict[str, Path]] = {}

    def find(self, text: Path) -> str | None:
        if name := self._images.with_content(text.stem.rpartition("_")[2]):
            return name
        alike = self._by_stem.get(folded(text.stem), [])
        if picture := self._picture(text):
            with picture.open("rb") as stream:
                if name := self._images.with_content(hashlib.file_digest(stream, "sha256").hexdigest()):
                    return name
            # It may be a resized copy, or another photo of the same name.
            try:
                look = alike and look_of(open_picture(picture))
                alike = [n for n in alike if look_alike(str(look), look_of(open_picture(self._images.folder / n)))]
            except InputError:
                return None
        alike = [name for name in alike if PurePosixPath(name).parent.name == text.parent.name] or alike
        return alike[0] if len(alike) == 1 else None

    def _picture(self, text: Path) -> Path | None:
        place = max(index for index, part in enumerate(text.parts) if part.lower() == "labels")
        folder = Path(*text.parts[:place], "images", *text.parts[place + 1 : -1])
        if folder not in self._beside:
            self._beside[folder] = {file.stem: file for file in folder.glob("*") if file.suffix.lower() in SUFFIXES}
        return self._beside[folder].get(text.stem)
