"""Labelling beside OWL-ViT's own image-guided detection, what learning again costs, and what corrections gain."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
from PIL import Image

import foveate
from benchmarks.measuring import WORDS, Bench, apart, memory_mb, show, timed
from benchmarks.words import cold_index
from foveate.collection.search.inspector import USUAL_DEPTH
from foveate.core.boxes import overlaps
from foveate.core.labels import LEAST_EXAMPLE, least_certain_first
from foveate.models.runtime.checkpoints import OWLVIT
from foveate.scenarios.metrics.labels import FITTING, scored

OWN_THINGS = ("aquarium", "chess", "cells", "cards", "helmets")
SEARCHES, CORRECTIONS, FOLDER = 5, 20, 1000
NEAR_MISS = 0.1
"""A box that overlaps a true one by this much is moved onto it. One further off is rejected."""


def run(bench: Bench) -> None:
    for name in OWN_THINGS:
        beside_the_peer(bench, name)
    learning_again(bench)
    many_boxes(bench)
    refining(bench)
    for name in OWN_THINGS:
        corrections(bench, name)


def by_examples(bench: Bench, name: str, count: int = 5) -> list[foveate.Concept]:
    data = bench.study(name, task="label").data
    return [
        foveate.Concept(
            case.label, [foveate.Example(data.images.folder / file, box) for file, box in case.examples[:count]]
        )
        for case in data.cases
    ]


def by_words(bench: Bench, name: str) -> list[foveate.Concept]:
    return [foveate.Concept(each.name, text=WORDS.get(each.name, each.name)) for each in by_examples(bench, name)]


def by_finished(bench: Bench, name: str, count: int) -> list[foveate.Concept]:
    """The truth finishes the first photos by name."""
    files = sorted((bench.data / name / "images").iterdir())[:count]
    concepts = [
        foveate.Concept(
            label,
            [foveate.Example(f, box) for f in files for box in own.get(f.name, []) if min(box[2:]) >= LEAST_EXAMPLE],
            finished=files,
        )
        for label, own in bench.study(name).data.truth.labelled.items()
    ]
    return [concept for concept in concepts if concept.examples]


def ap50(bench: Bench, name: str, concepts: list[foveate.Concept], found: list) -> float:
    """A mean over the concepts, each without the photos of its examples."""
    truth, figures = bench.study(name).data.truth.labelled, []
    for concept in concepts:
        own = ((each.path.name, each) for each in found if each.label == concept.name)
        record = scored(own, truth[concept.name], {each.image.name for each in concept.examples})
        figures += record.metrics.get("ap50", ())[:1]
    return fmean(figures)


def beside_the_peer(bench: Bench, name: str) -> None:
    """Each starts in a process of its own, with nothing detected. foveate's index is made first, and timed apart."""
    folder, concepts = bench.data / name / "images", by_examples(bench, name)
    ours, theirs = apart(_label, folder, bench.scratch / name, concepts), apart(_image_guided, folder, concepts)
    figures = {
        "ap50": ap50(bench, name, concepts, ours.pop("found")),
        "peer_ap50": ap50(bench, name, concepts, theirs[1]),
    }
    show(name, **figures, **ours, peer_s=theirs[0], time_ratio=ours["first_s"] / theirs[0])


def learning_again(bench: Bench) -> None:
    """On 1,000 photos. Every photo of `objects` has a person, so they are all looked inside."""
    (folder := bench.scratch / "thousand").mkdir()
    sources = sorted((bench.data / "objects/images").iterdir())
    for number in range(FOLDER):
        with Image.open(source := sources[number % len(sources)]) as image:
            if number < len(sources):
                shutil.copyfile(source, folder / source.name)
            else:
                image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / f"mirrored-{source.name}")
    truth = bench.study("objects").data.truth.labelled
    concepts = [
        foveate.Concept(label, [foveate.Example(folder / file, box) for file, box in _largest(truth[label])])
        for label in sorted(truth, key=lambda label: -len(truth[label]))[:7]
    ]
    figures = apart(_label, folder, cold_index(bench), concepts)
    del figures["found"], figures["index_s"]
    show(f"{FOLDER} photos, 7 concepts", **figures, again_ratio=figures["again_s"] / figures["first_s"])


