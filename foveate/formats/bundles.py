"""An output of many files, as a folder or a zip. It replaces only what an earlier output wrote."""

import os
import zipfile
import zlib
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
    elif photos.is_relative_to(full_path(target)):
        raise InputError(f"{target} holds the photos that are being labelled. Choose another name")
    else:
        unused = target.is_dir() and all(file.name.lower() in SYSTEM_FILES for file in target.iterdir())
        ours = not target.exists() or unused or (target / LISTING).is_file()
    if not ours:
        raise InputError(f"{target} holds what foveate did not write, and will not be overwritten. Choose another name")


def write_bundle(target: Path, entries: Sequence[Entry], photos: Path) -> None:
    check_bundle(target, photos)
    if target.suffix.lower() == ".zip":
        with replacing(target) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(LISTING, "")
            for name, make in entries:
                archive.writestr(os.fsencode(name).decode(errors="replace"), make())
        return
    listing = target / LISTING
    fields = listing.read_bytes().split(b"\0") if listing.exists() else []
    earlier = set(zip(map(os.fsdecode, fields[::2]), fields[1::2], strict=False))
    names = {name for name, _ in entries}
    present = (name for name in names | {name for name, _ in earlier} if (target / name).is_file())
    ours = {name: _checksum((target / name).read_bytes()) for name in present}
    sums = {(name.lower(), checksum) for name, checksum in earlier}
    if changed := sorted(name for name, checksum in ours.items() if (name.lower(), checksum) not in sums):
        raise InputError(
            f"{target / changed[0]} is not as foveate wrote it, and will not be overwritten. Choose another name"
        )
    # Before the new files, one of which may have such a name in another letter case.
    for stale in (target / name for name in ours.keys() - names):
        if full_path(stale).is_relative_to(full_path(target)):
            stale.unlink(missing_ok=True)
    target.mkdir(parents=True, exist_ok=True)
    written = []
    for name, make in entries:
        content = make()
        written.append(os.fsencode(name) + b"\0" + _checksum(content) + b"\0")
        # Listed before it is written, so that after an interruption the next export knows it for its own.
        with listing.open("ab") as stream:
            stream.write(written[-1])
        write_whole(target / name, content)
    write_whole(listing, b"".join(written))


def _checksum(content: bytes) -> bytes:
    return b"%d-%08x" % (len(content), zlib.crc32(content))


def _names_in(file: Path) -> list[str]:
    with zipfile.ZipFile(file) as archive:
        return archive.namelist()
