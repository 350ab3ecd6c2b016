"""What one network, or one later pass, has made of a collection's members."""

import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import DeflateError

from foveate.core.arrays import Array
from foveate.core.errors import StoreError
from foveate.core.scanpath import Scanpath
from foveate.imaging.members import READING, readers
from foveate.store.catalogue.catalogue import Catalogue
from foveate.store.catalogue.database import KEY, UnwritableIndexError
from foveate.store.catalogue.prune import superseded
from foveate.store.codec.rows import Encoding

_OWN = "layer = (SELECT id FROM layers WHERE identity = :identity)"
_ENCODED = f"EXISTS (SELECT 1 FROM encodings WHERE {_OWN} AND member = m.key)"
_HELD = "EXISTS (SELECT 1 FROM files WHERE digest = m.digest)"


class KnownFile(NamedTuple):
    path: bytes
    size: int
    modified_ns: int
    changed_ns: int
    digest: bytes | None
    problem: str | None
    companions: int
    misread: bool
    """Whether it was last read in another way than files now are, or was skipped by other code than today's."""
    encoded: bool
    """Whether this layer has all its members."""


class ListedFile(NamedTuple):
    path: bytes
    digest: bytes
    key: bytes | None
    """Of its whole picture, if this layer has that. A video has none."""
    taken: str | None
    """By the camera's own clock."""
    has_companions: bool
    date: datetime | None
    """The one that filters go by."""
    stamp: tuple[int, int, int]


class Changes(NamedTuple):
    revision: int
    searchable: dict[bytes, bool] | None
    """For each member that may have changed. None if any may have."""


