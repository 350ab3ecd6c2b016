"""Commands on a folder of images."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

import foveate
from foveate.cli import options as shared
from foveate.cli.output import counted, print_json, print_table, progress_bar, remark, remark_skipped, shown
from foveate.core.errors import InputError

if TYPE_CHECKING:
    from foveate import Collection, Hit, SearchResult, UpdateReport

COUNTS = ("added", "changed", "moved", "removed", "unchanged", "encoded")


def index(
    folder: shared.Folder,
    index: shared.Index = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    settings: shared.Settings = None,
    threads: shared.Threads = None,
    ray: shared.Ray = None,
    as_json: shared.Json = False,
) -> None:
    """Encode the images that are new or changed."""
    with foveate.Collection(folder, index, threads=threads, **shared.specs(settings, model=model)) as photos:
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


def search(
    folder: shared.Folder,
    query: Annotated[Path | None, Argument(metavar="QUERY", help="The image to look for.")] = None,
    box: shared.BoxText = None,
    text: shared.Text = None,
    top: Annotated[int | None, Option(metavar="N", help="How many hits.  [default: 10]")] = None,
    every: Annotated[bool, Option("--all", help="Every match, and no weak hit.")] = False,
    min_score: Annotated[float | None, Option(metavar="S", help="Leave out hits below this score.")] = None,
    refine: Annotated[
        int | None, Option(metavar="N", help="Send explorers into the first N hits.  [default: 24]")
    ] = None,
    examples: Annotated[Path | None, Option(metavar="FILE.csv", help="More examples: file,x,y,w,h,like.")] = None,
    no_update: Annotated[bool, Option("--no-update", help="Search the index as it stands.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a contact sheet.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write the hits as .csv, or as COCO .json.")] = None,
    as_json: shared.Json = False,
    index: shared.Index = None,
    model: shared.Model = shared.DEFAULT_MODEL,
    coordinator: shared.Policy = "rank-order",
    emission: shared.Policy = "fire-time",
    explorer: shared.Policy = "guided",
    recogniser: shared.Recogniser = None,
    settings: shared.Settings = None,
    deadline_ms: Annotated[float | None, Option(metavar="MS", help="Stop at this virtual time.")] = None,
    seed: shared.Seed = 0,
    trace: shared.Trace = None,
    threads: shared.Threads = None,
) -> None:
    """Find an image, the thing in a box, or what words say, across a folder."""
    from foveate.collection.searching.refining import usual_depth
    from foveate.core.results import CUT_SHORT, PROVISIONAL
    from foveate.formats.examples import read_examples
    from foveate.formats.exporting import check_export
    from foveate.formats.pages import write_sheet
    from foveate.formats.saving import check_destination, check_outputs

    if every and top is not None:
        raise InputError("give --top or --all, not both")
    if query is None and ((examples is None and text is None) or box):
        raise InputError("name the QUERY image to look for, or say what with --text")
    for file in filter(None, (html, trace)):
        check_destination(file)
    if export:
        check_export(export)
    check_outputs(filter(None, (html, export, trace)), (query, examples))
    plugins = shared.specs(
        settings, model=model, coordinator=coordinator, emission=emission, explorer=explorer, recogniser=recogniser
    )
    with foveate.Collection(folder, index, plugins.pop("model"), threads) as photos:
        like, unlike = read_examples(examples, photos.folder) if examples else ([], [])
        like = [foveate.Example(query, box), *like] if query else like
        options: dict[str, Any] = plugins | {
            "top": None if every else 10 if top is None else top,
            "refine": usual_depth(photos.model, plugins["explorer"], plugins.get("recogniser"))
            if refine is None
            else refine,
        }
        options |= {"text": text, "min_score": min_score, "unlike": unlike, "deadline_ms": deadline_ms, "seed": seed}
        photos.check(like, **options)
        if not no_update:
            update_if_writable(photos)
        result = photos.search(like, trace=trace or False, **options)
        if not result.hits:
            remark("Nothing was found." if photos.images() else f"There are no images in {folder}.")
    if html:
        write_sheet(result, photos.folder, like, text, html)
    if export:
        foveate.export(result, export, photos.folder)
    remark_skipped(result.skipped, "Could not look inside")
    if as_json:
        print_json(result.as_dict())
    else:
        _print_hits(result, photos.folder, folder)
        if result.hits and all(hit.weak for hit in result.hits):
            remark("Nothing matches well. These are the nearest.")
        if result.truncated:
            remark(CUT_SHORT)
        if result.provisional:
            remark(PROVISIONAL)


def serve(
    folder: shared.Folder,
    port: Annotated[int | None, Option(metavar="N", help="By default 8417, or the next free one.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    labels: shared.LabelsFile = None,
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
    with foveate.Collection(folder, index, plugins.pop("model"), threads) as photos:
        explorer_and_recogniser(plugins["explorer"], plugins.get("recogniser"), "instances")
        for kind in ("coordinator", "emission"):
            require(resolve(kind, plugins[kind]), photos.model)
        server.serve(foveate.Labelling(photos, labels), plugins, port, announce)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the photos and the contact sheet go.")] = Path(
        "foveate-demo"
    ),
    model: shared.Model = shared.DEFAULT_MODEL,
) -> None:
    """Compose a small collection, and find a cat in it by a box, and a cup in words."""
    import shlex

    from foveate.demo.composing import compose_demo
    from foveate.plugins.registry import resolve

    folder, things = compose_demo(out / "photos")
    cats = [thing for thing in things if thing.label == "cat"]
    query, box, sheet = folder / cats[0].file, str(cats[0].box), out / "hits.html"
    chosen = [] if model == shared.DEFAULT_MODEL else ["--model", model]

    def show(*arguments: object) -> None:
        remark(f"  foveate {shlex.join(map(str, ['search', folder, *arguments, *chosen]))}")

    remark(f"A cat is planted in {len(cats)} of the photos in {folder}. Running:")
    show(query, "--box", box, "--top", len(cats), "--html", sheet)
    search(folder, query, box, top=len(cats), html=sheet, model=model)
    if hasattr(resolve("model", model), "words"):
        words, second = "a cup of coffee", out / "words.html"
        remark("A cup is planted in as many. With no example at all:")
        show("--text", words, "--all", "--html", second)
        search(folder, text=words, every=True, html=second, model=model)
    remark(f"Open the pages in {out} to see the boxes, or try: foveate serve {shlex.quote(str(folder))}")


def update_if_writable(photos: Collection) -> None:
    from foveate.store.database import UnwritableIndexError

    try:
        _update(photos)
    except UnwritableIndexError as error:
        if not photos.images():
            raise
        remark(f"The index is searched as it stands, without the latest changes: {error}.")


def _update(photos: Collection, ray: str | None = None) -> UpdateReport:
    with progress_bar("Indexing", "images") as progress:
        report = photos.update(progress, ray)
    remark_skipped(report.skipped)
    return report


def _print_hits(result: SearchResult, root: Path, as_typed: Path) -> None:
    rows = [
        (rank, f"{hit.score:.3f}", hit.box or "", _notes(hit), shown(as_typed / hit.path.relative_to(root)))
        for rank, hit in enumerate(result.hits, 1)
    ]
    print_table(("#", "score", "box", "notes", "file"), rows)


def _notes(hit: Hit) -> str:
    notes = ["example"] if hit.example else ["same item"] if hit.verified else ["weak"] if hit.weak else []
    if len(hit.boxes) > 1:
        notes.append(f"{len(hit.boxes)} boxes")
    if hit.similar is not None:
        notes.append(f"{'similar' if hit.similar else 'not similar'} after {counted(hit.foas_heard, 'FOA')}")
    return ", ".join(notes)
