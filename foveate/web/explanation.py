"""Why one hit ranks where it does, in sentences that come from the search's trace."""

import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from foveate.core.boxes import Box, Size, numbers
from foveate.core.results import Hit, SearchResult
from foveate.core.trace import Event, Trace

Place = tuple[Path, float | None]
"""A file, and the time of a frame in it."""
NOTICEABLE = 0.005
"""A smaller change does not show in two decimals."""
MOST_PLACES = 3


class Explanation(NamedTuple):
    outcome: str
    why: str
    agent: str | None
    """Its name in the trace, if it was woken."""


class _Step(NamedTuple):
    """A change of score."""

    place: int
    """Of its event in the trace."""
    before: float | None
    after: float


def explanation(
    result: SearchResult, unmarked: SearchResult | None, place: Place, names: Collection[str], cut_off: float | None
) -> Explanation:
    """`names` are those of the file and its copies. `unmarked` is the same search without the user's marks."""
    (rank, hit), trace = _ranked(result, place), result.trace
    agent = _agent_of(trace, names, hit.time if hit else place[1])
    outcome = f"Rank {rank}, with score {hit.score:.3f}." if hit else "With these policies it is not among the hits."
    if agent is None:
        return Explanation(outcome, "Its agent was never woken.", None)
    steps = _steps(trace, agent)
    looked = next((n for n, step in enumerate(steps) if trace[step.place].kind == "look"), len(steps))
    stored = [step for step in steps[:looked] if trace[step.place].name != "example"]
    sentences = _from_tokens(trace, stored, hit.size if hit else None)
    if len(stored) < looked:
        sentences.append(f"As your example's own photo, it was raised to {steps[looked - 1].after:.2f}.")
    if unmarked and stored:
        sentences.append(_from_marks(stored[-1].after, unmarked, place))
    sentences += _from_looks(
        [event for event in trace if event.image == agent or event.image in names], steps, looked, hit
    )
    cut_off = result.cut_off if cut_off is None else cut_off
    if hit and hit.score < cut_off and not hit.example:
        sentences.append(f"That is below the cut-off of {cut_off:.2f}, so it is listed as a weak match.")
    return Explanation(outcome, " ".join(sentences), agent)


def _from_tokens(trace: Trace, steps: list[_Step], size: Size | None) -> list[str]:
    """The first step, the largest after it, and the last that shows."""
    if not steps:
        return ["Its agent was woken, but was never heard."]
    later = [step for step in steps[1:] if abs(step.after - (step.before or 0)) >= NOTICEABLE]
    told = {max(later, key=lambda step: abs(step.after - (step.before or 0))), later[-1]} if later else set()
    sentences = [f"{_cause(trace, steps[0].place, size)} gave it a score of {steps[0].after:.2f}."]
    for earlier, (place, before, after) in pairwise([steps[0], *sorted(told)]):
        if abs((before or 0) - earlier.after) >= NOTICEABLE:
            sentences.append(f"It went on to {before:.2f}.")
        way = "raised" if after > (before or 0) else "lowered"
        sentences.append(f"{_cause(trace, place, size)} {way} it from {before:.2f} to {after:.2f}.")
    heard = sum(event.kind == "emit" and event.image == trace[steps[0].place].image for event in trace)
    return [*sentences, f"After {heard} token{'s' * (heard != 1)} it stood at {steps[-1].after:.2f}."]


def _cause(trace: Trace, place: int, size: Size | None) -> str:
    """Tokens of one tick are heard together, so none of them is credited alone."""
    event = trace[place]
    tick = [each for each in trace[: place + 1] if each.time_ms == event.time_ms]
    if event.kind != "emit":
        acted = next((each.kind for each in reversed(tick) if each.kind in ("query", "timer", "emit")), "")
        causes = {"query": "A token of the query", "timer": "The policy's timer"}
        return f"{causes.get(acted, 'The policy')}, at {event.time_ms:g} ms,"
    own = [each for each in tick if each.kind == "emit" and each.image == event.image]
    places = list(dict.fromkeys(filter(None, (_whereabouts(each, size) for each in own))))
    where = f", {' and '.join(places)}," if 0 < len(places) <= MOST_PLACES else ""
    return f"Its {f'{len(own)} tokens' if len(own) > 1 else 'token'} at {event.time_ms:g} ms{where}"


def _whereabouts(token: Event, size: Size | None) -> str:
    if not (token.box and size):
        return ""
    box, part = Box(*token.box), token.image.rpartition("#")[2]
    frame = Box(*numbers(part, "a tile", "X,Y,W,H")) if "#" in token.image and _is_tile(part) else Box(0, 0, *size)
    box = box.moved(frame.x, frame.y)
    if box == Box(0, 0, *size):
        return "for the whole picture"
    across, down = (min(int(3 * middle / side), 2) for middle, side in zip(box.centre, size, strict=True))
    words = " ".join(filter(None, [("top", "", "bottom")[down], ("left", "", "right")[across]]))
    where = f"at the {words}" if words else "in the middle"
    return f"for the whole of a stretch {where}" if box == frame else where


def _from_marks(score: float, unmarked: SearchResult, place: Place) -> str:
    if (hit := _ranked(unmarked, place)[1]) is None:
        return "Without your marks it would not be a hit."
    if abs(score - hit.score) < NOTICEABLE:
        return "Your marks did not change that."
    return f"Your marks {'raised' if score > hit.score else 'lowered'} that from {hit.score:.2f}."


def _from_looks(own: list[Event], steps: list[_Step], looked: int, hit: Hit | None) -> list[str]:
    if not any(event.kind == "look" for event in own):
        return []
    before, after = (steps[looked - 1].after if looked else 0, steps[-1].after if steps else 0)
    look = "A closer look showed it to be the very same item, and" if hit and hit.verified else "A closer look"
    if abs(after - before) < NOTICEABLE:
        sentences = [f"{look} left the score as it was."]
    else:
        sentences = [f"{look} {'raised' if after > before else 'lowered'} the score to {after:.2f}."]
    if hit and hit.boxes and not hit.verified and any(event.kind == "find" and event.accepted for event in own):
        sentences.append("Its box was drawn afterwards, and gave none of the score.")
    return sentences


def _steps(trace: Trace, agent: str) -> list[_Step]:
    scored = [
        (place, event.score) for place, event in enumerate(trace) if event.image == agent and event.score is not None
    ]
    return [
        _Step(place, before, after)
        for (_, before), (place, after) in pairwise([(0, None), *scored])
        if after is not None
    ]


def _agent_of(trace: Trace, names: Collection[str], time: float | None) -> str | None:
    """In a long picture, the tile that scored best speaks for it."""
    scores: dict[str, float] = {}
    for event in (event for event in trace if event.kind == "wake" or event.score is not None):
        name, _, part = (event.image, "", "") if event.image in names else event.image.rpartition("#")
        if name in names and (not part or _is_tile(part) if time is None else part == f"t={time:g}"):
            scores[event.image] = -float("inf") if event.score is None else event.score
    return max(scores, key=scores.__getitem__, default=None)


def _is_tile(part: str) -> bool:
    return bool(re.fullmatch(r"\d+(,\d+){3}", part))


def _ranked(result: SearchResult, place: Place) -> tuple[int | None, Hit | None]:
    """Another search may choose another frame of the same moment."""
    path, time = place
    for rank, hit in enumerate(result.hits, 1):
        if hit.path == path and (time is None or (hit.span and hit.span[0] <= time < hit.span[1])):
            return rank, hit
    return None, None
