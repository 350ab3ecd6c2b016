"""COCO's JSON, read and written."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foveate.core.boxes import Box, Size, numbers
from foveate.core.errors import InputError
from foveate.formats.labels.annotations import Annotation, Annotations, Images, is_crowd
from foveate.formats.tables import read_json


def read_coco(file: Path, images: Images) -> Annotations:
    coco, odd = read_json(file), []
    try:
        for part in ("images", "categories"):
            for number, count in Counter(each["id"] for each in coco[part]).items():
                if count > 1:
                    raise InputError(f"{file}: {count} of its {part} have the id {number!r}")
        written = {image["id"]: image["file_name"] for image in coco["images"]}
        names = {
            image["id"]: images.with_content(image["sha256"])
            if "sha256" in image and images.knows_contents
            else images.find(image["file_name"], file.parent)
            for image in coco["images"]
        }
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        if not all(category["name"] not in (None, "") for category in coco["categories"]):
            raise InputError(f"{file}: a category has no name")
        for image in coco["images"]:
            if (name := names[image["id"]]) and image.get("width") and image.get("height"):
                stated = numbers((image["width"], image["height"]), f"{file}: the size of {name}", "width,height")
                images.check_size(str(file), name, stated)
        listed = (each if isinstance(each, dict) else {} for each in list(coco["annotations"]))
        things = [found for found in listed if not is_crowd(found)]
    except KeyError as error:
        raise InputError(f"{file} is not valid COCO: the key {error} is missing") from None
    except (TypeError, AttributeError):
        raise InputError(f"{file} is not COCO: it needs lists of images, annotations and categories") from None
    read = Annotations(classes={label: number for number, label in labels.items()}, listed=list(labels.values()))
    for place, found in enumerate(things, 1):
        try:
            if name := _listed(found, "image_id", names):
                label, box = _listed(found, "category_id", labels), images.true_box(name, found.get("bbox"))
                read.items.append(Annotation(label, name, box, **_our_own(found)))
        except InputError as error:
            odd.append(f"{file}, annotation {found.get('id', f'number {place}')}: {error}")
    read.unmatched = [f"{file}: there is no image {written[number]}" for number, name in names.items() if not name]
    return read.without(odd, len(things))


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


def _our_own(found: dict[str, Any]) -> dict[str, Any]:
    """The id of a box that foveate exported, and its score if nobody had confirmed it."""
    if not isinstance(attributes := found.get("attributes"), dict) or "confirmed" not in attributes:
        return {}
    score = None if attributes["confirmed"] else numbers([found.get("score", 0.5)], "a score", "S")[0]
    return {"id": found["id"] if isinstance(found.get("id"), int) else None, "score": score}


def _listed(annotation: dict[str, Any], key: str, known: dict[Any, Any]) -> Any:
    if not isinstance(number := annotation.get(key), int | float | str) or number not in known:
        raise InputError(f"its {key}, {number!r}, is not listed")
    return known[number]
