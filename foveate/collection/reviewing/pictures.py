"""Tying a labels file's images to the photos as they now are."""

import base64
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from foveate.agents.explore.fovea import surroundings
from foveate.core.boxes import Box
from foveate.core.errors import InputError
from foveate.core.places import data_folder, folder_key
from foveate.formats.labels.file import LabelsFile
from foveate.formats.labels.records import ImageRecord, Ledger
from foveate.formats.pages import jpeg, readable
from foveate.imaging.pictures import Crop, Photo, open_picture

Places = Mapping[str, Path]
"""Where each SHA-256 is in the collection."""
KEPT_CONTEXT, KEPT_SIDE = 6, 640
SAME_LOOK = 6
"""Of the 64 bits of a look, an edit of tags or tones changes this many at most."""
SAMPLED = 20


def described(photo: Photo, file: str) -> ImageRecord:
    assert photo.digest
    grey = cv2.cvtColor(photo.view((9, 8)), cv2.COLOR_RGB2GRAY)
    look = np.packbits(grey[:, 1:] > grey[:, :-1]).tobytes().hex()
    return ImageRecord(file=file, sha256=photo.digest.hex(), size=photo.size, look=look)


def kept(photo: Photo, box: Box) -> tuple[ImageRecord, Box]:
    """An example from outside the folder: the thing and its surroundings, without the file's metadata."""
    frame = surroundings(box, photo.size, KEPT_CONTEXT)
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


def follow(ledger: Ledger, folder: Path, contents: Mapping[Path, bytes]) -> None:
    """Note new names, and carry boxes over to a photo that was edited and still shows the same."""
    if not os.path.isdir(ledger.folder):
        ledger.folder = readable(folder)
    places = {digest.hex(): path for path, digest in reversed(list(contents.items()))}
    for sha256, image in list(ledger.images.items()):
        if image.picture:
            continue
        last = Path(ledger.folder, image.file)
        if sha256 in places:
            if (name := name_in(ledger, places[sha256])) != image.file and not _unchanged(last, image):
                ledger.images[sha256] = image.but(file=name)
        elif last in contents and contents[last].hex() not in ledger.images and image.look:
            with suppress(InputError):
                now = described(open_picture(last), image.file)
                if now.size == image.size and (int(now.look, 16) ^ int(image.look, 16)).bit_count() <= SAME_LOOK:
                    ledger.images[now.sha256] = now.but(boxes=ledger.images.pop(sha256).boxes)


def usual_file(folder: Path, places: Places) -> Path:
    """The folder's own labels file. One that has been renamed or copied goes on with the file that it had."""
    own = data_folder() / "labels" / f"{folder_key(folder)}.json"
    for other in [] if own.exists() else sorted(own.parent.glob("*.json")):
        with suppress(InputError):
            ledger = LabelsFile(other).read()
            sample = [image for image in ledger.images.values() if not image.picture][:SAMPLED]
            moved = not os.path.isdir(ledger.folder)
            here = [i for i in sample if (moved and i.sha256 in places) or _unchanged(folder / i.file, i)]
            if ledger.folder == readable(folder) or 2 * len(here) > len(sample):
                return other
    return own


def _unchanged(path: Path, image: ImageRecord) -> Path | None:
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            return path if hashlib.file_digest(file, "sha256").hexdigest() == image.sha256 else None
    return None
