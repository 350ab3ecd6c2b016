"""Bringing the catalogue into step with the folder."""

import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foveate.core.cores import quiet_blas
from foveate.core.errors import InputError, ModelError
from foveate.core.logs import log
from foveate.core.tokens import Scanpath
from foveate.imaging.decoders import SUFFIXES
from foveate.imaging.pictures import read_image_file
from foveate.imaging.unreadable import NotAnImageError, UnreadableImageError
from foveate.library.results import Skipped
from foveate.library.walking import walk
from foveate.store.catalogue import Catalogue, File

Progress = Callable[[int, int], object]
"""Is told how many files are done, and how many there are to do."""
COMMIT_SECONDS = 1.0
NO_STAMP = (-1, 0, 0)


class Encoder(NamedTuple):
    """Turns batches of files' contents into scanpaths, so many batches at a time."""

    encode: Callable[[Sequence[bytes]], Sequence[Scanpath | str]]
    workers: int
    batch: int = 1


@dataclass
class UpdateReport:
    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    encoded: int = 0
    skipped: list[Skipped] = field(default_factory=list)


class _Read(NamedTuple):
    file: File
    outcome: "Future[Scanpath | str] | None" = None
    """None if there is nothing to encode. Identical files share one."""


class Update:
    """One pass over the folder. It commits as it goes, so an interruption loses a second's work at most."""

    def __init__(self, folder: Path, catalogue: Catalogue, encoder: Encoder, stop: threading.Event) -> None:
        self._folder, self._catalogue, self._encoder, self._stop = folder, catalogue, encoder, stop
        self._report = UpdateReport()
        self._known: dict[bytes, tuple[Any, ...]] = {}
        self._gone: dict[bytes, int] = {}
        self._claims: dict[bytes, Future[Scanpath | str]] = {}
        self._claiming = threading.Lock()

    def run(self, progress: Progress | None) -> UpdateReport:
        todo = self._survey()
        if todo:
            with quiet_blas:
                self._read_all(todo, progress or (lambda done, total: None))
        self._report.removed += sum(self._gone.values())
        self._report.skipped.sort()
        log.info("updated", folder=str(self._folder), **vars(self._report) | {"skipped": len(self._report.skipped)})
        return self._report

    def _survey(self) -> list[File]:
        """Drop what has gone, and list what must be read."""
        files, unreadable = walk(self._folder, self._catalogue.database.folder)
        if b"" in unreadable:
            raise InputError(f"cannot read the folder {self._folder}: {unreadable[b'']}")
        self._catalogue.begin_update(self._folder)
        for path, reason in unreadable.items():
            self._skip(path, reason)
        known, todo = self._catalogue.files(), []
        for path, stamp in files.items():
            row = known.pop(path, None)
            if row is None or row[1:4] != stamp or (row[4] and not row[6]):
                todo.append(File(path, stamp))
                if row and row[6]:
                    self._known[path] = row
            elif row[4]:
                self._report.unchanged += 1
            elif row[5]:
                self._skip(path, row[5])
        hidden = tuple(path + b"/" for path in unreadable)
        if gone := [row for path, row in known.items() if not (path + b"/").startswith(hidden)]:
            self._catalogue.forget(row[0] for row in gone)
            for row in gone:
                if row[6]:
                    self._gone[row[4]] = self._gone.get(row[4], 0) + 1
        return sorted(todo)

    def _read_all(self, todo: list[File], progress: Progress) -> None:
        files: list[File] = []
        scanpaths: dict[bytes, Scanpath] = {}

        def commit() -> None:
            self._catalogue.record(files, scanpaths)
            self._report.encoded += len(scanpaths)
            with self._claiming:
                for digest in scanpaths:
                    self._claims.pop(digest, None)
            files.clear()
            scanpaths.clear()

        progress(0, len(todo))
        committed = time.monotonic()
        with closing(self._reads(todo)) as reads:  # type: ignore[type-var]
            try:
                for done, (file, future) in enumerate(reads, 1):
                    outcome = future.result() if future else None
                    if isinstance(outcome, str):
                        file = File(file.path, file.stamp, problem=outcome)
                    elif outcome is not None and file.digest in self._claims:
                        scanpaths[file.digest] = outcome
                    files.append(file)
                    self._count(file)
                    if time.monotonic() - committed > COMMIT_SECONDS:
                        commit()
                        committed = time.monotonic()
                    progress(done, len(todo))
            finally:
                commit()

    def _reads(self, todo: list[File]) -> Iterator[_Read]:
        """In order, with only a few batches in flight, so that memory does not grow with the folder."""
        _, workers, size = self._encoder
        pool = ThreadPoolExecutor(workers, "foveate-index")
        flying: deque[Future[list[_Read]]] = deque()
        try:
            for start in range(0, len(todo), size):
                if self._stop.is_set():
                    return
                flying.append(pool.submit(self._read_batch, todo[start : start + size]))
                if len(flying) > 4 * workers:
                    yield from flying.popleft().result()
            while flying:
                yield from flying.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _read_batch(self, files: list[File]) -> list[_Read]:
        reads, contents, claimed = [], [], []
        try:
            for file in files:
                file, content = self._read(file)
                if file.digest is None:
                    reads.append(_Read(file))
                    continue
                with self._claiming:
                    if file.digest not in self._claims and not self._catalogue.has(file.digest):
                        self._claims[file.digest] = Future()
                        claimed.append(self._claims[file.digest])
                        contents.append(content)
                    reads.append(_Read(file, self._claims.get(file.digest)))
            for future, outcome in zip(claimed, self._encoder.encode(contents) if contents else [], strict=True):
                future.set_result(outcome)
        except BaseException as error:
            for future in claimed:
                future.set_exception(error)
            if isinstance(error, ModelError):
                raise ModelError(
                    f"while encoding {', '.join(os.fsdecode(file.path) for file in files)}: {error}"
                ) from error
            raise
        return reads

    def _read(self, file: File) -> tuple[File, bytes]:
        """The stamp was taken first, so a file that changes from here on is read again next time."""
        path = self._folder / os.fsdecode(file.path)
        try:
            content = read_image_file(path)
        except NotAnImageError as error:
            return file._replace(problem=error.reason if path.suffix.lower() in SUFFIXES else None), b""
        except UnreadableImageError as error:
            # The system's refusal may pass without the file changing, so it is not remembered.
            passing = getattr(error.__cause__, "errno", None)
            return File(file.path, NO_STAMP if passing else file.stamp, problem=error.reason), b""
        return file._replace(digest=hashlib.sha256(content).digest()), content

    def _count(self, file: File) -> None:
        before = self._known.get(file.path)
        if file.problem:
            self._skip(file.path, file.problem)
        if file.digest is None:
            self._report.removed += before is not None
        elif before and before[4] == file.digest:
            self._report.unchanged += 1
        elif before:
            self._report.changed += 1
        elif self._gone.get(file.digest):
            self._gone[file.digest] -= 1
            self._report.moved += 1
        else:
            self._report.added += 1

    def _skip(self, path: bytes, reason: str) -> None:
        self._report.skipped.append(Skipped(self._folder / os.fsdecode(path), reason))
