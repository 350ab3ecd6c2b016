"""Labels as a dataset that other tools read."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from foveate.core.boxes import Size
from foveate.core.errors import InputError, unknown
from foveate.core.labels import ID_BYTES, FinishedPhoto, Found, Labels, image_id
from foveate.core.logs import log
from foveate.formats.bundles import Entry, check_bundle, write_bundle
from foveate.formats.datasets.coco import coco_box, coco_image, coco_text
from foveate.formats.datasets.table import table_text
from foveate.formats.datasets.yolo import TABLE, yolo_lines, yolo_splits, yolo_stem, yolo_yaml
from foveate.formats.outputs import check_destination, save
from foveate.formats.receipts import check_photos, note_photos
from foveate.imaging.metadata import without_metadata
from foveate.imaging.pictures import Photo, read_image_file

FORMS = ("coco", "yolo", "csv")
FILE_FORMS = {".json": "coco", ".csv": "csv"}
COMMON_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".bmp": "BMP", ".webp": "WEBP"}
RESAVED_LEVELS = 4
"""The most by which saving a JPEG again at the best quality changes any spot of it."""


class Pictured(NamedTuple):
    """One photo and its boxes."""

    name: str
    path: Path
    size: Size
    digest: bytes
    boxes: list[Found]
    finished: bool
    portable: bool
    """Every tool sees the pixels that we do. Tools disagree on whether to turn a photo as its tag asks."""

    @property
    def copy_name(self) -> str:
        return self.name if self.path.suffix.lower() in COMMON_FORMATS else f"{self.name}.jpg"


def checked_form(target: Path, form: str | None, folder: Path) -> str:
    """Refuse an export that cannot be made, before any work."""
    by_name = FILE_FORMS.get(target.suffix.lower())
    if (form := form.lower() if form else by_name or "coco") not in FORMS:
        raise InputError(unknown("format", form, FORMS))
    if form != (by_name or form) or (form == "csv" and not by_name) or target.suffix.lower() in (".yaml", ".txt"):
        ways = {"coco": "a folder, a .zip or a .json", "yolo": "a folder or a .zip", "csv": "a .csv"}
        raise InputError(f"cannot export {form} to {target}. Name {ways[form]}")
    if by_name:
        check_destination(target)
    else:
        check_bundle(target, folder)
    return form


def _is_only_finished(target: Path, confirmed: bool) -> bool:
    """A dataset is for training, so its photos must be boxed in full. A lone file only lists boxes."""
    return confirmed and target.suffix.lower() not in FILE_FORMS


def export_labels(labels: Labels, target: Path, form: str | None, confirmed: bool) -> list[Path]:
    """Returns what was written. A COCO file gets a folder of images beside it, if a photo is not portable."""
    form = checked_form(target, form, labels.folder)
    photos = _pictured(labels, exported_boxes(labels, target, confirmed))
    sources, written = {photo.digest: photo.path for photo in photos}, [target]
    check_photos(target, sources)
    if _is_only_finished(target, confirmed) and not photos:
        raise InputError(
            "no photo is finished for every concept, and a trainer would learn whatever is not boxed as background. "
            "Finish some photos, or export your own boxes to a .csv or a .json"
        )
    bundle = partial(write_bundle, photos=labels.folder, is_resaved=partial(_is_resaved, labels))
    if form == "csv":
        save(target, table_text([(p.name, found, p.finished) for p in photos for found in p.boxes], labels.classes))
    elif target.suffix.lower() != ".json":
        bundle(target, list((_yolo if form == "yolo" else _coco_folder)(photos, labels.classes)))
    else:
        if not all(photo.portable for photo in photos):
            written.append(target.with_name(f"{target.stem}-images"))
            bundle(written[-1], [(photo.copy_name, partial(_copy, photo)) for photo in photos])
        save(target, _coco(photos, labels.classes))
    note_photos(target, sources)
    if unfinished := sum(not photo.finished for photo in photos):
        log.warning(
            f"Nobody has reviewed {unfinished} of the {len(photos)} exported photos to the finish, "
            "so they may have missing or wrong boxes."
        )
    return written


def exported_boxes(labels: Labels, target: Path, confirmed: bool) -> list[Found]:
    boxes = [found for found in labels.found if found.accepted and (found.confirmed or not confirmed)]
    finished = {photo.digest for photo in labels.finished}
    return [found for found in boxes if found.digest in finished] if _is_only_finished(target, confirmed) else boxes


def _pictured(labels: Labels, exported: list[Found]) -> list[Pictured]:
    """Identical files count once, or one picture could be both trained and tested on."""
    finished = {photo.digest for photo in labels.finished}
    boxes: dict[tuple[Path, Size, bytes], list[Found]] = {photo: [] for photo in labels.finished}
    for found in sorted(exported, key=lambda found: found.id):
        boxes.setdefault((found.path, found.size, found.digest), []).append(found)
    photos: dict[bytes, Pictured] = {}
    for (path, size, digest), own in sorted(boxes.items()):
        if digest not in photos:
            name, portable = path.relative_to(labels.folder).as_posix(), _is_portable(path, digest)
            photos[digest] = Pictured(name, path, size, digest, own, digest in finished, portable)
    return list(photos.values())


def _is_portable(path: Path, digest: bytes) -> bool:
    """A file's content must be what its suffix says: phones and chat programs give a HEIC the name of a JPEG."""
    named = COMMON_FORMATS.get(path.suffix.lower())
    return named is not None and (photo := _opened(path, digest)[1]).format == named and not photo.turned


