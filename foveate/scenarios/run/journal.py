"""A run's output folder, and the finished work that lets it resume."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from foveate.core.errors import InputError
from foveate.scenarios.metrics.records import Record

WORK = ".foveate-run"


class Journal:
    """Records by run and case. A run's key covers everything that its results depend on."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder, self._db = folder, db
        db.executescript(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS records (run TEXT, place INTEGER, record TEXT, UNIQUE (run, place));"
            "CREATE TABLE IF NOT EXISTS outputs (name TEXT PRIMARY KEY);"
            "CREATE TABLE IF NOT EXISTS origin (scenario BLOB);"
        )

    def claim(self, scenario: Path) -> None:
        """Two scenarios with one file name have one default folder, which only the first may have."""
        name = os.fsencode(scenario)
        self._db.execute("INSERT INTO origin SELECT ? WHERE NOT EXISTS (SELECT 1 FROM origin)", [name])
        if (owner := self._db.execute("SELECT scenario FROM origin").fetchone()[0]) != name:
            raise InputError(f"{self.folder} holds the run of {os.fsdecode(owner)}. Name an output folder")

    def done(self, run: str) -> set[int]:
        return {row[0] for row in self._db.execute("SELECT place FROM records WHERE run = ?", [run])}

    def add(self, run: str, place: int, record: Record) -> None:
        self._db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", [run, place, json.dumps(vars(record))])

    def records(self, run: str) -> Iterator[Record]:
        for (text,) in self._db.execute("SELECT record FROM records WHERE run = ? ORDER BY place", [run]):
            yield Record(**json.loads(text))

    def record(self, run: str, place: int) -> Record:
        row = self._db.execute("SELECT record FROM records WHERE run = ? AND place = ?", [run, place]).fetchone()
        return Record(**json.loads(row[0]))

    def outputs(self) -> list[Path]:
        """What an earlier run wrote."""
        return [self.folder / name for (name,) in self._db.execute("SELECT name FROM outputs")]

    def clear_outputs(self) -> None:
        """Remove what an earlier run wrote, and nothing else."""
        for file in self.outputs():
            if file.resolve().is_relative_to(self.folder.resolve()):
                file.unlink(missing_ok=True)
        self._db.execute("DELETE FROM outputs")

    def output(self, name: str) -> Path:
        """Claim a file of the folder."""
        file = self.folder / name
        if file.exists():
            raise InputError(f"{file} was not written by a run, and will not be overwritten. Move it, and run again")
        self._db.execute("INSERT OR IGNORE INTO outputs VALUES (?)", [name])
        file.parent.mkdir(exist_ok=True)
        return file


def check_output_folder(folder: Path) -> None:
    if folder.exists() and not (folder / WORK).is_dir() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other files, and will not be overwritten. Choose a new or empty folder")


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    try:
        (folder / WORK).mkdir(parents=True, exist_ok=True)
        with (
            FileLock(folder / WORK / "lock", timeout=0),
            closing(sqlite3.connect(folder / WORK / "journal.sqlite", isolation_level=None)) as db,
        ):
            yield Journal(folder, db)
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot write the run in {folder}: {error}") from error
