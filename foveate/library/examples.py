"""Examples and counter-examples listed in a CSV file."""

from pathlib import Path

from foveate.core.boxes import checked_box
from foveate.core.errors import InputError, unknown
from foveate.library.searching import Example
from foveate.library.tables import read_table
from foveate.vision.pictures import open_picture

COLUMNS = ("file", "x", "y", "w", "h", "like", "note")
IGNORED = ("", "rank", "score", "verified")
"""So that an export can be given back."""
YES, NO = {"", "yes", "y", "true", "1", "like"}, {"no", "n", "false", "0", "unlike"}


def read_examples(file: Path, folder: Path) -> tuple[list[Example], list[Example]]:
    """Columns: file[,x,y,w,h][,like]. A path is relative to the CSV file, or else to the collection."""
    like: list[Example] = []
    unlike: list[Example] = []
    rows = read_table(file, ["file"])
    # A misspelt `like` would otherwise turn every counter-example into an example.
    if strange := sorted({name for row in rows for name in row.cells} - {*COLUMNS, *IGNORED}):
        raise InputError(f"{file}: {unknown('column', strange[0], COLUMNS)}")
    for row in rows:
        verdict = row.cells.get("like", "").lower()
        if verdict not in YES | NO:
            raise InputError(f"{row.place}: `like` must be yes or no, not {row.cells['like']!r}")
        places = {(base / row.file()).resolve() for base in (file.parent, folder) if (base / row.file()).exists()}
        if len(places) != 1:
            problem = (
                "is both beside the CSV file and in the collection. Give its full path" if places else "does not exist"
            )
            raise InputError(f"{row.place}: {row.file()} {problem}")
        image, box = places.pop(), row.box()
        try:
            checked = box and checked_box(box, open_picture(image).size)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error
        (like if verdict in YES else unlike).append(Example(image, checked or None))
    return like, unlike