def many_boxes(bench: Bench) -> None:
    """Ever more of `objects` is finished, with all its labels, and each is scored on its last 200 photos."""
    photos = bench.collection("objects")
    last = {file.name for file in photos.images()[-200:]}
    truth = {
        label: {f: own[f] for f in own.keys() & last}
        for label, own in bench.study("objects").data.truth.labelled.items()
    }
    for count in (50, 200, 600):
        concepts = by_finished(bench, "objects", count)
        seconds, found, peak = apart(_learn, photos.folder, photos.index, concepts)
        records = (
            scored(((f.path.name, f) for f in found if f.label == label and f.path.name in last), own, ())
            for label, own in truth.items()
            if own
        )
        figures = {"concepts": len(concepts), "boxes": sum(len(each.examples) for each in concepts)}
        show(
            f"{count} finished",
            **figures,
            ap50=fmean(r.metrics["ap50"][0] for r in records),
            seconds=seconds,
            peak_mb=peak,
        )


def _learn(folder: Path, index: Path, concepts: list[foveate.Concept]) -> tuple[float, list, float]:
    """Without zooms, so that the time is that of learning from objects that are stored."""
    with foveate.Collection(folder, index) as photos:
        seconds, labels = timed(photos.label, concepts, explorer={"span": 0.01})
    return seconds, labels.found, memory_mb()


