"""The pictures that the page may ask for, each under an id that reveals no path."""

import asyncio
import hashlib
import os
import re
import threading
import time
import uuid
from pathlib import Path
from traceback import format_exc
from typing import Any

from cachetools import LRUCache
from starlette.exceptions import HTTPException

from foveate.collection.collection import Collection
from foveate.collection.search.filters import checked_within
from foveate.core.errors import FoveateError
from foveate.core.logs import log
from foveate.core.results import Skipped
from foveate.formats.pages import readable
from foveate.imaging.video.reader import Frame, is_video
from foveate.models.runtime.download import under_way
from foveate.store.catalogue.file_list import plain

KEPT_UPLOAD_BYTES = 200 << 20
SKIPPED_LISTED = 100
ID = re.compile(r"(?P<path>\w+)-(?P<version>([0-9a-f]{8})?)(@\d{1,9}(\.\d+)?)?")
GONE = "That picture has changed, or is no longer here. Choose it, or drop it, again."


class Gallery:
    """Whatever takes or gives an id reads the catalogue, which may be locked for a while. Call it off the loop."""

    def __init__(self, photos: Collection) -> None:
        self.photos = photos
        self._files = photos.files
        self._unlisted: dict[str, Path] = {}
        """Photos that have labels before the index has them."""
        self._count, self._run = 0, uuid.uuid4().hex
        self._uploads: LRUCache[str, bytes] = LRUCache(KEPT_UPLOAD_BYTES, len)
        self._mutex = threading.Lock()
        self._indexing: asyncio.Task[None] | None = None
        self._progress, self._started = (0, 0), 0.0
        self._skipped: list[Skipped] = []
        self._error: str | None = None
        self._incomplete: str | None = None
        self._improving = False
        """The first layer is in, and the last is being added."""
        self.edition = ""
        """It differs for each listing, even across a restart."""
        self._filtered: tuple[str, str, list[bytes]] = ("", "", [])
        self._filtering_seconds = 0.0

    def id_of(self, path: Path, time: float | None = None) -> str:
        """It changes with the file's content, so that nothing of an edited photo is shown from a cache."""
        if not (version := self._files.digest(path)[:4].hex()):
            self._unlisted[_id(path)] = path
        return f"{_id(path)}-{version}" + ("" if time is None else f"@{time:.4f}")

    def file(self, image: str) -> Path:
        if found := ID.fullmatch(image):
            version = bytes.fromhex(found["version"])
            for path in self._files.holding(version) if version else list(self._unlisted.values()):
                if _id(path) == found["path"]:
                    return path
        raise HTTPException(404, GONE)

    def source(self, image: str) -> Path | Frame | bytes:
        """A video stands for its first frame, unless the id names another."""
        with self._mutex:
            if image in self._uploads:
                return self._uploads[image]
        if not os.path.isfile(path := self.file(image)):
            raise HTTPException(404, GONE)
        return Frame(path, float(image.partition("@")[2] or 0)) if is_video(path) else path

    def has(self, image: str) -> bool:
        try:
            return bool(self.source(image))
        except HTTPException:
            return False

    def listed(self, typed: str, start: int, count: int) -> dict[str, Any]:
        """A part of the files that pass the page's filter, and how many there are."""
        if (pattern := within_of(typed)) is None:
            return {"count": self._count, "images": list(map(self.described, self._files.part(start, count)))}
        if (filtered := self._filtered)[:2] != (self.edition, pattern):
            started, (names,) = time.monotonic(), checked_within(pattern, self.photos.folder)
            filtered = self._filtered = self.edition, pattern, self._files.named(names.pattern)
            self._filtering_seconds = time.monotonic() - started
        paths = self._files.paths(filtered[2][start : start + count])
        return {"count": len(filtered[2]), "images": list(map(self.described, paths))}

    def subfolders(self, above: str) -> list[dict[str, Any]]:
        found = sorted(self._files.subfolders(above).items(), key=lambda each: plain(each[0]))
        return [{"name": readable(name), "count": count, "branches": branches} for name, (count, branches) in found]

    def described(self, path: Path) -> dict[str, Any]:
        return {"id": self.id_of(path), "name": self.name(path), "video": is_video(path)}

    def name(self, path: Path) -> str:
        return readable(path.relative_to(self.photos.folder).as_posix())

    def copies(self, path: Path) -> list[Path]:
        return self._files.holding(digest) if (digest := self._files.digest(path)) else [path]

    def keep(self, upload: bytes) -> str:
        """Uploads live in memory alone, and the least recently used make way."""
        image = "upload-" + hashlib.sha256(upload).hexdigest()[:20]
        with self._mutex:
            self._uploads[image] = upload
        return image

    @property
    def is_indexing(self) -> bool:
        return self._indexing is not None and not self._indexing.done()

    def state(self) -> dict[str, Any]:
        done, total = self._progress
        left = (time.monotonic() - self._started) / done * (total - done) if done else None
        return {
            "folder": readable(self.photos.folder),
            "images": self._count,
            "edition": self.edition,
            "indexing": {"done": done, "total": total, "secondsLeft": left} if self.is_indexing else None,
            "downloading": next(iter(list(under_way.values())), None),
            "improving": self._improving,
            "incomplete": self._incomplete,
            "error": self._error,
            "skippedCount": len(self._skipped),
            "skipped": [f"{self.name(path)}: {reason}" for path, reason in self._skipped[:SKIPPED_LISTED]],
        }

    def start_indexing(self) -> None:
        if not self.is_indexing:
            self._progress, self._error, self._improving = (0, 0), None, False
            self._indexing = asyncio.create_task(self._index())

    async def stop_indexing(self) -> None:
        if self._indexing:
            self._indexing.cancel()
            await asyncio.wait([self._indexing])

    async def indexed(self) -> None:
        if self._indexing:
            await asyncio.wait([self._indexing])

    async def relist(self) -> float:
        """Returns how long it took."""
        started = time.monotonic()
        if (edition := f"{self._run}.{await asyncio.to_thread(self._files.revision)}") != self.edition:
            self._count, self.edition = await asyncio.to_thread(len, self._files), edition
        return time.monotonic() - started

    async def _index(self) -> None:
        update = asyncio.create_task(self.photos.aupdate(self._note))
        try:
            pause = 1.0
            while not update.done():
                await asyncio.wait([update], timeout=pause)
                # Listing a large collection is itself work, so it is given a twentieth of the time at most.
                pause = max(1.0, 20 * (await self.relist() + self._filtering_seconds))
            self._skipped, self._incomplete = update.result().skipped, update.result().incomplete
            await self.relist()
        except Exception as error:  # The page must say so, whatever stopped the update.
            self._error = readable(str(error))
            log.error(f"Indexing stopped: {self._error if isinstance(error, FoveateError) else format_exc()}")
        finally:
            update.cancel()
            await asyncio.wait([update])

    def _note(self, done: int, total: int) -> None:
        if not done:
            self._started = time.monotonic()
            self._improving = self._progress[1] > 0 or self.photos.lacking() >= total
        self._progress = done, total


def within_of(typed: str) -> str | None:
    """The page's one filter, for the grid and the search alike: a subfolder, a pattern, or else parts of a name."""
    if not (typed := typed.strip().replace("\\", "/")) or typed.endswith("/") or "*" in typed or "?" in typed:
        return typed or None
    return f"./**{'**'.join(typed.split())}**"


def _id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]
