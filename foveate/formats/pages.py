"""Self-contained HTML, in which users' text stays text."""

import base64
import io
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from foveate.core.boxes import Box, checked_box
from foveate.core.errors import InputError
from foveate.core.model import Picture
from foveate.core.results import CUT_SHORT, PROVISIONAL, Hit, SearchResult
from foveate.formats.outputs import save
from foveate.imaging.example import Example
from foveate.imaging.pictures import ImageLike, fitted, open_picture
from foveate.imaging.video.reader import Frame, clock_time

MOST_ON_A_SHEET = 300


def readable(name: str | os.PathLike[str]) -> str:
    """A file name fit to show: stray bytes and control characters are spelled out."""
    text = os.fsencode(name).decode(errors="backslashreplace")
    return "".join(c if c.isprintable() or c in "\u00a0\u202f\u3000\u200c\u200d" else ascii(c)[1:-1] for c in text)


def jpeg(photo: Picture, long_side: int) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(photo.view(fitted(photo.size, min(long_side, max(photo.size))))).save(encoded, "JPEG", quality=82)
    return encoded.getvalue()


def picture_of_hit(hit: Hit) -> ImageLike:
    return hit.path if hit.time is None else Frame(hit.path, hit.time)


def data_uri(content: bytes, kind: str = "image/jpeg") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def figure(image: ImageLike, boxes: Sequence[Box] = (), long_side: int = 420) -> dict[str, Any]:
    """What the `picture` macro of the templates draws. A file that has gone leaves a gap, not an error."""
    try:
        photo = open_picture(image)
        return {"uri": data_uri(jpeg(photo, long_side)), "size": photo.size, "boxes": boxes}
    except InputError:
        return {"uri": None, "size": (4, 3), "boxes": ()}


def render(template: str, package: str = "foveate.formats", **values: Any) -> str:
    page: str = _templates(package).get_template(template).render(**values)
    return page


def write_sheet(result: SearchResult, folder: Path, examples: Sequence[Example], file: Path) -> None:
    """A contact sheet of the hits, with their boxes."""
    queries = [
        figure(image, [] if box is None else [checked_box(box, open_picture(image).size)]) for image, box in examples
    ]
    shown = [
        (hit, figure(picture_of_hit(hit), hit.boxes), rank) for rank, hit in enumerate(result.hits[:MOST_ON_A_SHEET], 1)
    ]
    save(
        file,
        render(
            "sheet.html",
            result=result,
            folder=folder,
            queries=queries,
            shown=shown,
            provisional=PROVISIONAL,
            cut_short=CUT_SHORT,
        ),
    )


@cache
def _templates(package: str) -> Any:
    import jinja2  # Most commands write no page, and need not wait for it.

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("foveate.formats")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"readable": readable, "clock_time": clock_time}
    return environment
