"""Commands on a folder of images."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option, confirm

import foveate
from foveate.cli import options as shared
from foveate.cli.output import (
    counted,
    print_json,
    print_paths,
    progress_bar,
    remark,
    remark_skipped,
    shown,
)
from foveate.core.errors import InputError

if TYPE_CHECKING:
    from foveate import Collection, UpdateReport

COUNTS = ("added", "changed", "moved", "removed", "unchanged", "encoded")


def index(
    folder: shared.Folder,
    index: shared.Index = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
    ray: shared.Ray = None,
    no_videos: shared.NoVideos = False,
    as_json: shared.Json = False,
) -> None:
    """Encode the images and videos that are new or changed."""
    with foveate.Collection(
        folder, index, threads=threads, videos=not no_videos, **shared.specs(settings, model=model)
    ) as photos:
        report = _update(photos, ray)
    if as_json:
        skipped = [{"path": str(path), "reason": reason} for path, reason in report.skipped]
        print_json(vars(report) | {"skipped": skipped, "index": str(photos.index)})
    else:
        print(", ".join(f"{getattr(report, name)} {name}" for name in COUNTS) + f", {len(report.skipped)} skipped")


def prune(
    folder: shared.Folder,
    index: shared.Index = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask, even if most of them would go.")] = False,
) -> None:
    """Delete the encodings of files that were missing at the last update, and of edited models."""

    def ask(gone: int, total: int) -> bool:
        doubt = (
            f"{gone} of {counted(total, 'encoding')} would be deleted. Is the drive with {shown(folder)} plugged in?"
        )
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError(f"{doubt} Nothing was deleted. To go ahead, give --yes")
        return confirm(f"{doubt} Delete them?", err=True)

    with foveate.Collection(folder, index) as photos:
        print(f"Deleted {counted(photos.prune(None if yes else ask), 'encoding')}.")


def duplicates(
    folder: shared.Folder,
    paths: Annotated[bool, Option("--paths", help="Print only the files that are not their group's best.")] = False,
    null: shared.Null = False,
    as_json: shared.Json = False,
    no_videos: shared.NoVideos = False,
    index: shared.Index = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
) -> None:
    """List the groups of copies, re-saves, resizes and crops, the best file first. Nothing is deleted."""
    shared.check_one_listing(paths or null, as_json)
    with foveate.Collection(
        folder, index, shared.specs(settings, model=model)["model"], threads, not no_videos
    ) as photos:
        update_if_writable(photos)
        with progress_bar("Comparing", "pairs") as progress:
            groups = photos.duplicates(progress)
    typed = [[folder / path.relative_to(photos.folder) for path in group] for group in groups]
    if as_json:
        print_json({"groups": [list(map(str, group)) for group in groups]})
    elif paths or null:
        print_paths([path for group in typed for path in group[1:]], null)
    elif groups:
        print("\n\n".join("\n  ".join(map(shown, group)) for group in typed))
    remark(f"{counted(sum(len(group) - 1 for group in groups), 'duplicate')}, in {counted(len(groups), 'group')}.")


def serve(
    folder: shared.Folder,
    port: Annotated[int | None, Option(metavar="N", help="By default as last time, or from 8417 up.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    labels: shared.LabelsFile = None,
    no_videos: shared.NoVideos = False,
    index: shared.Index = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    coordinator: shared.Policy = "rank-order",
    emission: shared.Policy = "fire-time",
    explorer: shared.Policy = "guided",
    recogniser: shared.Recogniser = None,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
) -> None:
    """Open a page on which you drag a box, watch the search, and review labels."""
    import threading

    from foveate.plugins.registry import explorer_and_recogniser, require, resolve
    from foveate.web import server
    from foveate.web.key import open_privately

    def announce(address: str) -> None:
        print(address, flush=True)
        remark(f"Serving {shown(folder)} on this machine, to whoever has that address. Press Ctrl-C to stop.")
        if not no_browser:
            threading.Thread(target=open_privately, args=[address], daemon=True).start()

    plugins = shared.specs(
        settings, model=model, coordinator=coordinator, emission=emission, explorer=explorer, recogniser=recogniser
    )
    with foveate.Collection(folder, index, plugins.pop("model"), threads, not no_videos) as photos:
        explorer_and_recogniser(plugins["explorer"], plugins.get("recogniser"), "instances")
        for kind in ("coordinator", "emission"):
            require(resolve(kind, plugins[kind]), photos.model)
        server.serve(foveate.Labelling(photos, labels), plugins, port, announce)


def update_if_writable(photos: Collection) -> None:
    from foveate.store.database import UnwritableIndexError

    try:
        _update(photos)
    except UnwritableIndexError as error:
        if not photos.part.files.part(0, 1):
            raise
        remark(f"The index is searched as it stands, without the latest changes: {error}.")


def _update(photos: Collection, ray: str | None = None) -> UpdateReport:
    with progress_bar("Indexing", "images") as progress:
        report = photos.update(progress, ray)
    remark_skipped(report.skipped)
    return report
