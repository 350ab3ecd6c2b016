"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foveate.core.errors import InputError, unknown

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A folder of photos and videos.")]
Index = Annotated[Path | None, Option(metavar="DIR", help="Keep the index here, not in your cache folder.")]
LabelsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Keep concepts and decisions here, not in your data folder.")
]
Model = Annotated[
    str | None,
    Option(metavar="NAME", help="By default the index's own, or else dinov2-siglip2. See `foveate plugins`."),
]
Detector = Annotated[str | None, Option(metavar="NAME", help="What boxes the objects. By default, owlvit.")]
Policy = Annotated[str, Option(metavar="NAME", help="A name, module:Class or file.py:Class.")]
Recogniser = Annotated[str | None, Option(metavar="NAME", help="What judges each fixation. See `foveate plugins`.")]
Text = Annotated[str | None, Option(metavar="WORDS", help="Say what to look for.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter, such as model.size=448.")
]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help='Leave out this subfolder or pattern, now and later. May be repeated; "" clears it.'),
]
NoVideos = Annotated[bool, Option("--no-videos", help="Leave videos out.")]
Null = Annotated[bool, Option("-0", "--null", help="As --paths, with a NUL after each, for xargs -0.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
BoxText = Annotated[str | None, Option(metavar="X,Y,W,H", help="The thing, in pixels of the upright image.")]
Threads = Annotated[int | None, Option(metavar="N", help="Use at most this many cores.")]
Seed = Annotated[int, Option(metavar="N", help="Seed for policies that draw at random.")]
Trace = Annotated[Path | None, Option(metavar="FILE", help="Write every event as JSON lines, for `foveate replay`.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster: `local`, or HOST:PORT.")]


def networks(plugins: dict[str, Any]) -> dict[str, Any]:
    """Takes those that a Collection is opened with out of the plug-ins. The others are a search's options."""
    return {kind: plugins.pop(kind, None) for kind in ("model", "detector")}


def check_one_listing(paths: bool, as_json: bool) -> None:
    if paths and as_json:
        raise InputError("give --paths or --json, not both")


def assignments(settings: list[str] | None) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings or []]
    for key, equals, _ in pairs:
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, such as model.size=448, not {key!r}")
    return {key.strip(): value.strip() for key, _, value in pairs}


def specs(settings: list[str] | None, **names: str | None) -> dict[str, Any]:
    """Each named plug-in with its `--set` parameters."""
    found: dict[str, Any] = {kind: {"name": name} if name else {} for kind, name in names.items()}
    for key, value in assignments(settings).items():
        kind, *path = key.split(".")
        if kind not in found:
            raise InputError(f"--set {key}: {unknown('plug-in kind', kind, found)}")
        *outer, last = path or ["name"]
        place = found[kind]
        for part in outer:
            if not isinstance(place := place.setdefault(part, {}), dict):
                raise InputError(f"--set {key}: {part} is set twice")
        place[last] = value
    return {kind: spec for kind, spec in found.items() if spec}
