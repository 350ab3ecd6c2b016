"""Labelled boxes as CSV, read and written."""

from collections.abc import Sequence
from pathlib import Path

from foveate.core.errors import InputError
from foveate.core.labels import Found
from foveate.formats.examples import NO, check_verdicts, is_liked, placed
from foveate.formats.labels.annotations import Annotation, Annotations, Images, is_crowd
from foveate.formats.spelling import FileFinder
from foveate.formats.tables import Row, csv_text, is_formula, path_cell, read_table

COLUMNS = ("file", "label", "x", "y", "w", "h", "confirmed", "score", "label_id", "id")


def read_labelled(file: Path, images: Images) -> Annotations:
    """An examples file with the column `label`. A row may give `text`, with a file or without."""
    rows, read, finder = read_table(file, ["file or text", "label"]), Annotations(), FileFinder()
    check_verdicts(file, rows, {*COLUMNS, "text", "iscrowd"})
    for row in (row for row in rows if not is_crowd(row.cells)):
        label, text = unguarded(row.text("label")), unguarded(row.cells.get("text", "")) or None
        read.classes.setdefault(label, _whole(row, "label_id"))
        if text and not row.cells.get("file"):
            read.items.append(Annotation(label, None, text=text))
            continue
        path = placed(row, (file.parent, images.folder), finder)
        name = (path.relative_to(images.folder) if path.is_relative_to(images.folder) else path).as_posix()
        images.check_row(row, name)
        given = row.box()
        try:
            box = images.true_box(name, given) if given else None
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error
        read.items.append(Annotation(label, name, box, is_liked(row), text, *our_own(row)))
    if all(isinstance(number, int) for number in read.classes.values()):
        read.classes = dict(sorted(read.classes.items(), key=lambda pair: int(str(pair[1]))))
    return read


def our_own(row: Row) -> tuple[float | None, int | None]:
    """The score of an exported box that nobody had confirmed, and the id of any exported box."""
    if "confirmed" not in row.cells:
        return None, None
    score = row.number("score") if row.cells.get("score") else 0.5
    return score if row.cells["confirmed"].lower() in NO else None, _whole(row, "id")


def table_text(named: Sequence[tuple[str, Found]], classes: dict[str, int]) -> bytes:
    rows = [
        (path_cell(name), f.label, *f.box, "yes" if f.confirmed else "no", round(f.score, 6), classes[f.label], f.id)
        for name, f in named
    ]
    # Excel reads names outside ASCII rightly only after a byte order mark.
    return csv_text([COLUMNS, *rows]).encode("utf-8-sig", "surrogateescape")


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell


def _whole(row: Row, column: str) -> int | None:
    """A spreadsheet may have rounded it, and then it is no longer the id."""
    return int(cell) if (cell := row.cells.get(column, "")).isdecimal() and len(cell) < 16 else None
