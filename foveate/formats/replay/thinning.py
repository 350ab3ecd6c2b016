"""Which of a trace's events a replay holds, so that it opens quickly however long the trace is."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from foveate.core.trace import Event, Trace

MOST_AGENTS = 400
MOST_EVENTS = 40_000
LEADERS = 10
"""The page names this many of the leading images."""
CHECKPOINTS = 40
"""The ranking is worked out this often, to learn who has ever led."""


def images_by_interest(trace: Trace, focus: Sequence[str]) -> list[str]:
    """In a search: `focus`, the first hits, whoever led at some time, and then a spread of all the others."""
    assert trace.header
    everyone = list(dict.fromkeys(event.image for event in trace if event.image and event.kind != "expand"))
    if trace.header.task == "explore":
        return everyone
    scores: dict[str, float] = {}
    leaders: list[str] = []
    for place, event in enumerate(trace):
        if event.score is not None:
            scores[event.image] = event.score
        if place % (len(trace) // CHECKPOINTS + 1) == 0:
            leaders += heapq.nlargest(LEADERS, scores, key=scores.__getitem__)
    chosen = [event.image for event in trace if event.kind == "stop" and event.image]
    last = heapq.nlargest(LEADERS, scores, key=scores.__getitem__)
    spread = spread_of(everyone, MOST_AGENTS)
    known = set(everyone)
    return [name for name in dict.fromkeys([*focus, *chosen, *last, *leaders, *spread, *everyone]) if name in known]


def spread_of(images: Sequence[str], most: int) -> Sequence[str]:
    """Evenly, from first to last."""
    return images[:: max(math.ceil(len(images) / most), 1)]


def thinned(trace: Trace, images: Sequence[str]) -> tuple[list[Event], list[str]]:
    """The events to keep, and whose they are. An agent is kept whole or not at all, unless it alone has too many."""
    counts = Counter(event.image for event in trace)
    kept, room = (
        list(images[:1]),
        MOST_EVENTS - min(counts[""], MOST_EVENTS // 4) - sum(map(counts.__getitem__, images[:1])),
    )
    for name in images[1:MOST_AGENTS]:
        if (room := room - counts[name]) < 0:
            break
        kept.append(name)
    names = {"", *kept}
    events = [event for event in trace if event.image in names]
    if len(events) <= MOST_EVENTS:
        return events, kept
    # Each series of events is thinned apart, so that the rare kinds, such as a decision, all stay.
    sizes, seen = Counter((e.image, e.kind, e.agent) for e in events), Counter[tuple[str, str, int | None]]()
    share = _fair_share(sorted(sizes.values()))
    few = []
    for event in events:
        series = event.image, event.kind, event.agent
        seen[series] += 1
        if (sizes[series] - seen[series]) % -(-sizes[series] // share) == 0:
            few.append(event)
    return few, kept


def _fair_share(sizes: list[int]) -> int:
    """The length to which the longer of these series must be cut, for all to fit. They come shortest first."""
    room = MOST_EVENTS
    for place, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - place)):
            return max(share, 1)
        room -= size
    return sizes[-1]