class Layer:
    """Its identity holds its version, so another version is another layer."""

    def __init__(
        self,
        catalogue: Catalogue,
        identity: str,
        below: "Layer | None" = None,
        origin: str | None = None,
        rounding: float | None = None,
    ) -> None:
        self.rounding = rounding
        """Its model's. Without it, descriptors are kept exactly."""
        self._origin = origin
        """Where its model's class is defined."""
        self._keys: tuple[int, Array] = -1, np.zeros(0, KEY)
        """As they were at a revision, since an update and the search after it both ask."""
        self.below = below
        """The layer whose tokens this one adds values to."""
        self.catalogue, self.database, self.identity = catalogue, catalogue.database, identity

    def begin(self) -> None:
        """Note that this is the version in use."""
        placed = "SELECT 1 FROM layers WHERE identity = :identity AND origin IS :origin"
        if not self.exists():
            self._mark_used()
        elif self.identity in superseded(self.database) or not self._read(placed, origin=self._origin):
            with suppress(UnwritableIndexError):
                self._mark_used()

    def exists(self) -> bool:
        return bool(self._read("SELECT 1 FROM layers WHERE identity = :identity"))

    def covers(self, folder: Path) -> bool:
        return self.catalogue.folder() == folder and self.exists()

    def files(self) -> dict[bytes, KnownFile]:
        """The exceptions are listed once, which is quicker than asking after each file."""
        rows = self._read(
            "SELECT path, size, modified_ns, changed_ns, digest, problem, companions, "
            "iif(digest IS NULL OR problem IS NOT NULL, readers != :readers, "
            "digest IN (SELECT digest FROM contents WHERE reading != :reading)), "
            "digest IS NOT NULL AND digest NOT IN (SELECT digest FROM files WHERE digest IS NOT NULL "
            f"EXCEPT SELECT digest FROM members UNION SELECT digest FROM members m WHERE NOT {_ENCODED}) FROM files",
            reading=READING,
            readers=readers(),
        )
        return {file.path: file for file in map(KnownFile._make, rows)}

    def images(self) -> dict[bytes, bytes]:
        """The searchable files in order, each with its digest."""
        encoded = f"SELECT 1 FROM members m WHERE m.digest = f.digest AND {_ENCODED}"
        query = f"SELECT path, digest FROM files f WHERE EXISTS ({encoded})"
        return {row["path"]: row["digest"] for row in self._read(f"{query} ORDER BY path")}

    def listed(self) -> list[ListedFile]:
        """Every image and video, in order of name."""
        whole = f"SELECT key FROM members m WHERE m.digest = f.digest AND x IS NULL AND time IS NULL AND {_ENCODED}"
        query = (
            f"SELECT path, digest, ({whole}), taken, companions != 0, date, size, modified_ns, changed_ns FROM files f"
        )
        rows = self._read(f"{query} JOIN contents USING (digest) ORDER BY path")
        return [ListedFile._make((*row[:5], row[5] and datetime.fromisoformat(row[5]), row[6:])) for row in rows]

    def keys(self) -> Array:
        """Of the members that some file holds and this layer has, in order."""
        revision, (held, keys) = self._read("SELECT revision FROM collection")[0][0], self._keys
        if held != revision:
            query = f"SELECT key FROM members m WHERE {_ENCODED} AND {_HELD} ORDER BY key"
            self._keys = revision, (keys := np.fromiter((row[0] for row in self._read(query)), KEY))
        return keys

    def lacking(self, since: int) -> dict[bytes, bool]:
        """For each member that has changed since a revision: whether the layer below has it, and this one not yet."""
        assert self.below
        if since < 0 and self._count() == self.below._count():
            return {}
        query = f"SELECT key, NOT {_ENCODED} AND {_HELD} AND {_ENCODED.replace(':identity', ':below')} AS lacking "
        query += "FROM contents c CROSS JOIN members m USING (digest) WHERE c.revision > :since"
        rows = self._read(query + " AND lacking" * (since < 0), since=since, below=self.below.identity)
        return {row["key"]: bool(row["lacking"]) for row in rows}

    def changes(self, since: int) -> Changes:
        """It costs only as much as has changed."""
        now = self._read("SELECT revision, purged FROM collection")[0]
        if now["purged"] > since or since < 0:
            return Changes(now["revision"], None)
        query = f"SELECT key, {_ENCODED} AND {_HELD} AS searchable FROM contents c CROSS JOIN members m USING (digest)"
        rows = self._read(f"{query} WHERE c.revision > :since", since=since) if now["revision"] > since else []
        return Changes(now["revision"], {row["key"]: bool(row["searchable"]) for row in rows})

    def has(self, key: bytes) -> bool:
        return bool(self._read(f"SELECT 1 FROM encodings WHERE {_OWN} AND member = :key", key=key))

    def row(self, key: bytes) -> Encoding | None:
        query = f"SELECT {', '.join(Encoding._fields)} FROM encodings WHERE {_OWN} AND member = :key"
        return next(map(Encoding._make, self._read(query, key=key)), None)

    def scanpaths(self, keys: Sequence[bytes]) -> list[Scanpath]:
        query = f"SELECT {', '.join(Encoding._fields)}, member FROM encodings WHERE {_OWN} AND member IN ({{}})"
        rows = self.database.read_among(query, keys, identity=self.identity)
        found = {row["member"]: Encoding._make(row[:-1]) for row in rows}
        try:
            own = [found[key] for key in keys]
            if not self.below:
                return [row.scanpath(self.rounding) for row in own]
            pairs = zip(self.below.scanpaths(keys), own, strict=True)
            return [row.added_to(path, self.rounding) for path, row in pairs]
        except (ValueError, TypeError, zlib.error, DeflateError) as error:
            raise self.database.damaged(error) from error
        except KeyError:
            raise StoreError("the index was pruned while it was being read. Try again") from None

    def packed(self, path: Scanpath) -> Encoding:
        return Encoding.of(path, self.rounding, placed=not self.below)

    def as_stored(self, path: Scanpath, below: Scanpath | None = None) -> Scanpath:
        """As `scanpaths` would give it back. `below` is the scanpath that this layer's values are added to."""
        row = self.packed(path)
        return row.scanpath() if below is None else row.added_to(below, None)

    def record(self, scanpaths: Mapping[bytes, Scanpath]) -> None:
        """By member. They may come at any time after the members, or just before."""
        with self.database.transaction() as db:
            self._insert(db, {key: self.packed(path) for key, path in scanpaths.items()})
            db.executemany(
                "UPDATE contents SET revision = (SELECT revision FROM collection) "
                "WHERE digest = (SELECT digest FROM members WHERE key = ?)",
                [(key,) for key in scanpaths],
            )

    def keep(self, key: bytes, row: Encoding) -> None:
        """For a cache. No agent is woken from one, so open searches need not notice the change."""
        self.begin()
        with self.database.transaction(quietly=True) as db:
            self._insert(db, {key: row})

    def _count(self) -> int:
        return int(self._read(f"SELECT count(*) FROM encodings WHERE {_OWN}")[0][0])

    def _insert(self, db: sqlite3.Connection, rows: Mapping[bytes, Encoding]) -> None:
        db.executemany(
            f"INSERT OR IGNORE INTO encodings (layer, member, {', '.join(Encoding._fields)}) "
            f"SELECT id, ?{', ?' * len(Encoding._fields)} FROM layers WHERE identity = ?",
            [(key, *row, self.identity) for key, row in rows.items()],
        )

    def _mark_used(self) -> None:
        with self.database.transaction() as db:
            db.execute("INSERT OR IGNORE INTO layers (identity) VALUES (?)", [self.identity])
            db.execute(
                "UPDATE layers SET origin = ?, used = (SELECT revision FROM collection) WHERE identity = ?",
                [self._origin, self.identity],
            )

    def _read(self, query: str, **values: object) -> list[Any]:
        return self.database.read(query, identity=self.identity, **values)
