"""Which files a collection holds, and the members of each distinct content."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from foveate.core.boxes import Box, Size
from foveate.core.logs import log
from foveate.core.members import Content, Member
from foveate.imaging.members import READING, readers
from foveate.imaging.unreadable import UnreadableImageError
from foveate.store.catalogue.database import Database

NO_STAMP = (-1, 0, 0)
"""A file that has this is read again at the next update."""
_TOUCH = (
    "UPDATE contents SET revision = (SELECT revision FROM collection) "
    "WHERE digest = (SELECT digest FROM files WHERE path = ?)"
)


class File(NamedTuple):
    path: bytes
    """Relative to the collection, in the file system's own bytes."""
    stamp: tuple[int, int, int]
    """Its size, modification time and change time."""
    digest: bytes | None = None
    problem: str | None = None
    """Why it, or a part of a video, was skipped. A file with neither a digest nor a problem is simply not an image."""
    date: datetime | None = None
    """The one that filters go by."""
    companions: int = 0
    """A checksum of the files beside it that bear on it, such as its sidecars."""


def skipped(file: File, error: UnreadableImageError) -> File:
    """A failure that is not the file's own may pass without the file changing, so it is not remembered."""
    return File(file.path, file.stamp if error.lasting else NO_STAMP, problem=error.reason)


class Source(NamedTuple):
    """Where a member comes from."""

    member: Member
    digest: bytes
    paths: list[bytes]


class Catalogue:
    """Files and members are shared by all layers."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def move_to(self, folder: Path) -> None:
        if (other := self.folder()) == folder:
            return
        if other and os.path.isdir(other):
            log.warning(f"This index was last used for {other}, which must be updated before it is searched again.")
        with self.database.transaction() as db:
            db.execute("UPDATE collection SET folder = ?", [os.fsencode(folder)])

    def folder(self) -> Path | None:
        """That of the last update."""
        folder = self.database.read("SELECT folder FROM collection")[0]["folder"]
        return Path(os.fsdecode(folder)) if folder else None

    def exclude(self) -> list[str]:
        """The patterns of the files and folders that updates leave out."""
        patterns: list[str] = json.loads(self.database.read("SELECT exclude FROM collection")[0][0] or "[]")
        return patterns

    def set_exclude(self, patterns: list[str]) -> None:
        if patterns != self.exclude():
            with self.database.transaction() as db:
                db.execute("UPDATE collection SET exclude = ?", [json.dumps(patterns)])

    def sources(self, keys: Sequence[bytes]) -> dict[bytes, Source]:
        """Those of these members that some file holds."""
        found: dict[bytes, Source] = {}
        query = "SELECT m.*, f.path FROM members m JOIN files f USING (digest) WHERE m.key IN ({}) ORDER BY f.path"
        for row in self.database.read_among(query, keys):
            if row["key"] not in found:
                box = None if row["x"] is None else Box(row["x"], row["y"], row["w"], row["h"])
                found[row["key"]] = Source(Member(row["key"], box, row["time"], row["until"]), row["digest"], [])
            found[row["key"]].paths.append(row["path"])
        return found

    def paths(self, digests: Sequence[bytes]) -> dict[bytes, list[bytes]]:
        found: dict[bytes, list[bytes]] = {}
        query = "SELECT digest, path FROM files WHERE digest IN ({}) ORDER BY path"
        for row in self.database.read_among(query, sorted(set(digests))):
            found.setdefault(row["digest"], []).append(row["path"])
        return found

    def whole_size(self, digest: bytes) -> Size:
        """Of a picture that is tiled."""
        query = "SELECT max(x + w) AS width, max(y + h) AS height FROM members WHERE digest = :digest"
        row = self.database.read(query, digest=digest)[0]
        return int(row["width"]), int(row["height"])

    def member_keys(self, digest: bytes) -> list[bytes]:
        return [
            row["key"] for row in self.database.read("SELECT key FROM members WHERE digest = :digest", digest=digest)
        ]

    def has_videos(self) -> bool:
        return bool(self.database.read("SELECT 1 FROM members WHERE time IS NOT NULL LIMIT 1"))

    def frames(self, digest: bytes) -> list[Member]:
        """Of a video, in order."""
        query = "SELECT key, NULL, time, until FROM members WHERE digest = :digest AND time IS NOT NULL ORDER BY time"
        return list(map(Member._make, self.database.read(query, digest=digest)))

    def is_misread(self, digest: bytes) -> bool:
        """Whether its members were listed by a release that read files in another way."""
        query = "SELECT 1 FROM contents WHERE digest = :digest AND reading != :reading"
        return bool(self.database.read(query, digest=digest, reading=READING))

    def record(self, files: Iterable[File], contents: Mapping[bytes, Content]) -> None:
        """`contents` is by digest. Each one's members replace any that it had."""
        with self.database.transaction() as db:
            for digest, (members, taken, _) in contents.items():
                db.execute(
                    "INSERT OR REPLACE INTO contents SELECT ?, ?, ?, revision FROM collection",
                    [digest, taken and taken.isoformat(" "), READING],
                )
                had = {row["key"] for row in db.execute("SELECT key FROM members WHERE digest = ?", [digest])}
                for key in had - {member.key for member in members}:
                    db.execute("DELETE FROM members WHERE key = ?", [key])
                    db.execute("UPDATE collection SET purged = revision")
                db.executemany(
                    "INSERT OR REPLACE INTO members (key, digest, x, y, w, h, time, until) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    [(key, digest, *(box or [None] * 4), time, until) for key, box, time, until in members],
                )
            for file in files:
                db.execute(_TOUCH, [file.path])
                date = file.date and file.date.isoformat(" ", "seconds")
                db.execute(
                    "INSERT OR REPLACE INTO files "
                    "(path, size, modified_ns, changed_ns, digest, problem, date, companions, readers) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [file.path, *file.stamp, file.digest, file.problem, date, file.companions, readers()],
                )
                db.execute(_TOUCH, [file.path])

    def forget(self, paths: Sequence[bytes]) -> None:
        """Take files out of the results. Their encodings stay until they are pruned."""
        with self.database.transaction() as db:
            for statement in (_TOUCH, "DELETE FROM files WHERE path = ?"):
                db.executemany(statement, [(path,) for path in paths])
