"""Which files a collection holds, and each model's scanpath of each distinct content."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foveate.core.errors import StoreError
from foveate.core.logs import log
from foveate.core.tokens import Scanpath
from foveate.store.database import Database

Stamp = tuple[int, int, int]
"""A file's size, modification time and change time."""
BATCH = 500
ENCODING = "width, height, has_gist, geometry, dtype, length, descriptors, columns, regions"


class File(NamedTuple):
    path: bytes
    """Relative to the collection, in the file system's own bytes."""
    stamp: Stamp
    digest: bytes | None = None
    problem: str | None = None
    """Why it was skipped. A file with neither a digest nor a problem is simply not an image."""


class Catalogue:
    """The catalogue as one model sees it. Files are shared between models; encodings are not."""

    def __init__(self, database: Database, identity: str) -> None:
        self.database = database
        self.identity = identity

    def begin_update(self, folder: Path) -> None:
        if (other := self.last_folder()) and other != folder and os.path.isdir(other):
            log.warning(f"This index was last used for {other}, which must be updated before it is searched again.")
        if self.indexed_folder() != folder:
            with self.database.transaction() as db:
                db.execute("UPDATE collection SET folder = ?", [os.fsencode(folder)])
                db.execute("INSERT OR IGNORE INTO models (identity) VALUES (?)", [self.identity])

    def last_folder(self) -> Path | None:
        """The folder of the last update, with any model."""
        folder = self._read("SELECT folder FROM collection")[0][0]
        return Path(os.fsdecode(folder)) if folder else None

    def indexed_folder(self) -> Path | None:
        """The same, or None if this model was never used."""
        return self.last_folder() if self._read("SELECT {model}")[0][0] else None

    def revision(self) -> int:
        return int(self._read("SELECT revision FROM collection")[0][0])

    def files(self) -> dict[bytes, tuple[Any, ...]]:
        """Path to (path, size, modified, changed, digest, problem, whether this model has encoded it)."""
        rows = self._read(
            "SELECT f.*, e.rowid IS NOT NULL FROM files f "
            "LEFT JOIN encodings e ON e.model = {model} AND e.digest = f.digest"
        )
        return {row[0]: row for row in rows}

    def images(self) -> list[tuple[bytes, bytes]]:
        """(path, digest) of the searchable files, by path."""
        return self._read(
            "SELECT path, digest FROM files f WHERE EXISTS "
            "(SELECT 1 FROM encodings WHERE model = {model} AND digest = f.digest) ORDER BY path"
        )

    def digests(self) -> list[bytes]:
        """The distinct contents that are in the folder and encoded, in order."""
        rows = self._read(
            "SELECT digest FROM encodings e WHERE model = {model} "
            "AND EXISTS (SELECT 1 FROM files WHERE digest = e.digest) ORDER BY digest"
        )
        return [row[0] for row in rows]

    def has(self, digest: bytes) -> bool:
        return bool(self._read("SELECT 1 FROM encodings WHERE model = {model} AND digest = :digest", digest=digest))

    def paths(self, digests: Sequence[bytes]) -> dict[bytes, list[bytes]]:
        found = defaultdict(list)
        for digest, path in self._among("SELECT digest, path FROM files WHERE", digests):
            found[digest].append(path)
        return {digest: sorted(paths) for digest, paths in found.items()}

    def scanpaths(self, digests: Sequence[bytes]) -> list[Scanpath]:
        rows = self._among(f"SELECT digest, {ENCODING} FROM encodings WHERE model = {{model}} AND", digests)
        try:
            found = {row[0]: _unpack(*row[1:]) for row in rows}
            return [found[digest] for digest in digests]
        except (ValueError, TypeError) as error:
            raise self.database.damaged(error) from error
        except KeyError:
            raise StoreError("the index was pruned while it was being read. Try again") from None

    def record(self, files: Iterable[File], scanpaths: Mapping[bytes, Scanpath]) -> None:
        with self.database.transaction() as db:
            db.executemany(
                f"INSERT OR IGNORE INTO encodings (model, digest, {ENCODING}) "
                "VALUES ((SELECT id FROM models WHERE identity = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(self.identity, digest, *_pack(path)) for digest, path in scanpaths.items()],
            )
            db.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)",
                [(file.path, *file.stamp, file.digest, file.problem) for file in files],
            )

    def forget(self, paths: Iterable[bytes]) -> None:
        """Take files out of the results. Their encodings stay until `prune`."""
        with self.database.transaction() as db:
            db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])

    def prunable(self) -> tuple[int, int]:
        """How many encodings `prune` would delete, and how many there are."""
        unheld = "NOT EXISTS (SELECT 1 FROM files WHERE digest = encodings.digest)"
        gone, total = self._read(f"SELECT count(*) FILTER (WHERE {unheld}), count(*) FROM encodings")[0]
        return gone, total

    def prune(self) -> int:
        """Delete every model's encodings of contents that no file holds, and give the space back."""
        with self.database.transaction() as db:
            deleted = db.execute(
                "DELETE FROM encodings WHERE NOT EXISTS (SELECT 1 FROM files WHERE digest = encodings.digest)"
            ).rowcount
        if deleted:
            with self.database.connection() as db:
                db.execute("VACUUM")
        return deleted

    def _read(self, query: str, **values: object) -> list[Any]:
        query = query.format(model="(SELECT id FROM models WHERE identity = :identity)")
        with self.database.connection() as db:
            return db.execute(query, values | {"identity": self.identity}).fetchall()

    def _among(self, query: str, digests: Sequence[bytes]) -> Iterator[Any]:
        for start in range(0, len(digests), BATCH):
            values = {f"d{i}": digest for i, digest in enumerate(digests[start : start + BATCH])}
            yield from self._read(f"{query} digest IN (:{', :'.join(values)})", **values)


def as_stored(path: Scanpath) -> Scanpath:
    """The scanpath as the catalogue would give it back, so that a query is the same in or out of a collection."""
    return _unpack(*_pack(path))


def _pack(path: Scanpath) -> tuple[Any, ...]:
    geometry = np.column_stack([path.fire_ms, path.centres, path.extents]).astype("<f4")
    descriptors = path.descriptors
    regions = (0, None) if path.regions is None else (path.regions.shape[1], path.regions.astype(np.uint8).tobytes())
    described = descriptors.dtype.str, descriptors.shape[1], descriptors.tobytes()
    return *map(int, path.size), path.has_gist, geometry.tobytes(), *described, *regions


def _unpack(*row: Any) -> Scanpath:
    width, height, has_gist, geometry, dtype, length, descriptors, columns, regions = row
    table = np.frombuffer(geometry, "<f4").reshape(-1, 7)
    return Scanpath(
        size=(width, height),
        fire_ms=table[:, 0],
        centres=table[:, 1:3],
        extents=table[:, 3:],
        descriptors=np.frombuffer(descriptors, dtype).reshape(len(table), length),
        has_gist=bool(has_gist),
        regions=np.frombuffer(regions, np.uint8).reshape(-1, columns) if regions else None,
    )
