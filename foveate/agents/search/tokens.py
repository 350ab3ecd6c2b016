"""Tokens as a coordinator sees them: many at once, as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foveate.core.arrays import Array
from foveate.core.scanpath import Scanpath

Columns = dict[str, Array]


class Tokens:
    """Some tokens, one row each. Index it as you would an array: `tokens[:3]`, `tokens[~tokens.is_gist]`."""

    __slots__ = ("_columns", "_rows")

    def __init__(self, columns: Columns, rows: Array) -> None:
        self._columns, self._rows = columns, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, which: Any) -> "Tokens":
        return Tokens(
            self._columns, self._rows[which] if isinstance(which, slice) else np.atleast_1d(self._rows[which])
        )

    @staticmethod
    def joined(parts: Sequence["Tokens"]) -> "Tokens":
        """Of parts of one table."""
        return Tokens(parts[0]._columns, np.concatenate([part._rows for part in parts]))

    @property
    def foas(self) -> "Tokens":
        """These tokens without the gists."""
        return self[~self.is_gist]

    @property
    def agents(self) -> Array:
        """Who emitted each."""
        return self.column("agents")

    @property
    def rows(self) -> Array:
        """Each one's row in its scanpath."""
        return self.column("rows")

    @property
    def is_gist(self) -> Array:
        return self.column("is_gist")

    @property
    def ranks(self) -> Array:
        """Each FOA's place in the order in which its agent emitted them, from 0. A gist has -1."""
        return self.column("ranks")

    @property
    def fire_ms(self) -> Array:
        """The latency that the emission gave each, counted from its agent's waking and without delays."""
        return self.column("fire_ms")

    @property
    def intervals_ms(self) -> Array:
        """The time since the agent's previous FOA, or since it woke."""
        return self.column("intervals_ms")

    @property
    def centres(self) -> Array:
        """(n, 2) x and y, each from 0 to 1 across the image."""
        return self.column("centres")

    @property
    def saccades(self) -> Array:
        """(n, 2) the step from the agent's previous FOA. Zero for its first."""
        return self.column("saccades")

    @property
    def descriptors(self) -> Array:
        return self.column("descriptors")

    def column(self, name: str) -> Array:
        values: Array = self._columns[name][self._rows]
        return values

    def overwrite(self, name: str, values: Array) -> None:
        self._columns[name][self._rows] = values


def emitted_columns(agents: Array, paths: Sequence[Scanpath], times: Sequence[Array], **extra: Array) -> Columns:
    """Lay out the tokens that will fire, by agent and then by time. `extra` has a row for every token."""
    counts = np.array([len(path) for path in paths])
    owner = np.repeat(np.arange(len(paths)), counts)
    rows = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    fire_ms = np.concatenate(times).astype(float)
    order = np.lexsort((fire_ms, owner))
    order = order[np.isfinite(fire_ms[order])]
    columns = extra | {
        "agents": agents[owner],
        "rows": rows,
        "is_gist": (rows == 0) & np.array([path.has_gist for path in paths])[owner],
        "fire_ms": fire_ms,
        "centres": np.concatenate([path.centres for path in paths]) / np.array([path.size for path in paths])[owner],
        "descriptors": np.concatenate([path.descriptors for path in paths]),
    }
    if not np.array_equal(order, np.arange(len(owner))):
        columns = {name: values[order] for name, values in columns.items()}
    return columns | _sequence(columns)


def _sequence(columns: Columns) -> Columns:
    """What depends on each agent's previous FOA."""
    count = len(columns["agents"])
    ranks, intervals, saccades = np.full(count, -1), np.zeros(count), np.zeros((count, 2))
    foas = np.flatnonzero(~columns["is_gist"])
    first = np.diff(columns["agents"][foas], prepend=-2) != 0
    places = np.arange(len(foas))
    ranks[foas] = places - np.maximum.accumulate(np.where(first, places, 0))
    times, centres = columns["fire_ms"][foas], columns["centres"][foas]
    intervals[foas] = times - np.where(first, 0, np.roll(times, 1))
    saccades[foas] = np.where(first[:, None], 0, centres - np.roll(centres, 1, axis=0))
    return {"ranks": ranks, "intervals_ms": intervals, "saccades": saccades}


class TokenTable:
    """The tokens of every woken agent. It grows by doubling, since a policy may wake agents one by one."""

    def __init__(self) -> None:
        self.columns: Columns = {}
        self._used = 0

    def append(self, columns: Columns) -> Tokens:
        first = self._used
        self._used += len(columns["agents"])
        for name, values in columns.items():
            if not first:
                self.columns[name] = values
                continue
            held = self.columns[name]
            if len(held) < self._used:
                self.columns[name] = np.empty((2 * self._used, *held.shape[1:]), held.dtype)
                self.columns[name][:first] = held[:first]
            self.columns[name][first : self._used] = values
        return Tokens(self.columns, np.arange(first, self._used))


def split_as(parts: Sequence[Tokens], values: Array) -> list[Array]:
    """From one value for each of the joined tokens, to an array for each part."""
    return np.split(values, np.cumsum([len(part) for part in parts])[:-1])
