"""An output of many files, as a folder or a zip. It replaces only what an earlier output wrote."""

import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from foveate.core.errors import InputError
from foveate.core.places import full_path
from foveate.formats.saving import replacing, write_whole

Entry = tuple[str, Callable[[], bytes]]
"""A relative name, and what makes its content. Only one is in memory at a time."""
LISTING = ".foveate-export"
SYSTEM_FILES = {".ds_store", "thumbs.db", "desktop.ini"}


def check_bundle(target: Path, photos: Path) -> None:
    if target.suffix.lower() == ".zip":
        ours = not target.exists() or (zipfile.is_zipfile(target) and LISTING in _names_in(target))
    elif full_path(target).is_relative_to(photos):
        raise InputError(f"{target} would put copies of the photos among the photos. Export outside {photos}")
    else:
        unused = target.is_dir() and all(file.name.lower() in SYSTEM_FILES for file in target.iterdir())
        ours = not target.exists() or unused or (target / LISTING).is_file()
    if not ours:
        raise InputError(f"{target} holds what foveate did not write, and will not be overwritten. Choose another name")


def write_bundle(target: Path, entries: Sequence[Entry], photos: Path) -> None:
    check_bundle(target, photos)
    names = [name for name, _ in entries]
    if target.suffix.lower() == ".zip":
        with replacing(target) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(LISTING, _listed(names))
            for name, content in entries:
                archive.writestr(os.fsencode(name).decode(errors="replace"), content())
        return
    listing = target / LISTING
    earlier = {os.fsdecode(name) for name in listing.read_bytes().split(b"\0")} if listing.exists() else set()
    # Listed before it is written, so that after an interruption the next export knows every file for its own.
    write_whole(listing, _listed(sorted({*earlier, *names})))
    for name, content in entries:
        write_whole(target / name, content())
    for stale in (target / name for name in earlier - set(names)):
        if full_path(stale).is_relative_to(full_path(target)) and stale.is_file():
            stale.unlink()
    write_whole(listing, _listed(names))


def _listed(names: Sequence[str]) -> bytes:
    return b"\0".join(map(os.fsencode, names))


def _names_in(file: Path) -> list[str]:
    with zipfile.ZipFile(file) as archive:
        return archive.namelist()
