"""Tying a dataset's entries to a folder's images."""

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2

from foveate.core.boxes import numbers
from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.formats.datasets.annotations import Annotation, Annotations, Dataset, Entry, NoBoxError, Shape, well_formed
from foveate.formats.datasets.images import Images
from foveate.formats.names import FileFinder, any_suffix, folded
from foveate.imaging.pictures import open_picture

RENAMINGS = ((re.compile(r"^[0-9a-f]{8}(-|__)"), ""), (re.compile(r"_([a-z]+)\.rf\.[0-9a-f]+\.[^.]+$"), r".\1"))
"""Label Studio puts a hash before the name of each upload, and Roboflow puts one after it."""
COMPARED_SIDE = 96
SAME_LEVELS = 24
"""Two pictures are one if no pixel differs by more than this, once both are reduced to that side."""
FEW_EMPTY = 10
"""So many pictures with no box are taken to be empty, however few the others are."""
CERTAIN = 1000
"""The length of a match that does not rest on the end of a path."""


class Match(NamedTuple):
    name: str
    length: int
    """How many parts at the end of the two paths agree."""
    described: object
    """It differs between two entries that are about different pictures."""


def tied(dataset: Dataset, images: Images) -> Annotations:
    read, odd, total = Annotations(list(dataset.words), dict(dataset.classes), list(dataset.notes)), [], 0
    passed_over: Counter[str] = Counter()
    finished: dict[str, bool] = {}
    for entry, name in zip(dataset.entries, _Matcher(images).names(dataset.entries), strict=True):
        if not name:
            read.unmatched.append(f"{entry.file}: there is no one image {entry.names[0]}")
            continue
        before = len(read.items)
        for shape in entry.shapes:
            try:
                read.items.append(item := _annotation(entry, shape, name, images))
                read.classes.setdefault(item.label, None)
            except NoBoxError as kind:
                passed_over[str(kind)] += 1
                continue
            except InputError as error:
                odd.append(f"{shape.place}: {error}")
            total += 1
        # A thing that was left out, or left to review, would be learned as ground if its picture were finished.
        sure = sum(item.score is None for item in read.items[before:])
        finished[name] = finished.get(name, True) and entry.finished and sure == len(entry.shapes)
    own = any(entry.sha256 for entry in dataset.entries)
    read.finished = _finished([name for name, is_finished in finished.items() if is_finished], read, own)
    read.unmatched += [f"{kind} are left out: {count}" for kind, count in passed_over.items()]
    return read.without(odd, total)


def _finished(names: list[str], read: Annotations, exported: bool) -> list[str]:
    """Tools list a picture that nobody has opened as they list an empty one. foveate's own exports tell them apart."""
    boxed = {item.image for item in read.items}
    empty = sum(name not in boxed for name in names)
    if exported or empty <= max(len(boxed), FEW_EMPTY):
        return names
    read.unmatched.append(
        f"most pictures have no box, so they may be unlabelled, and are not taken as finished: {empty}"
    )
    return [name for name in names if name in boxed]


def _annotation(entry: Entry, shape: Shape, name: str, images: Images) -> Annotation:
    if not (size := images.size(name)):
        raise InputError(f"{name} cannot be read")
    with well_formed("it cannot be read"):
        item = shape.read(size)
    # Some tools write zeros or nothing where they do not know the size.
    if entry.size and all(side not in (None, "", 0, "0") for side in entry.size):
        images.check_size("the dataset", name, numbers(entry.size, f"the size of {name}", "width,height"))
    if not (isinstance(item.label, str) and item.label.strip()):
        raise InputError("it has no class")
    return item._replace(image=name, box=item.box and images.true_box(name, item.box))


