"""The record of what agents did."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, NamedTuple

Rectangle = tuple[float, float, float, float]
Kind = Literal[
    "query",
    "expand",
    "wake",
    "emit",
    "delay",
    "hasten",
    "timer",
    "variable",
    "score",
    "decide",
    "stop",
    "look",
    "fixate",
    "find",
    "post",
]


class Event(NamedTuple):
    """One act of one agent. `docs/replay.md` says what the fields hold for each kind."""

    time_ms: float
    kind: Kind
    image: str
    """Empty for the query, and for the search as a whole."""
    token: int | None = None
    value: float | None = None
    box: Rectangle | None = None
    match: int | None = None
    """For `emit`: the row of the query's token that it is closest to."""
    score: float | None = None
    """The image's score once the policy had heard this, if that changed it."""
    name: str | None = None
    """Of a timer, a variable or a note."""
    agent: int | None = None
    """An explorer's number in its team."""
    fovea: Rectangle | None = None
    accepted: bool | None = None

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class TracedHit(NamedTuple):
    image: str
    score: float
    boxes: Sequence[Rectangle] = ()


@dataclass(frozen=True)
class TraceHeader:
    """What was asked, of which policies, and what came of it."""

    task: Literal["search", "explore"] = "search"
    policies: Sequence[str] = ()
    """The coordinator and the emission, or each explorer of a team."""
    folder: str = ""
    """The names of images are relative to this."""
    text: str | None = None
    example: str | None = None
    box: Rectangle | None = None
    hits: Sequence[TracedHit] = ()
    cut_off: float | None = None
    pictures: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """By name, the images that were given as pixels. A file of the trace does not keep them."""


class Trace(list[Event]):
    """The events in the order of the clock. It has a header unless tracing was off."""

    def __init__(self, events: Iterable[Event] = (), header: TraceHeader | None = None) -> None:
        super().__init__(events)
        self.header = header


def team_label(policies: Sequence[str]) -> str:
    """Such as `3 × guided + random`."""
    runs = [(policy, len(list(same))) for policy, same in groupby(policies)]
    return " + ".join(policy if count == 1 else f"{count} × {policy}" for policy, count in runs)
