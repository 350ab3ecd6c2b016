"""Tying a labels file's images to the photos as they now are."""

import base64
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from foveate.collection.reviewing.places import Places
from foveate.core.boxes import Box
from foveate.core.errors import InputError
from foveate.core.labels import box_id
from foveate.core.logs import log
from foveate.core.places import data_folder, folder_key
from foveate.formats.labels.file import LabelsFile
from foveate.formats.labels.records import ImageRecord, Ledger
from foveate.formats.pages import jpeg, readable
from foveate.formats.saving import write_whole
from foveate.imaging.looks import look_alike, look_of
from foveate.imaging.pictures import Crop, Photo, open_picture

KEPT_CONTEXT, KEPT_SIDE = 6, 640
SAMPLED, LANDMARKS = 20, 3


def described(photo: Photo, file: str) -> ImageRecord:
    assert photo.digest
    return ImageRecord(file=file, sha256=photo.digest.hex(), size=photo.size, look=look_of(photo))


def kept(photo: Photo, box: Box) -> tuple[ImageRecord, Box]:
    """An example from outside the folder: the thing and its surroundings, without the file's metadata."""
    frame = box.surroundings(photo.size, KEPT_CONTEXT)
    small = Photo(content := jpeg(Crop(photo, frame), KEPT_SIDE))
    placed = Box(*(value * small.size[0] / frame.w for value in box.moved(-frame.x, -frame.y))).clipped(small.size)
    return described(small, "").but(picture=base64.b64encode(content).decode()), placed


def name_in(ledger: Ledger, path: Path) -> str:
    return readable((path.relative_to(ledger.folder) if path.is_relative_to(ledger.folder) else path).as_posix())


def source_of(image: ImageRecord, ledger: Ledger, places: Places) -> Path | bytes | None:
    """A photo that is still where it was serves too, so that one folder's concepts can label another."""
    if image.picture:
        try:
            return base64.b64decode(image.picture)
        except ValueError:
            raise InputError(f"the kept picture {image.sha256} of the labels file is damaged") from None
    return places.get(image.sha256) or _unchanged(Path(ledger.folder, image.file), image)


def follow(ledger: Ledger, folder: Path, places: Places) -> None:
    """Note new names, and carry boxes over to a photo that was edited and still shows the same."""
    if not os.path.isdir(ledger.folder):
        ledger.folder = readable(folder)
    for sha256, image in list(ledger.images.items()):
        if image.picture:
            continue
        last = Path(ledger.folder, image.file)
        if place := places.get(sha256):
            if (name := name_in(ledger, place)) != image.file and not _unchanged(last, image):
                ledger.images[sha256] = image.but(file=name)
        elif (edited := places.sha256_at(last)) and edited not in ledger.images and image.look:
            with suppress(InputError):
                now = described(open_picture(last), image.file)
                if now.size == image.size and look_alike(now.look, image.look):
                    # Under new ids, in case the original comes back too.
                    boxes, digest = ledger.images.pop(sha256).boxes, bytes.fromhex(now.sha256)
                    boxes = tuple(mark.but(id=box_id(digest, str(mark.id), mark.place)) for mark in boxes)
                    ledger.images[now.sha256] = now.but(boxes=boxes)


def usual_file(folder: Path, places: Places) -> Path:
    """The folder's own labels file. One that has been renamed or copied goes on with the file that it had."""
    own = data_folder() / "labels" / f"{folder_key(folder)}.json"
    if (link := own.with_suffix(".link")).exists():
        return own.with_name(Path(link.read_text(encoding="utf-8")).name)
    for other in [] if own.exists() else sorted(own.parent.glob("*.json")):
        try:
            ledger = LabelsFile(other).read()
        except InputError as error:
            log.warning(f"These may be this folder's labels: {error}.")
            continue
        sample = [image for image in ledger.images.values() if not image.picture][:SAMPLED]
        moved = not os.path.isdir(ledger.folder)
        here = [
            image for image in sample if (moved and places.get(image.sha256)) or _unchanged(folder / image.file, image)
        ]
        if 2 * len(here) > len(sample):
            write_whole(link, other.name)
            return other
    return own


def note_landmarks(ledger: Ledger, places: Places) -> None:
    """A few photos, by which to know a renamed folder whose concepts have no box in it yet."""
    if all(image.picture for image in ledger.images.values()):
        for path in places.first(LANDMARKS):
            with suppress(InputError):
                image = described(open_picture(path), name_in(ledger, path))
                ledger.images[image.sha256] = image


def _unchanged(path: Path, image: ImageRecord) -> Path | None:
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            return path if hashlib.file_digest(file, "sha256").hexdigest() == image.sha256 else None
    return None
