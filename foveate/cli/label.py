"""The command that labels a folder."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import foveate
from foveate.cli import options as shared
from foveate.cli.collection import update_if_writable
from foveate.cli.output import print_json, print_table, progress_bar, remark, remark_skipped, shown
from foveate.core.errors import InputError

if TYPE_CHECKING:
    from foveate import Labels

NOTES_SHOWN = 10


def label(
    folder: shared.Folder,
    labels: shared.LabelsFile = None,
    dataset: Annotated[
        Path | None, Option("--from", metavar="DATASET", help="Add a dataset, by its folder or one file, or a CSV.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="PATH", help="A folder or .zip, with the images; or a .json or .csv.")
    ] = None,
    form: Annotated[str | None, Option("--format", metavar="coco|yolo|csv", help="By default, as PATH says.")] = None,
    confirmed: Annotated[
        bool, Option("--confirmed", help="Only your own boxes; for a dataset, only the finished photos.")
    ] = False,
    finish: Annotated[
        list[Path] | None, Option(metavar="PHOTO", help="Its confirmed boxes are all there is. May be repeated.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="CONCEPT", help="Delete it, with its boxes. May be repeated.")
    ] = None,
    as_is: Annotated[bool, Option("--as-is", help="Keep the last proposals, and do not look again.")] = False,
    as_json: shared.Json = False,
    exclude: shared.Exclude = None,
    index: shared.Index = None,
    model: shared.Model = None,
    detector: shared.Detector = None,
    coordinator: shared.Policy = "rank-order",
    emission: shared.Policy = "fire-time",
    explorer: shared.Policy = "guided",
    settings: shared.Settings = None,
    threads: shared.Threads = None,
) -> None:
    """Box every instance of your concepts across a folder, and export a dataset."""
    from foveate.formats.datasets.discovery import check_dataset
    from foveate.formats.datasets.export import checked_form, exported_boxes
    from foveate.formats.outputs import check_outputs

    if form and not export:
        raise InputError("--format goes with --export PATH")
    plugins = shared.specs(
        settings, model=model, detector=detector, coordinator=coordinator, emission=emission, explorer=explorer
    )
    with foveate.Collection(
        folder, index, threads=threads, videos=False, exclude=exclude, **shared.networks(plugins)
    ) as photos:
        work = foveate.Labelling(photos, labels)
        if not (work.ledger().concepts or dataset):
            raise InputError(
                f"there are no concepts in {work.file}. Make some with `foveate serve`, or give examples with --from"
            )
        if dataset:
            check_dataset(dataset)
        if export:
            check_outputs([export], [work.file, dataset])
            checked_form(export, form, photos.folder)
        # Every name is checked first, so that a misspelt one deletes nothing.
        for name in {work.ledger().concept(each).name for each in remove or []}:
            work.remove(name)
            remark(f"Removed {shown(name)}, with its boxes")
        update_if_writable(photos)
        if dataset:
            notes = work.load(dataset)
            for note in notes[:NOTES_SHOWN] + [f"and {len(notes) - NOTES_SHOWN} more"] * (len(notes) > NOTES_SHOWN):
                remark(shown(note))
        for photo in finish or []:
            work.finish(photo)
        only_edits = (remove or finish) and not (dataset or export)
        with progress_bar("Labelling", "images") as progress:
            result = work.labels() if confirmed or as_is or only_edits else work.learn(progress, **plugins)
        remark_skipped(result.skipped, "Could not look inside")
        remark_skipped([(name, "its boxes are kept") for name in work.absent()], "Not in this folder:")
    written = foveate.export(result, export, format=form, confirmed=confirmed) if export else []
    if as_json:
        found = [each.as_dict() for each in result.found if each.confirmed or not confirmed]
        finished = [str(photo.path) for photo in result.finished]
        print_json({"labels": str(work.file), "classes": result.classes, "found": found, "finished": finished})
    else:
        _print_counts(result, confirmed)
        remark(f"Finished photos: {len(result.finished)}")
    remark(f"Your concepts and decisions are in {shown(work.file)}")
    if export:
        boxes = len(exported_boxes(result, export, confirmed))
        remark(f"Exported {boxes} {'box' if boxes == 1 else 'boxes'} to {shown(export)}")
    if len(written) > 1:
        remark(f"Some tools would not see these photos upright, so give them the copies in {shown(written[1])}")


def _print_counts(result: Labels, confirmed: bool) -> None:
    counts = Counter((each.label, each.confirmed, each.accepted) for each in result.found)
    kinds = {
        "confirmed": (True, True),
        "rejected": (True, False),
        "proposed": (False, True),
        "doubtful": (False, False),
    }
    kinds = {name: kind for name, kind in kinds.items() if kind[0] or not confirmed}
    rows = [(*(counts[name, *kind] for kind in kinds.values()), shown(name)) for name in result.classes]
    print_table((*kinds, "concept"), rows)
