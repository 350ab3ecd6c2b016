"""Running one labelling, and scoring each concept's boxes against the truth."""

from collections.abc import Container, Iterable, Mapping, Sequence

from foveate.collection.collection import Collection
from foveate.core.boxes import Box
from foveate.core.labels import Found, Labels
from foveate.imaging.example import Concept, Example
from foveate.scenarios.metrics.records import Record, Task, average_precision, claim

FITTING = 0.5
KEPT_HITS = 20


def run_labelling(photos: Collection, task: Task) -> Labels:
    options = {key: task.options[key] for key in ("coordinator", "emission", "explorer")}
    concepts = [
        Concept(
            case.label, [Example(photos.folder / name, box) for name, box in case.examples[: task.options["examples"]]]
        )
        for case in task.concepts
    ]
    return photos.label(concepts, seed=task.seed, **options)


def score_concept(labels: Labels, task: Task) -> Record:
    """The images of all its examples are left out, used or not, so that every number of examples meets one test."""
    own = (each for each in labels.found if each.label == task.case.label)
    named = ((each.path.relative_to(labels.folder).as_posix(), each) for each in own)
    record = scored(named, task.relevant, dict(task.case.examples))
    record.add("woken", labels.stats.agents_woken / task.images)
    return record


def scored(found: Iterable[tuple[str, Found]], truth: Mapping[str, Sequence[Box]], left_out: Container[str]) -> Record:
    missing = {name: list(boxes) for name, boxes in truth.items() if name not in left_out}
    ranked = sorted((pair for pair in found if pair[0] not in left_out), key=lambda pair: -pair[1].score)
    record, total = Record(), sum(map(len, missing.values()))
    correct = [claim(each.box, missing.get(name, []), FITTING) for name, each in ranked]
    accepted = [right for right, (_, each) in zip(correct, ranked, strict=True) if each.accepted]
    if total:
        record.add("ap50", average_precision(correct, total))
        record.add("f1", 2 * sum(accepted) / (len(accepted) + total))
        record.add("recall", sum(accepted) / total)
        if accepted:
            record.add("precision", sum(accepted) / len(accepted))
    record.hits = [
        (n, round(f.score, 6), f.box, right) for (n, f), right in zip(ranked[:KEPT_HITS], correct, strict=False)
    ]
    return record