def refining(bench: Bench) -> None:
    """No two queries share a label."""
    folder, cases = bench.collection("objects").folder, bench.study("objects").data.cases
    seconds: dict[str, list[float]] = {"rough": [], "first": [], "kept": []}
    for number, case in enumerate(cases[:: len(cases) // SEARCHES][: SEARCHES + 1]):
        with foveate.Collection(folder, cold_index(bench)) as photos:
            photos.search(folder / cases[1].image)
            query = folder / case.image
            taken = {"rough": timed(photos.search, query, case.box.grown(0.97))[0]}
            taken["first"] = timed(photos.search, query, case.box, refine=USUAL_DEPTH)[0]
            # Another box, so that the query's own encoding is not remembered.
            taken["kept"] = timed(photos.search, query, case.box.grown(1.03), refine=USUAL_DEPTH)[0]
        for name in seconds if number else ():  # The first round loads the networks.
            seconds[name].append(taken[name])
    show(f"seconds for a search that refines {USUAL_DEPTH}", **{name: fmean(each) for name, each in seconds.items()})


def corrections(bench: Bench, name: str) -> None:
    """The truth answers each concept's least certain boxes. It is scored on the images where it then has no mark."""
    photos, truth = bench.collection(name), bench.study(name).data.truth.labelled
    work = foveate.Labelling(photos, bench.scratch / f"{name}.json")
    for concept in by_examples(bench, name):
        work.add(concept)
    before = work.learn()
    for label in before.classes:
        own = [each for each in before.found if each.label == label and not each.confirmed]
        for found in least_certain_first(own)[:CORRECTIONS]:
            _correct(work, found, {kind: truth[kind].get(found.path.name, []) for kind in before.classes})
    after = work.learn()
    figures: dict[str, list[float]] = {}
    for label in before.classes:
        touched = {each.path.name for each in after.found if each.label == label and each.confirmed}
        for when, labels in {"before": before, "after": after}.items():
            record = scored(((f.path.name, f) for f in labels.found if f.label == label), truth[label], touched)
            for metric in {"ap50", "f1"} & record.metrics.keys():
                figures.setdefault(f"{metric}_{when}", []).append(record.metrics[metric][0])
    means = {metric: fmean(values) for metric, values in sorted(figures.items())}
    show(f"{CORRECTIONS} corrections a concept in {name}, from five examples", **means)


def _correct(work: foveate.Labelling, found: foveate.Found, truth: dict[str, list[foveate.Box]]) -> None:
    own = max(truth[found.label], key=found.box.overlap, default=None)
    others = [label for label, boxes in truth.items() if any(found.box.overlap(box) >= FITTING for box in boxes)]
    if others:
        work.decide(found, True, label=found.label if found.label in others else others[0])
    elif own and found.box.overlap(own) > NEAR_MISS:
        work.decide(found, True, box=own)
    else:
        work.decide(found, False)


def _largest(boxes: dict[str, list[foveate.Box]]) -> list[tuple[str, foveate.Box]]:
    return [(file, max(own, key=lambda box: box.area)) for file, own in sorted(boxes.items())[:5]]


def _label(folder: Path, index: Path, wanted: list[foveate.Concept]) -> dict:
    with foveate.Collection(folder, index) as photos:
        index_s = timed(photos.update)[0]
        (first_s, labels), (again_s, _) = (timed(photos.label, wanted) for _ in range(2))
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as db:
        sizes = f"SELECT count(*), max(length(geometry) + length(descriptors)) / 1000.0 FROM encodings {_OF_OBJECTS}"
        passes, largest_kb = db.execute(sizes).fetchone()
    times = {"index_s": index_s, "first_s": first_s, "again_s": again_s}
    return times | {"passes": passes, "largest_kb": largest_kb, "peak_mb": memory_mb(), "found": labels.found}


def _image_guided(folder: Path, concepts: list[foveate.Concept]) -> tuple[float, list]:
    """`image_guided_detection`, taken apart so that each photo is encoded once for all the concepts.

    Each example is cropped, as that method asks, and a concept's examples are averaged, as in OWL-ViT's paper.
    """
    import time

    import torch
    from transformers import OwlViTForObjectDetection, OwlViTProcessor

    started, found = time.perf_counter(), []
    model = OwlViTForObjectDetection.from_pretrained(OWLVIT.repository, revision=OWLVIT.revision).eval()
    processor = OwlViTProcessor.from_pretrained(OWLVIT.repository, revision=OWLVIT.revision)

    def encoded(image: Image.Image) -> tuple[torch.Tensor, torch.Tensor]:
        grid = model.image_embedder(processor(images=image.convert("RGB"), return_tensors="pt")["pixel_values"])[0]
        return grid.flatten(1, 2), grid

    def query(example: foveate.Example) -> torch.Tensor:
        x, y, w, h = example.box
        with Image.open(example.image) as image:
            embedding = model.embed_image_query(*encoded(image.crop((x, y, x + w, y + h))))[0]
        return torch.nn.functional.normalize(embedding.flatten(), dim=0)

    with torch.inference_mode():
        queries = torch.stack([torch.stack(list(map(query, each.examples))).mean(dim=0) for each in concepts])
        for file in sorted(folder.iterdir()):
            with Image.open(file) as image:
                features, grid = encoded(image)
                boxes = model.box_predictor(features, grid)[0].numpy() * np.tile(image.size, 2)
            boxes[:, :2] -= boxes[:, 2:] / 2
            logits, apart_from = (
                model.class_predictor(features, queries[None])[0][0].numpy(),
                overlaps(boxes, boxes) <= 0.3,
            )
            for concept, scores in zip(concepts, logits.T, strict=True):
                free = np.ones(len(boxes), bool)
                for row in (row for row in np.argsort(-scores)[:100] if free[row]):
                    free &= apart_from[row]
                    own = {"box": foveate.Box(*boxes[row].tolist()), "score": float(scores[row]), "accepted": False}
                    found.append(SimpleNamespace(path=file, label=concept.name, **own))
    return time.perf_counter() - started, found


_OF_OBJECTS = "WHERE layer IN (SELECT id FROM layers WHERE origin = 'objects')"