def _coco(photos: list[Pictured], classes: dict[str, int]) -> bytes:
    images = [
        coco_image(image_id(photo.digest), photo.copy_name, photo.size)
        | {"sha256": photo.digest.hex(), "finished": photo.finished}
        for photo in photos
    ]
    boxes = [
        coco_box(found.id, image_id(found.digest), classes[found.label], found.box, found.score)
        | {"attributes": {"confirmed": found.confirmed}}
        for photo in photos
        for found in photo.boxes
    ]
    return coco_text(images, boxes, classes)


def _coco_folder(photos: list[Pictured], classes: dict[str, int]) -> Iterator[Entry]:
    yield from ((f"images/default/{photo.copy_name}", partial(_copy, photo)) for photo in photos)
    yield "annotations/instances_default.json", partial(_coco, photos, classes)


def _yolo(photos: list[Pictured], classes: dict[str, int]) -> Iterator[Entry]:
    named, splits = [], yolo_splits([p.digest for p in photos], {p.digest for p in photos if p.finished})
    if len(photos) == 1:
        log.warning("There is only one photo, so `val` names it too, and a trainer's scores will mean nothing.")
    for photo in photos:
        place = f"{splits[photo.digest]}/{yolo_stem(photo.path, photo.digest)}"
        yield (image := f"images/{place}{Path(photo.copy_name).suffix.lower()}"), partial(_copy, photo)
        yield f"labels/{place}.txt", partial(yolo_lines, photo.boxes, list(classes))
        named += [(image, found, photo.finished) for found in photo.boxes]
    yield TABLE, partial(table_text, named, classes)
    yield "data.yaml", partial(yolo_yaml, list(classes), "val" in splits.values())


def _copy(pictured: Pictured) -> bytes:
    """Datasets are made to be shared, so a copy does not say where it was taken."""
    content, photo = _opened(pictured.path, pictured.digest)
    if pictured.portable:
        return without_metadata(content, photo.format)
    form = COMMON_FORMATS[Path(pictured.copy_name).suffix.lower()]
    Image.fromarray(photo.view(photo.size)).save(upright := io.BytesIO(), form, quality=95)
    return upright.getvalue()


def _is_resaved(labels: Labels, file: Path) -> bool:
    """Whether an exported picture still has its photo's pixels. Ultralytics saves some JPEGs again as it trains."""
    start = file.stem.rpartition("_")[2]
    photos: list[Found | FinishedPhoto] = [*labels.found, *labels.finished]
    found = next((each for each in photos if each.digest[:ID_BYTES].hex() == start), None)
    if not found or file.suffix not in COMMON_FORMATS:
        return False
    # Such a program drops the colour profile, so the stored values are compared.
    portable = _is_portable(found.path, found.digest)
    contents = (
        _copy(Pictured(found.path.name, found.path, found.size, found.digest, [], False, portable)),
        file.read_bytes(),
    )
    ours, theirs = (cv2.imdecode(np.frombuffer(each or b" ", np.uint8), cv2.IMREAD_COLOR) for each in contents)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return False
    return bool(cv2.blur(cv2.absdiff(ours, theirs), (3, 3)).max() <= RESAVED_LEVELS)


def _opened(path: Path, digest: bytes) -> tuple[bytes, Photo]:
    photo = Photo(content := read_image_file(path), str(path))
    if photo.digest != digest:
        raise InputError(f"{path} has changed since it was labelled. Update the index, and export again")
    return content, photo
