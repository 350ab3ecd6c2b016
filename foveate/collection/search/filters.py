"""Filters as people type them."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TypeAlias

from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.store.ann.filters import Names
from foveate.store.catalogue.file_list import caseless, plain

Within: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
When: TypeAlias = str | int | date | None
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/\n]*", "?": "[^/\n]"}
MOST_WILDCARDS = 8
"""A pattern with more could take very long to match."""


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
    """A pattern without a slash matches at any depth, and a plain name only at the top."""
    patterns = checked_patterns(given, folder, "within")
    return tuple(_names(plain(each), "/" not in each and bool(re.search(r"[*?]", each))) for each in patterns)


def checked_patterns(given: Within, folder: Path, option: str) -> list[str]:
    """Relative to the folder, with forward slashes."""
    listed = [] if given is None else [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError(f"{option} must be a subfolder or a pattern such as 2024/*.jpg, or a list, not {given!r}")
    for each in listed:
        if len(re.findall(r"\*+", os.fspath(each))) > MOST_WILDCARDS:
            raise InputError(f"{option} takes {MOST_WILDCARDS} stars at most, not {os.fspath(each)!r}")
    return [_relative(os.fspath(each).replace("\\", "/"), folder) for each in listed]


def checked_exclude(given: Within, folder: Path) -> list[str]:
    """An empty pattern is dropped, so that a command can give one to clear the list."""
    patterns = [each for each in checked_patterns(given, folder, "exclude") if each]
    for each in patterns:
        if os.path.isabs(each) or each.startswith("../"):
            raise InputError(f"cannot exclude {each}: it is not in {folder}")
        if not each.strip("./"):
            raise InputError(f"to exclude {each} would leave out the whole folder")
    return patterns


def exclusion(patterns: Sequence[str]) -> Callable[[bytes], bool] | None:
    """Whether a relative path is left out. As in a .gitignore, a name without a slash matches at any depth."""
    either = "|".join(_names(caseless(each), "/" not in each.rstrip("/")).pattern.pattern for each in patterns)
    matches = re.compile(either).match
    return (lambda path: bool(matches("\n" + caseless(os.fsdecode(path))))) if patterns else None


def _relative(written: str, folder: Path) -> str:
    """A shell completes a path from where the user stands, which may be outside the folder."""
    place, start = full_path(written), re.split(r"[*?]", written)[0].rpartition("/")[0] or written
    if place.is_relative_to(folder) and (
        os.path.isabs(written) or (os.path.exists(start) and not (folder / start).exists())
    ):
        return f"./{place.relative_to(folder).as_posix()}"
    return written


def _names(written: str, at_any_depth: bool) -> Names:
    """It matches a file, or a folder above it."""
    parts = re.split(r"(\*\*/|\*+|\?)", written.removeprefix("./").strip("/"))
    if parts in ([""], ["."]):
        return Names("", re.compile("\n"))
    anywhere = WILDCARDS["**/"] if at_any_depth else ""
    pattern = "".join(WILDCARDS.get(p, ".*") if n % 2 else re.escape(p) for n, p in enumerate(parts))
    return Names("" if anywhere else parts[0], re.compile(f"\n{anywhere}{pattern}(?=/|$)", re.MULTILINE))
