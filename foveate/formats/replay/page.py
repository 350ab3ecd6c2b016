"""From one trace, or two side by side, to a page that needs nothing else."""

import base64
import hashlib
import html
import math
import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from foveate.core.cores import cores, in_order
from foveate.core.errors import InputError
from foveate.core.trace import Event, Trace, TraceHeader, team_label
from foveate.formats.outputs import save
from foveate.formats.pages import data_uri, jpeg, readable, render
from foveate.formats.replay.thinning import images_by_interest, spread_of, thinned
from foveate.formats.traces import picture_named

SCRIPTS = ("elements.js", "run.js", "charts.js", "pictures.js", "differences.js", "key.js", "player.js")
MOST_PICTURES = 48
"""Of each trace. The other images are shown by name."""
THUMBNAIL, SCENE = 320, 900
HITS_KEPT = 10
NOTEBOOK_HEIGHT = 900
MOST_TOTALS = 5000
Pictures = dict[object, dict[str, Any] | None]


class Replay(NamedTuple):
    html: str

    def __repr__(self) -> str:
        return f"<Replay of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and keys leave the notebook alone."""
        style, page = f"width: 100%; height: {NOTEBOOK_HEIGHT}px; border: 0", html.escape(self.html)
        return f'<iframe title="Replay" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class Replayable:
    """A result that may have a trace."""

    trace: Trace

    def replay(self, file: str | os.PathLike[str] | None = None, beside: "Replayable | None" = None) -> Replay:
        """A page that plays the trace, and that of another result `beside` it. A notebook shows what is returned."""
        if not all(each.trace.header for each in (self, beside or self)):
            raise InputError("there is no trace to replay. Search or explore with trace=True")
        page = replay_page([self.trace, *([beside.trace] if beside else [])])
        if file is not None:
            save(Path(file), page)
        return Replay(page)


def replay_page(traces: Sequence[Trace], focus: Sequence[str] = (), labels: Sequence[str] = ()) -> str:
    """The first of `focus` that a trace knows is the image that it shows at first."""
    if not 1 <= len(traces) <= 2:
        raise InputError(f"a replay shows one trace, or two side by side, not {len(traces)}")
    pictures: Pictures = {}
    runs = [_run(trace, focus, pictures) for trace in traces]
    for run, label in zip(runs, labels, strict=False):
        run["label"] = readable(label)
    data = {"runs": runs, "pictures": list(pictures.values())}
    return render("replay.html", "foveate.formats.replay", data=data, policy=content_policy(), **_assets())


@cache
def content_policy() -> str:
    """Only the page's own script may run, and nothing may be fetched."""
    digest = base64.b64encode(hashlib.sha256(_assets()["script"].encode()).digest()).decode()
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


@cache
def _assets() -> dict[str, str]:
    def text(name: str) -> str:
        return (files("foveate.formats.replay") / "templates" / name).read_text(encoding="utf-8")

    return {"script": "\n".join(map(text, SCRIPTS)), "style": text("replay.css")}


def _run(trace: Trace, focus: Sequence[str], pictures: Pictures) -> dict[str, Any]:
    """Images become numbers, and lose the folders that lead to the collection. `pictures` gains those that it lacks."""
    header = trace.header
    assert header
    everyone = images_by_interest(trace, focus)
    events, kept = thinned(trace, everyone if header.task == "search" else spread_of(everyone, MOST_PICTURES))
    hits = header.hits[:HITS_KEPT] if header.task == "search" else [hit for hit in header.hits if hit.image in kept]
    names = list(dict.fromkeys([*kept, *(hit.image for hit in hits), *filter(None, [header.example])]))
    _add_pictures([*kept[:MOST_PICTURES], *filter(None, [header.example])], header, pictures)
    numbers, places = {name: n for n, name in enumerate(names)}, {key: n for n, key in enumerate(pictures)}
    return {
        "label": readable(" · ".join(header.policies) if header.task == "search" else team_label(header.policies)),
        "task": header.task,
        "policies": list(map(readable, header.policies)),
        "text": header.text,
        "example": numbers.get(header.example or ""),
        "box": header.box,
        "cutOff": header.cut_off,
        "focus": next((numbers[name] for name in focus if name in kept), None),
        "images": [{"name": _shown(name), "picture": places.get(_source(name, header))} for name in names],
        "hits": [hit._asdict() | {"image": numbers[hit.image]} for hit in hits],
        "leftOut": [numbers[name] for name in _left_out(events, header)],
        "events": [event.as_dict() | {"image": numbers.get(event.image)} for event in events],
        "totals": _totals(trace),
        "thinned": len(kept) < len(everyone) or len(events) < sum(event.kind != "expand" for event in trace),
        "whole": {"events": len(trace), "images": len(everyone), "kept": len(kept)},
    }


def _add_pictures(names: list[str], header: TraceHeader, pictures: Pictures) -> None:
    def encoded(name: str) -> dict[str, Any] | None:
        try:
            picture = picture_named(name, header)
            side = SCENE if header.task == "explore" or name == names[0] else THUMBNAIL
            return {"uri": data_uri(jpeg(picture, side)), "size": picture.size} if picture else None
        except InputError:
            return None

    new = [name for name in dict.fromkeys(names) if _source(name, header) not in pictures]
    pictures.update(zip((_source(name, header) for name in new), in_order(encoded, new, cores()), strict=True))


def _source(name: str, header: TraceHeader) -> object:
    """Equal for two traces' images only if they are the same, though each may give its own pixels one name."""
    return id(header.pictures[name]) if name in header.pictures else Path(header.folder, name)


def _left_out(events: Sequence[Event], header: TraceHeader) -> list[str]:
    """Those whose files score well enough to be listed, and are not: counter-examples, and what words keep out."""
    listed = {name for hit in header.hits for name in (hit.image, hit.image.rpartition("#")[0]) if name}
    least = min((hit.score for hit in header.hits), default=math.inf)
    scores = {event.image: event.score for event in events if event.score is not None}
    unlisted = (name for name in scores if name not in listed and name.rpartition("#")[0] not in listed)
    return [name for name in unlisted if scores[name] > round(least, 4)]


def _totals(trace: Sequence[Event]) -> dict[str, list[float]]:
    """Running counts over the whole trace, thinned or not."""
    counts = dict.fromkeys(("wake", "emit", "delay", "look", "fixate"), 0)
    rows: dict[float, tuple[int, ...]] = {0: tuple(counts.values())}
    for event in trace:
        if event.kind in counts:
            counts[event.kind] += 1
        rows[event.time_ms] = tuple(counts.values())
    times = sorted(rows)[:: -(len(rows) // MOST_TOTALS + 1)][::-1]
    return {"time_ms": times} | {kind: [rows[time][place] for time in times] for place, kind in enumerate(counts)}


def _shown(name: str) -> str:
    return readable(PurePath(name).name if os.path.isabs(name) else name)