class _Matcher:
    """A picture is known by its content if it can be, then by its place in the dataset, and last by its name."""

    def __init__(self, images: Images) -> None:
        self._images, self._finder = images, FileFinder()
        self._by_end: dict[str, list[str]] = defaultdict(list)
        """Each image is under every end of its path, so a name that thousands share costs no more to look up."""
        for name in images.names:
            parts = folded(name).split("/")
            for end in ("/".join(parts[start:]) for start in range(len(parts))):
                self._by_end[end].append(name)
                self._by_end[any_suffix(end)].append(name)
            # Label Studio also takes spaces and punctuation out of an upload's name.
            if (uploaded := re.sub(r"[^-\w.]", "", parts[-1].replace(" ", "_"))) != parts[-1]:
                self._by_end[uploaded].append(name)
                self._by_end[any_suffix(uploaded)].append(name)

    def names(self, entries: list[Entry]) -> list[str | None]:
        """An image that two different pictures seem to be goes to the better match, or else to neither."""
        written = (folded(entry.names[0].replace("\\", "/").removeprefix("./")).split("/") for entry in entries)
        self._folders = {tuple(parts[:-1]) for parts in written}
        matches = list(map(self._match, entries))
        claims: dict[str, dict[object, int]] = defaultdict(dict)
        files: dict[object, Path] = {}
        for entry, match in zip(entries, matches, strict=True):
            if match:
                claims[match.name][match.described] = match.length
                if (other := files.setdefault(match.described, entry.file)) != entry.file:
                    raise InputError(f"both {other} and {entry.file} describe {match.name}. Name the one to read")

        def wins(match: Match) -> bool:
            rivals = (length for other, length in claims[match.name].items() if other != match.described)
            return match.length == CERTAIN or match.length > max(rivals, default=0)

        return [match.name if match and wins(match) else None for match in matches]

    def _match(self, entry: Entry) -> Match | None:
        if name := entry.image or self._images.with_content(entry.sha256):
            return Match(name, CERTAIN, (entry.file, name))
        written = [name.replace("\\", "/") for name in entry.names]
        found = (self._finder.find(home / name) for name in written for home in entry.homes)
        picture = next((files[0] for files in found if len(files) == 1 and os.path.isfile(files[0])), None)
        if picture and (name := self._in_the_folder(picture)):
            return Match(name, CERTAIN, full_path(picture))
        if entry.sha256 and self._images.knows_contents:
            return None  # The photo that foveate exported has gone, and another may have taken its name.
        return next(filter(None, (self._by_name(entry, name, picture) for name in written)), None)

    def _in_the_folder(self, picture: Path) -> str | None:
        for place in (Path(os.path.abspath(picture)), full_path(picture)):
            folder = self._images.folder
            if place.is_relative_to(folder) and (
                name := self._images.find(place.relative_to(folder).as_posix(), folder)
            ):
                return name
        return self._images.with_content_of(picture)

    def _by_name(self, entry: Entry, written: str, picture: Path | None) -> Match | None:
        """By the longest end of the path that some image has, if only one has it."""
        parts = folded(written.removeprefix("./")).split("/")
        has_folder = len(parts) > 1
        parts = parts if has_folder else [*folded(entry.subset or entry.file.parent.as_posix()).split("/"), *parts]
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        ends += [pattern.sub(replacement, parts[-1]) for pattern, replacement in RENAMINGS]
        if not (end := next((end for end in ends if end in self._by_end), None)):
            return None
        exact = self._images.find(written, self._images.folder) if has_folder or "/" not in end else None
        alike = [exact] if exact else self._by_end[end]
        if picture:
            # The dataset's own picture may be a resized copy, or another photo of the same name.
            alike = [name for name in alike if self._shows(name, picture)]
        elif has_folder and "/" not in end:
            # The dataset tells cam1 from cam2, so what it says of cam1/a.jpg is not about cam2/a.jpg.
            parents = {name: folded((self._images.folder / name).parent.name) for name in alike}
            alike = [
                name for name, own in parents.items() if own == parts[-2] or (*parts[:-2], own) not in self._folders
            ]
        return Match(alike[0], end.count("/") + 1 + bool(exact), picture or ends[0]) if len(alike) == 1 else None

    def _shows(self, name: str, picture: Path) -> bool:
        with suppress(InputError):
            ours, theirs = (
                open_picture(each).view((COMPARED_SIDE,) * 2) for each in (picture, self._images.folder / name)
            )
            return bool(cv2.blur(cv2.absdiff(ours, theirs), (2, 2)).max() <= SAME_LEVELS)
        return False
