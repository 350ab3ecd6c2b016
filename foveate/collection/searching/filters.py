"""Filters as people type them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TypeAlias

from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.store.choice import Names, plain

Within: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
When: TypeAlias = str | int | date | None
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/\n]*", "?": "[^/\n]"}
MOST_WILDCARDS = 8


def checked_date(given: When, name: str) -> datetime | None:
    """A year or a month stands for its first day. The order is always year, month, day, so nothing is guessed."""
    if given is None:
        return None
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    with suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
            year, month, day = (int(part or 1) for part in found.groups())
            return datetime(year, month, day)
        return datetime.fromisoformat(text).replace(tzinfo=None)
    raise InputError(f"{name} must be a date such as 2024-06-01, 2024-06 or 2024, not {given!r}")


def checked_within(given: Within, folder: Path) -> tuple[Names, ...]:
    listed = [] if given is None else [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError(f"within must be a subfolder or a pattern such as 2024/*.jpg, or a list, not {given!r}")
    return tuple(_names(os.fspath(each), folder) for each in listed)


def _names(typed: str, folder: Path) -> Names:
    """It matches a file, or a folder above it. A pattern without a slash does so at any depth."""
    written = typed.replace("\\", "/")
    # A shell completes a path from where the user stands, which may be outside the folder.
    place, start = full_path(written), re.split(r"[*?]", written)[0].rpartition("/")[0] or written
    if place.is_relative_to(folder) and (
        os.path.isabs(written) or (os.path.exists(start) and not (folder / start).exists())
    ):
        written = place.relative_to(folder).as_posix()
    parts = re.split(r"(\*\*/|\*+|\?)", plain(written).removeprefix("./").strip("/"))
    if len(parts[1::2]) > MOST_WILDCARDS + parts.count("?"):
        raise InputError(f"within takes {MOST_WILDCARDS} stars at most, not {typed!r}")
    if parts in ([""], ["."]):
        return Names("", re.compile("\n"))
    anywhere = WILDCARDS["**/"] if len(parts) > 1 and "/" not in written else ""
    pattern = "".join(WILDCARDS.get(p, ".*") if n % 2 else re.escape(p) for n, p in enumerate(parts))
    return Names("" if anywhere else parts[0], re.compile(f"\n{anywhere}{pattern}(?=/|$)", re.MULTILINE))
