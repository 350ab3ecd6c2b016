"""Commands on a folder of images."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, confirm

import foveate
from foveate.cli import options as shared
from foveate.cli.output import (
    counted,
    print_json,
    print_paths,
    print_table,
    progress_bar,
    remark,
    remark_skipped,
    shown,
)
from foveate.core.errors import InputError

if TYPE_CHECKING:
    from foveate import Collection, ComparedFile, UpdateReport

COUNTS = ("added", "changed", "moved", "removed", "unchanged", "encoded")


def index(
    folder: shared.Folder,
    index: shared.Index = None,
    model: shared.Model = None,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
    ray: shared.Ray = None,
    no_videos: shared.NoVideos = False,
    exclude: shared.Exclude = None,
    as_json: shared.Json = False,
) -> None:
    """Encode the images and videos that are new or changed."""
    with foveate.Collection(
        folder, index, threads=threads, videos=not no_videos, exclude=exclude, **shared.specs(settings, model=model)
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
    paths: Annotated[bool, Option("--paths", help="Print only the spare files.")] = False,
    null: shared.Null = False,
    as_json: shared.Json = False,
    no_videos: shared.NoVideos = False,
    exclude: shared.Exclude = None,
    index: shared.Index = None,
    model: shared.Model = None,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
) -> None:
    """List the files that another holds whole, and those that are only related. Nothing is deleted."""
    from foveate.duplicates.finder import spare_groups

    shared.check_one_listing(paths or null, as_json)
    with foveate.Collection(
        folder, index, threads=threads, videos=not no_videos, exclude=exclude, **shared.specs(settings, model=model)
    ) as photos:
        update_if_writable(photos)
        with progress_bar("Comparing", "pairs") as progress:
            found = photos.compare_files(progress)

    def typed(path: Path) -> Path:
        return folder / path.relative_to(photos.folder)

    groups = [
        [replace(f, path=typed(f.path), held_by=f.held_by and typed(f.held_by)) for f in group] for group in found
    ]
    files = [file for group in groups for file in group]
    spare = [file.path for file in files if file.role == "spare"]
    if as_json:
        compared = [[file.as_dict() for file in group] for group in groups]
        print_json({"groups": [list(map(str, group)) for group in spare_groups(groups)], "compared": compared})
    elif paths or null:
        print_paths(spare, null)
    elif groups:
        rows = [row for group in groups for row in (*map(_compared_row, group), ("",) * 6)]
        print_table(("", "why", "pixels", "size", "date", "file"), rows[:-1])
    related = sum(file.role == "related" for file in files)
    remark(f"{counted(len(spare), 'spare file')} and {related} related, in {counted(len(groups), 'group')}.")


def _compared_row(file: ComparedFile) -> tuple[str, ...]:
    """A spare file is set in under the one that holds it."""
    pixels = "{}×{}".format(*file.size) if file.size else ""
    date = f"{file.date:%Y-%m-%d %H:%M}" if file.date else ""
    role = f"  {file.role}" if file.held_by else file.role
    return role, file.reason, pixels, f"{-(-file.length // 1000):,} kB", date, shown(file.path)


def serve(
    folder: shared.Folder,
    port: Annotated[int | None, Option(metavar="N", help="By default as last time, or from 8417 up.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    labels: shared.LabelsFile = None,
    no_videos: shared.NoVideos = False,
    exclude: shared.Exclude = None,
    index: shared.Index = None,
    model: shared.Model = None,
    detector: shared.Detector = None,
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
        settings,
        model=model,
        detector=detector,
        coordinator=coordinator,
        emission=emission,
        explorer=explorer,
        recogniser=recogniser,
    )
    with foveate.Collection(
        folder, index, threads=threads, videos=not no_videos, exclude=exclude, **shared.networks(plugins)
    ) as photos:
        explorer_and_recogniser(plugins["explorer"], plugins.get("recogniser"), "instances")
        for kind in ("coordinator", "emission"):
            require(resolve(kind, plugins[kind]), photos.model)
        server.serve(photos, foveate.Labelling(photos, labels), plugins, port, announce)


def update_if_writable(photos: Collection) -> None:
    from foveate.store.catalogue.database import UnwritableIndexError

    try:
        _update(photos)
    except UnwritableIndexError as error:
        if not photos.files.part(0, 1):
            raise
        remark(f"The index is searched as it stands, without the latest changes: {error}.")


def _update(photos: Collection, ray: str | None = None) -> UpdateReport:
    with progress_bar("Indexing", "images") as progress:
        report = photos.update(progress, ray)
    if photos.exclude:
        remark(f'Left out: {shown(", ".join(photos.exclude))}. To index everything, give --exclude="".')
    remark_skipped(report.skipped)
    return report
