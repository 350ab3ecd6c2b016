"""A trace as JSON lines: a header, and then an event on each line."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from foveate.core.boxes import Box, numbers
from foveate.core.errors import InputError
from foveate.core.members import Member
from foveate.core.model import Picture
from foveate.core.trace import Event, Trace, TraceHeader
from foveate.formats.outputs import save
from foveate.imaging.pictures import Crop, ImageLike, open_picture
from foveate.imaging.video.reader import Frame

VERSION = 2
"""Version 1 had no header, and no scores."""
RUN_KEYS = ("configuration", "seed", "case")
"""A study's file holds several traces, and each of its lines has these too."""
NAME_ROUNDING = 0.005
"""A frame's name rounds its time, perhaps down by this many seconds, and so into the frame before."""


def trace_rows(trace: Trace) -> Iterator[dict[str, Any]]:
    """The header has the keys that every event has, so a reader that goes by `kind` can pass over it."""
    if header := trace.header:
        kept = {name: value for name, value in vars(header).items() if name != "pictures"}
        yield {"time_ms": 0, "kind": "trace", "image": "", "version": VERSION} | kept
    yield from (event.as_dict() for event in trace)


def write_trace(trace: Trace, file: Path) -> None:
    save(file, "".join(json.dumps(row) + "\n" for row in trace_rows(trace)))


def read_traces(file: Path) -> list[Trace]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            return traces_of(lines, str(file))
    except UnicodeError:
        raise InputError(f"{file} is no trace: it is not UTF-8 text") from None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def traces_of(rows: Iterable[str | dict[str, Any]], source: str) -> list[Trace]:
    """Each header begins a trace. A row may still be a line of JSON."""
    # A page cannot read NaN or infinity as JSON, so they are parsed with `int`, which refuses them.
    events, decoder, traces = TypeAdapter(Event), json.JSONDecoder(parse_constant=int), list[Trace]()
    for number, given in enumerate(rows, 1):
        if isinstance(given, str) and not given.strip():
            continue
        try:
            row = {
                k: v
                for k, v in (decoder.decode(given) if isinstance(given, str) else given).items()
                if k not in RUN_KEYS
            }
            if (kind := row["kind"]) == "trace" or not traces:
                traces.append(Trace(header=_header(row if kind == "trace" else {"version": 1}, source)))
            else:
                traces[-1].append(events.validate_python(row))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{source}, line {number}: `{first['loc'][0]}` is wrong. {first['msg']}") from None
        except InputError:
            raise
        except (ValueError, KeyError, AttributeError, RecursionError):
            raise InputError(f"{source}, line {number}: this is no event of a trace") from None
    if not traces:
        raise InputError(f"{source} holds no trace")
    return traces


def _header(row: dict[str, Any], source: str) -> TraceHeader:
    if (version := row.get("version")) != VERSION:
        raise InputError(
            f"{source} is a trace of version {version!r}, and this foveate plays version {VERSION}. "
            "Trace the search again"
        )
    return TypeAdapter(TraceHeader).validate_python(row | {"pictures": {}})


def name_in_trace(image: ImageLike, otherwise: str, pictures: dict[str, ImageLike]) -> str:
    """An image that is no file is put in `pictures`, under the name `otherwise`."""
    if isinstance(image, Frame):
        return Member(b"", time=image.time).named(os.path.abspath(image.video))
    if isinstance(image, str | os.PathLike):
        return os.path.abspath(image)
    pictures[otherwise] = image
    return otherwise


def picture_named(name: str, header: TraceHeader) -> Picture | None:
    """The photo, tile or frame that a trace calls so. None if it can no longer be read."""
    file, _, part = name.rpartition("#")
    with suppress(InputError, ValueError, StopIteration):
        if name in header.pictures:
            return open_picture(header.pictures[name])
        if not file or os.path.exists(Path(header.folder, name)):
            return open_picture(Path(header.folder, name))
        if part.startswith("t="):
            return open_picture(Frame(Path(header.folder, file), float(part[2:]) + NAME_ROUNDING))
        return Crop(open_picture(Path(header.folder, file)), Box(*numbers(part, "a tile", "X,Y,W,H")))
    return None
