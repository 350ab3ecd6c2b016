"""Labelled boxes as CSV, read and written."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from foveate.core.boxes import Box, Size
from foveate.core.errors import InputError
from foveate.core.labels import Found
from foveate.formats.datasets.annotations import (
    Annotation,
    Dataset,
    Entry,
    NoBoxError,
    Shape,
    doubted,
    is_crowd,
    well_formed,
)
from foveate.formats.datasets.images import Images
from foveate.formats.datasets.label_studio import read_label_studio
from foveate.formats.examples import NO, YES, check_verdicts, is_liked, placed
from foveate.formats.names import FileFinder
from foveate.formats.tables import Row, csv_text, is_formula, path_cell, read_table, read_text

COLUMNS = ("file", "label", "x", "y", "w", "h", "confirmed", "score", "label_id", "id", "finished")
REQUIRED = ("file or text", "label")


def is_dataset(file: Path) -> bool:
    """Raises the reason why not."""
    return '"original_width"' in read_text(file) or bool(read_table(file, REQUIRED))


def read_labelled(file: Path, images: Images, dataset: Dataset) -> None:
    """An examples file with the column `label`. A row may give `text`, with a file or without."""
    rows, finder, classes = read_table(file, REQUIRED[:1]), FileFinder(), dict[str, object]()
    if regions := {name for row in rows for name, cell in row.cells.items() if '"original_width"' in cell}:
        with well_formed(f"{file} is not valid Label Studio"):
            tasks = [row.cells | {name: json.loads(row.cells.get(name) or "[]") for name in regions} for row in rows]
        return read_label_studio(file, tasks, dataset)
    rows = read_table(file, REQUIRED)
    check_verdicts(file, rows, {*COLUMNS, "text", "iscrowd", "confidence"})
    bases = file.parent, images.folder
    for row in rows:
        text, given = unguarded(row.cells.get("text", "")) or None, row.box()
        if not (given or text or row.cells.get("label")):
            dataset.notes.append(f"{row.place} has no label and no box. It is left out")
            continue
        classes.setdefault(label := unguarded(row.text("label")), _whole(row, "label_id"))
        if text:
            dataset.words.append(Annotation(label, text=text))
            if not row.cells.get("file"):
                continue
        entry, outside = Entry(file, [row.file()]), False
        if any(finder.find(base / row.file()) for base in bases):
            path = placed(row, bases, finder)
            outside = not path.is_relative_to(images.folder)
            entry.image = (path if outside else path.relative_to(images.folder)).as_posix()
        entry.size = row.picture_size()
        # Of the tables that do not say, only a dataset gives each picture's size, as TensorFlow's does.
        entry.finished = is_finished(row) if "finished" in row.cells else bool(entry.size)
        score, number = our_own(row)
        item = Annotation(label, Box(*given) if given else None, wanted=is_liked(row), score=score, id=number)
        # A picture from elsewhere may be a cut-out of the thing. A photo of the folder would be exported so.
        if given or not item.wanted or (outside and not images.with_content_of(path)):
            entry.shapes.append(Shape(row.place, partial(_annotation, item, is_crowd(row.cells))))
            dataset.entries.append(entry)
        else:
            dataset.notes.append(f"{row.place} has no box. It is left out")
    if all(isinstance(number, int) for number in classes.values()):
        classes = dict(sorted(classes.items(), key=lambda pair: int(str(pair[1]))))
    dataset.classes = classes | dataset.classes
    return None


def _annotation(item: Annotation, crowd: bool, size: Size) -> Annotation:
    if crowd:
        raise NoBoxError("crowds")
    return item


def our_own(row: Row) -> tuple[float | None, int | None]:
    """The score of a box that nobody has confirmed, and the id of any exported box."""
    if "confirmed" not in row.cells:
        return doubted(row.number("confidence")) if row.cells.get("confidence") else None, None
    score = row.number("score") if row.cells.get("score") else 0.5
    return score if row.cells["confirmed"].lower() in NO else None, _whole(row, "id")


def is_finished(row: Row) -> bool:
    if (said := (row.cells.get("finished") or "no").lower()) not in YES | NO:
        raise InputError(f"{row.place}: `finished` must be yes or no, not {row.cells['finished']!r}")
    return said in YES


def table_text(named: Sequence[tuple[str, Found, bool]], classes: dict[str, int]) -> bytes:
    """Each box comes with its photo's name, and whether that is finished."""
    word = {True: "yes", False: "no"}
    rows = [
        (path_cell(name), f.label, *f.box, word[f.confirmed], round(f.score, 6), classes[f.label], f.id, word[finished])
        for name, f, finished in named
    ]
    # Excel reads names outside ASCII rightly only after a byte order mark.
    return csv_text([COLUMNS, *rows]).encode("utf-8-sig", "surrogateescape")


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell


def _whole(row: Row, column: str) -> int | None:
    """A spreadsheet may have rounded it, and then it is no longer the id."""
    return int(cell) if (cell := row.cells.get(column, "")).isdecimal() and len(cell) < 16 else None
