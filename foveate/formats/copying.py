"""Copying hits into a folder, without ever writing over a file."""

import filecmp
import shutil
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from foveate.core.errors import InputError
from foveate.core.places import full_path


def check_copy_folder(target: Path, searched: Sequence[Path]) -> None:
    if target.exists() and not target.is_dir():
        raise InputError(f"cannot copy to {target}: it is not a folder")
    for folder in searched:
        if full_path(target).is_relative_to(folder):
            raise InputError(f"{target} would put copies among the photos. Choose a folder outside {folder}")


def copy_into(target: Path, files: Iterable[Path]) -> int:
    """A name that is taken gets a number, and a file that is there already is left. Returns how many were copied."""
    target.mkdir(parents=True, exist_ok=True)
    return sum(_copied(file, target) for file in files)


def _copied(file: Path, folder: Path) -> bool:
    for number in count(1):
        copy = folder / (file.name if number == 1 else f"{file.stem} ({number}){file.suffix}")
        try:
            copy.touch(exist_ok=False)
        except FileExistsError:
            if copy.is_file() and filecmp.cmp(file, copy, shallow=False):
                return False
        else:
            break
    try:
        shutil.copy2(file, copy)
    except BaseException as error:
        copy.unlink()
        if isinstance(error, OSError):
            raise InputError(f"cannot copy {file} to {folder}: {error.strerror}") from error
        raise
    return True
