"""What labelling gives back."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foveate.core.boxes import Box, Size
from foveate.core.errors import InputError
from foveate.core.results import Skipped, Stats

ACCEPTED = 0.5
"""Each concept's scores are scaled so that its threshold falls here."""
ID_BYTES = 6
"""An id of this length is exact in JavaScript and in a spreadsheet."""
LONGEST_NAME = 100
LEAST_EXAMPLE = 4
"""In pixels, along each side. A smaller box shows nothing to learn from, and is mostly a slip of the mouse."""


@dataclass(frozen=True)
class Found:
    """One candidate for one concept."""

    path: Path
    label: str
    box: Box
    score: float
    """From 0 to 1. The user's own boxes score one or the other."""
    accepted: bool
    confirmed: bool
    """The user has decided it, and not the model."""
    size: Size
    digest: bytes = field(repr=False)
    """The SHA-256 of the file."""
    id: int = field(repr=False)
    """It stays the same when the user accepts, moves or relabels the box."""

    def as_dict(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name != "digest"}
        return shown | {"path": str(self.path), "score": round(self.score, 6)}


class FinishedPhoto(NamedTuple):
    path: Path
    size: Size
    digest: bytes


@dataclass(frozen=True)
class Labels:
    folder: Path
    classes: dict[str, int]
    """Each concept's id, in the order in which they were made."""
    found: list[Found]
    """Every candidate, accepted or not, by file."""
    skipped: list[Skipped] = field(default_factory=list)
    stats: Stats = field(default_factory=Stats)
    finished: list[FinishedPhoto] = field(default_factory=list)
    """The photos whose confirmed boxes are all there is, of every concept."""
    warnings: list[str] = field(default_factory=list)
    """Each names a concept that cannot be found well, and says what to try."""


def least_certain_first(found: Iterable[Found]) -> list[Found]:
    """The order in which a review teaches most."""
    return sorted(found, key=lambda each: abs(each.score - ACCEPTED))


def image_id(digest: bytes) -> int:
    return int.from_bytes(digest[:ID_BYTES])


def box_id(digest: bytes, label: str, box: Box) -> int:
    return image_id(hashlib.sha256(digest + ascii(f"{label} {box}").encode()).digest())


def checked_example(box: Box) -> Box:
    if min(box.w, box.h) < LEAST_EXAMPLE:
        raise InputError(f"the box {box} is too small to learn from: each side must be at least {LEAST_EXAMPLE} pixels")
    return box


def checked_name(name: object) -> str:
    """Any printable text will do, since a name is never part of a path or of markup."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a concept needs a name, not {name!r}")
    plain = " ".join(name.split())
    if len(plain) > LONGEST_NAME or not plain.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError(f"a concept's name is up to {LONGEST_NAME} printable characters, not {name[:120]!r}")
    return plain
