"""The command that searches."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import foveate
from foveate.cli import options as shared
from foveate.cli.collection import update_if_writable
from foveate.cli.output import (
    counted,
    print_json,
    print_paths,
    print_table,
    remark,
    remark_skipped,
    shown,
)
from foveate.core.errors import InputError

if TYPE_CHECKING:
    from foveate import Collection, Hit, SearchResult


def search(
    folder: shared.Folder,
    query: Annotated[Path | None, Argument(metavar="QUERY", help="The image to look for.")] = None,
    box: shared.BoxText = None,
    text: shared.Text = None,
    without: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Keep out the photos that show this. May be repeated.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="How many hits.  [default: 10]")] = None,
    every: Annotated[bool, Option("--all", help="Every match, and no weak hit.")] = False,
    min_score: Annotated[float | None, Option(metavar="S", help="Leave out hits below this score.")] = None,
    refine: Annotated[
        int | None,
        Option(metavar="N", help="Take N closer looks, to rank and box better.  [default: 24; 0 for words alone]"),
    ] = None,
    examples: Annotated[Path | None, Option(metavar="FILE.csv", help="More examples: file,x,y,w,h,like.")] = None,
    within: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only this subfolder, or files like 2024/*.jpg. May be repeated.")
    ] = None,
    after: Annotated[str | None, Option(metavar="DATE", help="Only what was taken from then on: 2024-06-01.")] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="Only what was taken earlier.")] = None,
    also: Annotated[list[Path] | None, Option(metavar="FOLDER", help="Search this too. May be repeated.")] = None,
    no_videos: shared.NoVideos = False,
    exclude: shared.Exclude = None,
    paths: Annotated[bool, Option("--paths", help="Print only the files that match, one to a line.")] = False,
    null: shared.Null = False,
    copy_to: Annotated[Path | None, Option(metavar="DIR", help="Copy the files that match. Never overwrites.")] = None,
    no_update: Annotated[bool, Option("--no-update", help="Search the index as it stands.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a contact sheet.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write the hits as .csv, or as COCO .json.")] = None,
    as_json: shared.Json = False,
    index: shared.Index = None,
    model: shared.Model = None,
    detector: shared.Detector = None,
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
    from foveate.collection.search.inspector import usual_looks
    from foveate.collection.shards import search_together
    from foveate.core.results import CUT_SHORT, PROVISIONAL
    from foveate.formats.copies import check_copy_folder, copy_into
    from foveate.formats.examples import read_examples
    from foveate.formats.outputs import check_destination, check_outputs
    from foveate.formats.pages import write_sheet
    from foveate.formats.traces import write_trace

    shared.check_one_listing(paths or null, as_json)
    if every and top is not None:
        raise InputError("give --top or --all, not both")
    if exclude and no_update:
        raise InputError("--exclude takes effect in the update, so it cannot go with --no-update")
    if query is None and ((examples is None and text is None and not without) or box):
        raise InputError("name the QUERY image to look for, or say what with --text")
    check_outputs(filter(None, (html, export, trace)), (query, examples))
    for file in filter(None, (html, trace)):
        check_destination(file)
    if export:
        from foveate.formats.exports import check_export

        check_export(export)
    plugins = shared.specs(
        settings,
        model=model,
        detector=detector,
        coordinator=coordinator,
        emission=emission,
        explorer=explorer,
        recogniser=recogniser,
    )
    with ExitStack() as opened:
        alike = {"threads": threads, "videos": not no_videos, "exclude": exclude, **shared.networks(plugins)}
        collections = [opened.enter_context(each) for each in _opened_alike(folder, index, also or [], alike)]
        photos = collections[0]
        roots = {each.folder: name for each, name in zip(collections, [folder, *(also or [])], strict=True)}
        if copy_to:
            check_copy_folder(copy_to, list(roots))
        like, unlike = read_examples(examples, photos.folder) if examples else ([], [])
        like = [foveate.Example(query, box), *like] if query else like
        # Tight boxes take far longer than a search in words, and a list of files does not show them.
        rough = refine is None and not (like or html or export or as_json)
        usual = {} if rough else usual_looks(photos.model, bool(like), plugins["explorer"], plugins.get("recogniser"))
        options: dict[str, Any] = plugins | {
            "top": None if every else 10 if top is None else top,
            **(usual if refine is None else {"refine": refine}),
            "trace": bool(trace),
        }
        options |= {"text": text, "min_score": min_score, "unlike": unlike, "deadline_ms": deadline_ms, "seed": seed}
        options |= {"within": within, "after": after, "before": before, "without": without}
        photos.check(like, **options)
        for each in [] if no_update else collections:
            update_if_writable(each)
        result = search_together(collections, like, **options)
        for note in result.notes:
            remark(shown(note))
        if not result.hits:
            remark(
                "Nothing was found."
                if any(each.files.part(0, 1) for each in collections)
                else f"There are no images in {folder}."
            )
    if trace:
        write_trace(result.trace, trace)
    if html:
        write_sheet(result, photos.folder, like, html)
    if export:
        foveate.export(result, export, photos.folder)
    remark_skipped(result.skipped, "Could not look inside")
    matches = list(dict.fromkeys(hit.path for hit in result.hits if not hit.weak))
    if copy_to:
        remark(f"Copied {counted(copy_into(copy_to, matches), 'new file')} to {shown(copy_to)}.")
    if as_json:
        print_json(result.as_dict())
        return
    if paths or null:
        print_paths([_as_typed(path, roots) for path in matches], null)
    else:
        _print_hits(result, roots)
        if rough and matches and result.hits[0].boxes:
            remark("These boxes are rough. For tight ones, give --json or --html FILE.")
    weak = sum(hit.weak for hit in result.hits)
    if weak and (paths or null or copy_to):
        remark(f"Left out {counted(weak, 'weak hit')}. To keep them, give --min-score 0.")
    elif result.hits and not matches:
        remark("Nothing matches well. These are the nearest.")
    if result.decision:
        remark(f"The coordinator stopped the search at {result.decision.time_ms:g} virtual ms.")
    if result.truncated:
        remark(CUT_SHORT)
    if result.provisional:
        remark(PROVISIONAL)


def _opened_alike(folder: Path, index: Path | None, others: list[Path], options: dict[str, Any]) -> list[Collection]:
    """Scores can be compared only within one model, so a folder that has no index yet takes that of one which has."""
    from foveate.collection.shards import comparable

    collections = [
        foveate.Collection(folder, index, **options),
        *(foveate.Collection(each, **options) for each in others),
    ]
    model = next((each.model for each in collections if each.files.part(0, 1)), collections[0].model)
    options = options | {"model": model}
    for place, each in enumerate(collections):
        if others and not each.files.part(0, 1):
            each.close()
            collections[place] = foveate.Collection(each.folder, each.index, **options)
    return comparable(collections)


def _as_typed(path: Path, roots: dict[Path, Path]) -> Path:
    return next(typed / path.relative_to(root) for root, typed in roots.items() if path.is_relative_to(root))


def _print_hits(result: SearchResult, roots: dict[Path, Path]) -> None:
    rows = [
        (rank, f"{hit.score:.3f}", hit.box or "", _when(hit), _notes(hit), shown(_as_typed(hit.path, roots)))
        for rank, hit in enumerate(result.hits, 1)
    ]
    print_table(("#", "score", "box", "time", "notes", "file"), rows)


def _when(hit: Hit) -> str:
    from foveate.imaging.video.reader import clock_time

    return "{} ({} to {})".format(*map(clock_time, (hit.time or 0, *hit.span))) if hit.span else ""


def _notes(hit: Hit) -> str:
    notes = ["example"] if hit.example else ["same item"] if hit.verified else ["weak"] if hit.weak else []
    if len(hit.boxes) > 1:
        notes.append(f"{len(hit.boxes)} boxes")
    if hit.similar is not None:
        notes.append(f"{'similar' if hit.similar else 'not similar'} after {counted(hit.foas_heard, 'FOA')}")
    return ", ".join(notes)
