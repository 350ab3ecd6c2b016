"""Names as people type them: in another letter case, or another Unicode form."""

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class FileFinder:
    """It lists each folder once, however many names are looked up there."""

    def __init__(self) -> None:
        self._spellings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: Path) -> list[Path]:
        """The file itself if it exists, or else every file whose path is spelt alike."""
        if os.path.exists(written):
            return [written]
        if written.parent == written:
            return []
        return [
            folder / name
            for folder in self.find(written.parent)
            for name in self._listed(folder).get(folded(written.name), [])
        ]

    def _listed(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._spellings:
            self._spellings[folder] = defaultdict(list)
            with suppress(OSError, ValueError):
                for name in sorted(os.listdir(folder)):
                    self._spellings[folder][folded(name)].append(name)
        return self._spellings[folder]
