"""Keeping a labels file's boxes with their photos, as these are renamed, copied and edited.

Exact content always wins. A name is only a hint of where to look, and a guess must agree in the pixels under every box.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foveate.core.boxes import Box
from foveate.core.errors import InputError
from foveate.core.labels import box_id
from foveate.core.logs import log
from foveate.core.places import data_folder, folder_key
from foveate.formats.outputs import write_whole
from foveate.formats.pages import readable
from foveate.imaging.fingerprints import are_alike, fingerprint_of, fingerprints_under
from foveate.imaging.pictures import Photo, open_picture, upright_box
from foveate.labels.file import LabelsFile
from foveate.labels.pictures import described, name_in, unchanged
from foveate.labels.places import Places
from foveate.labels.records import ImageRecord, Ledger

SAMPLED = 20
"""This many of a labels file's photos say whether it belongs to a folder."""


def follow(ledger: Ledger, folder: Path, places: Places, refuted: set[tuple[str, str]]) -> None:
    """Note new names, and copy boxes to a photo that was edited and still shows the same.

    `refuted` gathers the pairs of contents that proved to differ, so that they are not decoded at every call.
    """
    photos = _photos(ledger)
    if ledger.folder != readable(folder) and _has_moved(ledger, places):
        ledger.folder = readable(folder)
    # The latest first, so that a photo that is edited twice gets the boxes that it had last.
    for image in reversed(photos):
        place = places.get(image.sha256)
        if place and (name := name_in(ledger, place)) == image.file:
            continue
        if place and not unchanged(Path(ledger.folder, image.file), image):
            ledger.images[image.sha256] = image.but(file=name)
        # Even if it has been found elsewhere, that may be only a backup of the photo that was edited.
        for path in dict.fromkeys([Path(ledger.folder, image.file), folder / image.file]):
            edited = places.sha256_at(path)
            if not edited or edited in ledger.images or edited in image.edits or (image.sha256, edited) in refuted:
                continue
            if not (photo := _showing(path, image)):
                refuted.add((image.sha256, edited))
                continue
            now = described(photo, name_in(ledger, path))
            # Under new ids, since the original may be exported beside it.
            digest = bytes.fromhex(now.sha256)
            boxes = tuple(mark.but(id=box_id(digest, str(mark.id), mark.place)) for mark in image.boxes)
            ledger.images[image.sha256] = ledger.images[image.sha256].but(edits=(*image.edits, now.sha256))
            ledger.images[now.sha256] = _fingerprinted(now.but(boxes=boxes, finished=image.finished), photo)
            break


def add_fingerprints(ledger: Ledger, places: Places) -> None:
    """To the boxes that are new or moved, or are from a file of format 1."""
    for image in _photos(ledger):
        if not all(mark.fingerprint for mark in image.boxes) and (path := places.get(image.sha256)):
            with suppress(InputError):
                if (photo := open_picture(path)).digest == bytes.fromhex(image.sha256):
                    ledger.images[image.sha256] = _fingerprinted(_turned_like(image, photo), photo)


def usual_file(folder: Path, places: Places) -> Path:
    """The folder's own labels file. One that has been renamed or copied goes on with the file that it had."""
    own = data_folder() / "labels" / f"{folder_key(folder)}.json"
    link = own.with_suffix(".link")
    last = own.with_name(Path(link.read_text(encoding="utf-8")).name) if link.exists() else own
    try:
        photos = _photos(LabelsFile(last).read())
    except InputError:
        return last  # Whoever opens it next reports the damage.
    if any(unchanged(folder / image.file, image) or unchanged(places.get(image.sha256), image) for image in photos):
        return last
    # None of its photos is here, so this may be another folder that has taken the name.
    for other, ledger in _labels_files(own.parent):
        if other != last and _belongs_to(ledger, folder, places):
            write_whole(link, other.name)
            return other
    return last


def _belongs_to(ledger: Ledger, folder: Path, places: Places) -> bool:
    """Whether the folder holds most of its photos, as a copy does, or most of those that have left their own folder."""
    photos = [image for image in _photos(ledger) if not image.edits]
    sample = photos[:: max(len(photos) // SAMPLED, 1)]
    here = [bool(places.get(image.sha256)) or _is_at(folder / image.file, image) for image in sample]
    if not any(here):
        return False
    moved = [
        held for held, each in zip(here, sample, strict=True) if not unchanged(Path(ledger.folder, each.file), each)
    ]
    return 2 * sum(here) > len(here) or 2 * sum(moved) > len(moved)


def _has_moved(ledger: Ledger, places: Places) -> bool:
    """Whether its folder has gone, or has lost its photos to this one."""
    if not os.path.isdir(ledger.folder):
        return True
    here = [image for image in _photos(ledger) if places.get(image.sha256)][:SAMPLED]
    return bool(here) and not any(unchanged(Path(ledger.folder, image.file), image) for image in here)


def _labels_files(folder: Path) -> Iterator[tuple[Path, Ledger]]:
    for file in sorted(folder.glob("*.json")):
        try:
            yield file, LabelsFile(file).read()
        except InputError as error:
            log.warning(f"These may be this folder's labels: {error}.")


def _photos(ledger: Ledger) -> list[ImageRecord]:
    return [image for image in ledger.images.values() if not image.picture]


def _is_at(path: Path, image: ImageRecord) -> bool:
    return bool(unchanged(path, image) or _showing(path, image))


def _showing(path: Path, image: ImageRecord) -> Photo | None:
    """The photo at this path, if it shows what the recorded one did."""
    try:
        photo = open_picture(path)
        if photo.size != image.size or not image.fingerprint:
            return None
        whole = fingerprint_of(photo)
        if not image.boxes or not all(mark.fingerprint for mark in image.boxes):
            # With no boxes to compare, only a change of tags is let through, as it leaves the pixels as they were.
            return photo if whole == image.fingerprint else None
        pairs = zip(fingerprints_under(photo, [mark.place for mark in image.boxes]), image.boxes, strict=True)
        same = are_alike(whole, image.fingerprint) and all(are_alike(now, mark.fingerprint) for now, mark in pairs)
        return photo if same else None
    except InputError:
        return None


def _fingerprinted(image: ImageRecord, photo: Photo) -> ImageRecord:
    pairs = zip(image.boxes, fingerprints_under(photo, [mark.place for mark in image.boxes]), strict=True)
    return image.but(boxes=tuple(mark.but(fingerprint=fingerprint) for mark, fingerprint in pairs))


def _turned_like(image: ImageRecord, photo: Photo) -> ImageRecord:
    """An earlier release showed some HEICs on their side, and the boxes that were drawn then must turn with them."""
    if not (photo.format == "HEIF" and photo.turned) or any(mark.fingerprint for mark in image.boxes):
        return image
    now = fingerprint_of(photo)
    if photo.size == image.size and are_alike(now, image.fingerprint or now):
        return image

    def turned(box: tuple[float, ...] | None) -> Box | None:
        return upright_box(Box(*box), image.size, photo.orientation) if box else None

    boxes = tuple(mark.but(box=turned(mark.box), was=turned(mark.was)) for mark in image.boxes)
    return image.but(size=photo.size, fingerprint=now, boxes=boxes)
