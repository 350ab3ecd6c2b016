"""Hits and labels in the forms that dataset tools read."""

import os
from collections.abc import Sequence
from pathlib import Path

from foveate.core.errors import InputError
from foveate.core.labels import Labels
from foveate.core.places import full_path
from foveate.core.results import Hit, SearchResult
from foveate.formats.datasets.coco import coco_box, coco_image, coco_text
from foveate.formats.datasets.export import export_labels
from foveate.formats.outputs import check_destination, save
from foveate.formats.tables import csv_text, path_cell

TIMES = ("time", "start", "end")


def export(
    result: SearchResult | Labels,
    file: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    confirmed: bool = False,
) -> list[Path]:
    """Write a search's boxes or accepted labels, as CSV for `.csv` and COCO for `.json`. Returns what was written.

    A search's names are relative to `folder` if it is given. Labels may also go to a folder or a `.zip`, with their
    images, in the `format` coco or yolo. `confirmed` leaves out what only the model has proposed, and from such a
    dataset every photo that is not finished.
    """
    if isinstance(result, Labels):
        return export_labels(result, Path(file), format, confirmed)
    if format or confirmed:
        raise InputError("`format` and `confirmed` are for labels. A search's hits are exported by the file's name")
    check_export(Path(file))
    root = None if folder is None else full_path(folder)
    save(Path(file), FORMS[Path(file).suffix.lower()](result.hits, root))
    return [Path(file)]


def check_export(file: Path) -> None:
    check_destination(file)
    if file.suffix.lower() not in FORMS:
        raise InputError(f"cannot export to {file}: its name must end in .csv or .json")


def as_csv(hits: Sequence[Hit], folder: Path | None) -> bytes:
    """A row for each box, or one with an empty box for a hit that has none. Moments also have their times."""
    timed = any(hit.span for hit in hits)
    rows: list[Sequence[object]] = [("file", "rank", "score", "verified", "x", "y", "w", "h", *TIMES * timed, "weak")]
    for rank, hit in enumerate(hits, 1):
        name = path_cell(_name(hit, folder))
        times = ((hit.time, *hit.span) if hit.span else ("",) * 3) * timed
        start = name, rank, round(hit.score, 6), int(hit.verified)
        rows += [(*start, *box, *times, int(hit.weak)) for box in hit.boxes or [("",) * 4]]
    return csv_text(rows).encode(errors="surrogateescape")


def as_coco(hits: Sequence[Hit], folder: Path | None) -> bytes:
    images = [
        coco_image(rank, _name(hit, folder), hit.size)
        | {"weak": hit.weak}
        | ({"time": hit.time, "span": hit.span} if hit.span else {})
        for rank, hit in enumerate(hits, 1)
    ]
    boxes = [(rank, hit, box) for rank, hit in enumerate(hits, 1) for box in hit.boxes]
    annotations = [
        coco_box(number, rank, 1, box, hit.score) | {"attributes": {"weak": hit.weak}}
        for number, (rank, hit, box) in enumerate(boxes, 1)
    ]
    return coco_text(images, annotations, {"target": 1})


def _name(hit: Hit, folder: Path | None) -> str:
    return (hit.path.relative_to(folder) if folder and hit.path.is_relative_to(folder) else hit.path).as_posix()


FORMS = {".csv": as_csv, ".json": as_coco}
