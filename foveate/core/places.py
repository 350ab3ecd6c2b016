"""Paths: a user's, and where foveate keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def full_path(path: str | os.PathLike[str], beside: str | os.PathLike[str] = "") -> Path:
    """Unlike pathlib's, these functions never raise over an odd name."""
    return Path(os.path.realpath(os.path.join(beside, os.path.expanduser(path))))


def cache_folder() -> Path:
    return full_path(os.environ.get("FOVEATE_CACHE") or platformdirs.user_cache_path("foveate"))
