"""COCO's JSON, read and written."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from foveate.core.boxes import Box, Size, numbers
from foveate.core.errors import InputError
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
from foveate.formats.datasets.shapes import box_round, paired, round_turned


def read_coco(file: Path, coco: Any, dataset: Dataset) -> None:
    if not isinstance(coco, dict):
        raise InputError(f"{file} is not COCO: it needs lists of images, annotations and categories")
    with well_formed(f"{file} is not valid COCO"):
        for part in ("images", "categories"):
            for number, count in Counter(each["id"] for each in coco[part]).items():
                if count > 1:
                    raise InputError(f"{file}: {count} of its {part} have the id {number!r}")
        if any(category["name"] in (None, "") for category in coco["categories"]):
            raise InputError(f"{file}: a category has no name")
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        things = [each if isinstance(each, dict) else {} for each in list(coco["annotations"])]
        # Roboflow adds a first category that is only the parent of the others, and may have the name of one.
        roots = {each["id"] for each in coco["categories"] if each.get("supercategory") == "none"}
        unused = roots - {each.get("category_id") for each in things} if len(roots) < len(labels) else set()
        dataset.declare(file, ((label, number) for number, label in labels.items() if number not in unused))
        entries = {image["id"]: _entry(file, image) for image in coco["images"]}
        for position, found in enumerate(things, 1):
            place = f"{file}, annotation {found.get('id', f'number {position}')}"
            if isinstance(number := found.get("image_id"), int | float | str) and number in entries:
                entries[number].shapes.append(Shape(place, partial(_annotation, found, labels)))
            else:
                dataset.notes.append(f"{place}: its image_id, {number!r}, is not listed. It is left out")
    dataset.entries += entries.values()


def _entry(file: Path, image: dict[str, Any]) -> Entry:
    """`annotations/instances_val.json` has its pictures in `images/val`, `val` or `images`."""
    root = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    subset = file.stem.rpartition("_")[2]
    homes = [root / "images" / subset, root / subset, file.with_name(f"{file.stem}-images")]
    if "sha256" not in image:
        homes = [file.parent, *homes, root / "images", root]
    written = image.get("file_name") or image["coco_url"]  # LVIS gives only an address.
    return Entry(
        file,
        [written.strip()],
        homes,
        (image.get("width"), image.get("height")),
        sha256=image.get("sha256"),
        subset=subset if file.stem.startswith("instances_") else "",
        # foveate's own exports, of labels and of a search's hits, are not finished unless they say so.
        finished=image.get("finished", "sha256" not in image and "weak" not in image) is True,
    )


def _annotation(found: dict[str, Any], labels: dict[Any, str], size: Size) -> Annotation:
    attributes = found["attributes"] if isinstance(found.get("attributes"), dict) else {}
    # CVAT calls every painted mask a crowd, and is known by the attribute that it always adds.
    if is_crowd(found) and "occluded" not in attributes:
        raise NoBoxError("crowds")
    if not isinstance(number := found.get("category_id"), int | float | str) or number not in labels:
        raise InputError(f"its category_id, {number!r}, is not listed")
    if not found.get("bbox") and isinstance(outlines := found.get("segmentation"), list) and outlines:
        box = box_round(point for outline in outlines for point in paired(outline))
    else:
        box = Box(*numbers(found.get("bbox", ()), "a box", "X,Y,W,H"))
    item = Annotation(labels[number], round_turned(box, float(attributes.get("rotation") or 0)))
    if "confirmed" not in attributes:
        detected = isinstance(found.get("score"), float) and "weak" not in attributes
        return item._replace(score=doubted(found["score"])) if detected else item
    # It is from foveate's own export.
    score = None if attributes["confirmed"] else numbers([found.get("score", 0.5)], "a score", "S")[0]
    return item._replace(id=found["id"] if isinstance(found.get("id"), int) else None, score=score)


def coco_image(number: int, name: str, size: Size) -> dict[str, Any]:
    return {"id": number, "file_name": name, "width": size[0], "height": size[1], "license": 0}


def coco_box(number: int, image: int, category: int, box: Box, score: float) -> dict[str, Any]:
    placed = {"id": number, "image_id": image, "category_id": category, "bbox": box, "area": box.area}
    return placed | {"iscrowd": 0, "segmentation": [], "score": round(score, 6)}


def coco_text(images: Sequence[object], boxes: Sequence[object], classes: Mapping[str, int]) -> bytes:
    coco = {
        "info": {"description": "Boxes from foveate, in pixels of the upright image"},
        "licenses": [{"id": 0, "name": "Unknown", "url": ""}],
        "images": images,
        "annotations": boxes,
        "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in classes.items()],
    }
    return json.dumps(coco).encode()
