"""What a search gives back."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foveate.core.boxes import Box, Size
from foveate.core.trace import Trace

PROVISIONAL = "Some photos are not fully indexed yet, so results are still improving."
CUT_SHORT = "The search was cut short, so there may be more hits than these."


@dataclass(frozen=True)
class Stats:
    agents_woken: int = 0
    tokens_emitted: int = 0
    tokens_delayed: int = 0
    tokens_compared: int = 0
    virtual_ms: float = 0
    fixations: int = 0
    looks: int = 0


class Skipped(NamedTuple):
    path: Path
    reason: str


class Reading(NamedTuple):
    """How a search's words were read."""

    text: str | None = None
    """What is looked for."""
    without: tuple[str, ...] = ()
    """What is kept out."""


@dataclass(frozen=True)
class Hit:
    path: Path
    score: float
    size: Size
    """The upright image's width and height."""
    boxes: tuple[Box, ...] = ()
    """Every instance, best first."""
    refined: bool = False
    """An explorer has looked inside."""
    verified: bool = False
    """Keypoints show that it is the very same item."""
    similar: bool | None = None
    """The coordinator's verdict, if it gives one."""
    foas_heard: int = 0
    """How many FOAs the score and the verdict rest on."""
    example: bool = False
    """It was given as a further example, beside the query."""
    weak: bool = False
    """It scores below the search's cut-off, so it is probably something else."""
    time: float | None = None
    span: tuple[float, float] | None = None
    """In a video: the seconds at which the best frame is shown, and at which the moment starts and ends."""
    probability: float | None = None
    """That it shows what was asked for. None if the model has no calibration."""

    @property
    def box(self) -> Box | None:
        return self.boxes[0] if self.boxes else None

    def as_dict(self) -> dict[str, Any]:
        return {"path": str(self.path), "score": round(self.score, 6), "box": self.box} | {
            name: value for name, value in vars(self).items() if name not in ("path", "score")
        }


class Decision(NamedTuple):
    """How a policy stopped the search."""

    path: Path | None
    """The file that it chose, if it chose one."""
    time_ms: float
    """Its reaction time."""


class HistoryEntry(NamedTuple):
    """The leading files at one point of a search."""

    virtual_ms: float
    tokens_emitted: int
    paths: list[Path]


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    stats: Stats
    truncated: bool = False
    """A budget or the deadline cut the search short, so better hits may exist."""
    skipped: list[Skipped] = field(default_factory=list)
    """Hits that an explorer could not open. They stay in `hits`, unrefined."""
    trace: Trace = field(default_factory=Trace, repr=False)
    history: list[HistoryEntry] = field(default_factory=list, repr=False)
    cut_off: float = 0.0
    """The least score of a match: the `min_score` that was given, or else that of a probability of 0.35."""
    provisional: bool = False
    """Some images still lack the model's last layer, so results will improve."""
    missing: list[Skipped] = field(default_factory=list)
    """The folders of shards that were lost, and so not searched."""
    reading: Reading = field(default_factory=Reading)
    notes: list[str] = field(default_factory=list)
    """What the user should be told of their words."""
    decision: Decision | None = None
    """None unless the policy stopped the search."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "hits": [hit.as_dict() for hit in self.hits],
            "stats": asdict(self.stats),
            "cut_off": self.cut_off,
            "decision": (made := self.decision) and {"path": made.path and str(made.path), "time_ms": made.time_ms},
            "reading": self.reading._asdict(),
            "notes": self.notes,
            "provisional": self.provisional,
            "truncated": self.truncated,
            "skipped": [{"path": str(path), "reason": reason} for path, reason in self.skipped],
            "missing": [{"path": str(path), "reason": reason} for path, reason in self.missing],
        }
