"""A collection's files in order of name, read a few at a time, so that a list of a million opens at once."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foveate.store.catalogue.layer import Layer

_ACCENTS = re.compile("[\u0300-\u036f]")
_NO_VIDEO = "AND digest NOT IN (SELECT digest FROM members WHERE time IS NOT NULL)"


def caseless(path: str) -> str:
    """Letter case and Unicode form aside, as on macOS and Windows."""
    return unicodedata.normalize("NFC", path).casefold().replace("\n", " ")


def plain(path: str) -> str:
    """Accents aside too, since people leave them out as they type."""
    return caseless(path if path.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", path)))


class FileList:
    def __init__(self, folder: Path, layer: Layer, videos: bool) -> None:
        self._folder, self._layer = folder, layer
        self._listed = f"FROM files WHERE digest IS NOT NULL {'' if videos else _NO_VIDEO}"

    def __len__(self) -> int:
        return sum(row[0] for row in self._read(f"SELECT count(*) {self._listed}"))

    def revision(self) -> str:
        """It differs whenever a search might."""
        rows = self._read("SELECT (SELECT max(revision) FROM contents), purged FROM collection")
        return "".join(f"{latest}.{purged}" for latest, purged in rows)

    def part(self, start: int, count: int) -> list[Path]:
        query = f"SELECT path {self._listed} ORDER BY path LIMIT :count OFFSET :start"
        return self.paths([row[0] for row in self._read(query, start=min(start, 1 << 62), count=count)])

    def named(self, pattern: re.Pattern[str]) -> list[bytes]:
        """The names that match a pattern of `Names`."""
        names = (row[0] for row in self._read(f"SELECT path {self._listed} ORDER BY path"))
        return [name for name in names if pattern.match("\n" + plain(os.fsdecode(name)))]

    def subfolders(self, above: str) -> dict[str, tuple[int, bool]]:
        """Those directly in one that ends in a slash, each with its count of files and whether it has subfolders."""
        start = os.fsencode(above)
        rows = self._read(
            f"SELECT path {self._listed} AND path BETWEEN :start AND :end", start=start, end=start + b"\xff"
        )
        parts = (row[0][len(start) :].partition(b"/") for row in rows)
        counts = Counter((name, b"/" in rest) for name, slash, rest in parts if slash)
        return {
            os.fsdecode(name): (counts[name, False] + counts[name, True], counts[name, True] > 0) for name, _ in counts
        }

    def paths(self, names: Sequence[bytes]) -> list[Path]:
        return [self._folder / os.fsdecode(name) for name in names]

    def digest(self, path: Path) -> bytes:
        """Empty for a file that is not listed."""
        name = os.fsencode(path.relative_to(self._folder).as_posix())
        return b"".join(row[0] or b"" for row in self._read("SELECT digest FROM files WHERE path = :name", name=name))

    def holding(self, start: bytes) -> list[Path]:
        """The files whose digests begin so."""
        query = "SELECT path FROM files WHERE digest BETWEEN :start AND :end"
        return self.paths([row[0] for row in self._read(query, start=start, end=start + b"\xff" * 32)])

    def first_holding(self, digests: Sequence[bytes]) -> dict[bytes, Path]:
        """For each digest that some file has, the first of them by name."""
        held = self._layer.catalogue.paths(digests) if self._layer.covers(self._folder) else {}
        return dict(zip(held, self.paths([names[0] for names in held.values()]), strict=True))

    def _read(self, query: str, **values: object) -> list[Any]:
        return self._layer.database.read(query, **values) if self._layer.covers(self._folder) else []
