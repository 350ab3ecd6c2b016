"""One unit of a study's work, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from foveate.core.boxes import Box
from foveate.scenarios.data.dataset import Case
from foveate.scenarios.data.truth import Point


@dataclass(frozen=True)
class Task:
    kind: str
    run: str
    """The key of its configuration, seed and data."""
    case: Case
    place: int
    options: dict[str, Any]
    identities: dict[str, Any]
    seed: int
    traced: bool
    images: int
    """The size of the collection."""
    depths: list[int]
    relevant: dict[str, list[Box]]
    small: set[str]
    """The relevant images in which the thing is small."""
    gazes: list[list[Point]]
    allowed: list[float]
    """The most saccades of each of those viewers."""
    elsewhere: list[Point]
    """Some of the fixations on other images, in the unit square."""
    zones: list[Box]
    """A fixation within one of these is on a target."""
    concepts: list[Case]
    """In labelling, all the cases, since concepts compete."""


@dataclass
class Record:
    metrics: dict[str, tuple[float, int]] = field(default_factory=dict)
    """A sum and a count each, so that a share of hits or visits pools over cases."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    history: list[tuple[float, int, float]] = field(default_factory=list)
    """Virtual time, tokens heard, and the average precision then."""
    hits: list[tuple[str, float, Box | None, bool]] = field(default_factory=list)
    """File, score, box, and whether it is right."""
    fixations: list[tuple[float, float, float, float | None, int]] = field(default_factory=list)
    """x, y, time, score, and the explorer's number in its team."""
    trace: list[dict[str, Any]] = field(default_factory=list)
    """As the lines of its file."""
    group: str | None = None
    wall_ms: float = 0

    def add(self, metric: str, value: float) -> None:
        total, count = self.metrics.get(metric, (0.0, 0))
        self.metrics[metric] = total + float(value), count + 1


def claim(box: Box, missing: list[Box], least: float) -> bool:
    """Whether the box fits one of the true boxes that are still missing, which is then found."""
    nearest = max(missing, key=box.overlap, default=None)
    if nearest is None or box.overlap(nearest) < least:
        return False
    missing.remove(nearest)
    return True


def average_precision(correct: Sequence[bool], relevant: int) -> float:
    ranks = [rank for rank, right in enumerate(correct, 1) if right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / relevant
