"""Hits in the forms that dataset tools read."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.core.results import Hit, SearchResult
from foveate.formats.saving import check_destination, save
from foveate.formats.tables import csv_text, is_formula


def export(result: SearchResult, file: str | os.PathLike[str], folder: str | os.PathLike[str] | None = None) -> None:
    """Write every box of every hit: CSV for `.csv`, COCO for `.json`. Names are relative to `folder` if it is given."""
    check_export(Path(file))
    root = None if folder is None else full_path(folder)
    save(Path(file), FORMS[Path(file).suffix.lower()](result.hits, root))


def check_export(file: Path) -> None:
    check_destination(file)
    if file.suffix.lower() not in FORMS:
        raise InputError(f"cannot export to {file}: its name must end in .csv or .json")


def as_csv(hits: Sequence[Hit], folder: Path | None) -> bytes:
    """A row for each box, or one with an empty box for a hit that has none."""
    rows: list[Sequence[object]] = [("file", "rank", "score", "verified", "x", "y", "w", "h")]
    for rank, hit in enumerate(hits, 1):
        # With ./ in front, a name that looks like a formula is text and still a true path.
        name = f"./{name}" if is_formula(name := _name(hit, folder)) else name
        rows += [(name, rank, round(hit.score, 6), int(hit.verified), *box) for box in hit.boxes or [("",) * 4]]
    return csv_text(rows).encode(errors="surrogateescape")


def as_coco(hits: Sequence[Hit], folder: Path | None) -> bytes:
    images = [
        {"id": rank, "file_name": _name(hit, folder), "width": hit.size[0], "height": hit.size[1], "license": 0}
        for rank, hit in enumerate(hits, 1)
    ]
    boxes = [(rank, hit, box) for rank, hit in enumerate(hits, 1) for box in hit.boxes]
    annotations = [
        {"id": number, "image_id": rank, "category_id": 1, "bbox": box, "area": box.area, "iscrowd": 0}
        | {"segmentation": [], "score": round(hit.score, 6)}
        for number, (rank, hit, box) in enumerate(boxes, 1)
    ]
    info = {"description": "Boxes proposed by foveate, in pixels of the upright image"}
    coco = {
        "info": info,
        "licenses": [{"id": 0, "name": "Unknown", "url": ""}],
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "target", "supercategory": ""}],
    }
    return json.dumps(coco).encode()


def _name(hit: Hit, folder: Path | None) -> str:
    return (hit.path.relative_to(folder) if folder and hit.path.is_relative_to(folder) else hit.path).as_posix()


FORMS = {".csv": as_csv, ".json": as_coco}
