"""Choosing some of a population by its files' names and dates."""

import os
import re
import unicodedata
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array
from foveate.store.population import Population


class Filter(NamedTuple):
    within: re.Pattern[str] | None = None
    """It matches a newline and then the start of a `plain` path."""
    after: datetime | None = None
    before: datetime | None = None
    videos: bool = True


class Choice(NamedTuple):
    agents: Array
    """True for each that may wake."""
    files: "FileTable"
    rows: Array

    def holds(self, path: bytes) -> bool:
        """One of two identical files may be chosen without the other."""
        return path in self.files.row_of and bool(self.rows[self.files.row_of[path]])


def plain(path: str) -> str:
    """Letter case and Unicode form aside, as on macOS and Windows."""
    return unicodedata.normalize("NFC", path).casefold().replace("\n", " ")


class FileTable:
    """A row for each member of each file, in memory, so that a filter costs a few array operations."""

    def __init__(self, population: Population) -> None:
        rows = population.layer.database.read(
            "SELECT path, key, time IS NOT NULL, "
            "coalesce(taken, datetime(modified_ns / 1000000000, 'unixepoch', 'localtime')) "
            "FROM files JOIN contents USING (digest) JOIN members USING (digest)"
        )
        self._paths, keys, frames, dates = zip(*rows, strict=True) if rows else [()] * 4
        self._frames, self._dates = np.array(frames, bool), np.array(dates, "datetime64[s]")
        self._agents, self._size = population.numbers(keys), len(population)

    @cached_property
    def row_of(self) -> dict[bytes, int]:
        return {path: row for row, path in enumerate(self._paths)}

    @cached_property
    def _lines(self) -> tuple[str, Array]:
        """One text, since a pattern scans that many times faster than it does a list."""
        names = [plain(os.fsdecode(path)) for path in self._paths]
        return "".join(f"\n{name}" for name in names), np.cumsum([0, *(len(name) + 1 for name in names)])

    def choose(self, wanted: Filter) -> Choice:
        rows = np.ones(len(self._paths), bool) if wanted.videos else ~self._frames
        if wanted.after:
            rows &= self._dates >= np.datetime64(wanted.after)
        if wanted.before:
            rows &= self._dates < np.datetime64(wanted.before)
        if wanted.within:
            (text, starts), named = self._lines, np.zeros(len(rows), bool)
            named[starts.searchsorted([match.start() for match in wanted.within.finditer(text)])] = True
            rows &= named
        agents = np.zeros(self._size, bool)
        agents[self._agents[rows & (self._agents >= 0)]] = True
        return Choice(agents, self, rows)
