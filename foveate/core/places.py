"""Paths: a user's, and where foveate keeps its own files."""

import hashlib
import os
from pathlib import Path

import platformdirs


def full_path(path: str | os.PathLike[str], beside: str | os.PathLike[str] = "") -> Path:
    """Unlike pathlib's, these functions never raise over an odd name."""
    return Path(os.path.realpath(os.path.join(beside, os.path.expanduser(path))))


def cache_folder() -> Path:
    return full_path(os.environ.get("FOVEATE_CACHE") or platformdirs.user_cache_path("foveate"))


def data_folder() -> Path:
    """For the user's own work, which no cleaner may take for a cache."""
    return full_path(os.environ.get("FOVEATE_DATA") or platformdirs.user_data_path("foveate"))


def folder_key(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:20]
