"""From the coordinator's standings to the user's hits. These functions read nothing and keep nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from foveate.agents.search.coordinator import Standing
from foveate.agents.search.image_agent import ImageAgent
from foveate.collection.search.examples import Examples
from foveate.collection.search.moments import moments_of
from foveate.collection.search.origins import Origin
from foveate.core.boxes import Box
from foveate.core.calibration import Curve
from foveate.core.detections import Detection
from foveate.core.places import full_path
from foveate.core.results import Hit
from foveate.imaging.video.reader import Frame

ANOTHER_TILE = 0.85
"""A tile with this share of the best tile's score holds another instance, so it adds its boxes."""


class Candidate(NamedTuple):
    """A picture, or a moment of a video, that may be listed."""

    agent: ImageAgent
    """That of its best tile or frame."""
    origin: Origin
    hits: list[Hit]
    """One for each identical file."""
    own: bool
    """Whether it is the file of one of the examples."""

    @property
    def score(self) -> float:
        return self.hits[0].score


class Ranking(NamedTuple):
    candidates: list[Candidate]
    """Best first."""
    merged: int
    """How many agents gave no candidate of their own, because the tiles or frames of one file merge."""
    unheard: list[bytes]
    """The keys of frames that lie beside a moment, may belong to it, and have no score yet."""


def ranking_of(
    standings: Sequence[Standing],
    origins: Mapping[ImageAgent, Origin],
    frame_scores: Mapping[bytes, float | None],
    examples: Examples,
) -> Ranking:
    """`frame_scores` are those of the frames that were heard for lying beside a moment."""
    by_file: dict[bytes, list[tuple[Standing, Origin]]] = {}
    for standing in standings:
        origin = origins.get(standing.agent)
        if origin and origin.digest not in examples.rejected:
            by_file.setdefault(origin.digest, []).append((standing, origin))
    candidates: list[Candidate] = []
    unheard: set[bytes] = set()
    for members in by_file.values():
        if members[0][1].frames:
            moments, beside = _moments(members, frame_scores, examples)
            candidates += moments
            unheard.update(beside)
        else:
            candidates.append(_still(members, examples))
    merged = sum(map(len, by_file.values())) - len(candidates)
    return Ranking(sorted(candidates, key=lambda each: -each.score), merged, sorted(unheard))


def after_look(candidate: Candidate, score: float, detections: Mapping[Path, list[Detection]]) -> Candidate:
    """`detections` are its explorer's, best first, for each file that could be opened."""
    hits = []
    for hit in candidate.hits:
        if (found := detections.get(hit.path)) is not None:
            accepted = tuple(detection.box for detection in found if detection.accepted)
            # A whole-image query has no boxes, and an explorer gives it none.
            boxes = accepted if hit.boxes and accepted else hit.boxes
            hit = replace(hit, boxes=boxes, refined=True, verified=bool(found) and found[0].verified)
        hits.append(replace(hit, score=score))
    return candidate._replace(hits=hits)


def hits_of(candidates: Sequence[Candidate], cut_off: float, curve: Curve | None, examples: Examples) -> list[Hit]:
    """The examples that the user has marked are never weak, and keep the boxes that they were given."""
    hits, all_given = [], examples.own_boxes | examples.marked
    for candidate in candidates:
        # An example's photo that is listed only for being one has no token on its box.
        boxes = all_given if candidate.score <= cut_off else examples.marked
        given = None if candidate.origin.frames else boxes.get(candidate.origin.digest)
        for hit in candidate.hits:
            probability = curve and (
                1.0 if candidate.own or hit.example or hit.verified else round(float(curve.probability(hit.score)), 4)
            )
            hit = replace(hit, weak=hit.score < cut_off and not hit.example, probability=probability)
            if examples.everything:
                # Nothing in particular was asked for, so there is nothing to box.
                hit = replace(hit, boxes=())
            hits.append(_with_boxes(hit, given) if given else hit)
    return hits


def _still(members: list[tuple[Standing, Origin]], examples: Examples) -> Candidate:
    """A file scores as its best tile does."""
    best, origin = members[0]
    boxes: list[Box] = []
    for standing, (_, member, *_) in members:
        if standing is best or (member.box and standing.score >= ANOTHER_TILE * best.score):
            placed = [box.moved(*member.box[:2]) if member.box else box for box in standing.boxes]
            boxes += [box for box in placed if not any(box.shared_area(other) > box.area / 2 for other in boxes)]
    hits = _hits(best, origin, boxes, origin.digest in examples.marked)
    return Candidate(best.agent, origin, hits, origin.digest in examples.own)


def _moments(
    members: list[tuple[Standing, Origin]], frame_scores: Mapping[bytes, float | None], examples: Examples
) -> tuple[list[Candidate], list[bytes]]:
    leading = {standing.agent.key: (standing, origin) for standing, origin in members}
    frames, files = members[0][1].frames, members[0][1].files
    scores = {key: standing.score for key, (standing, _) in leading.items()}
    # A frame that the policy decided early may owe its low score to that, and must not end a moment unheard.
    whole = {each.agent.key: each.score for each, _ in members if not (each.agent.silenced and len(each.agent.unsent))}
    candidates, unheard = [], []
    for frame, span, beside in moments_of(frames, scores, {**whole, **frame_scores}):
        if not _holds(examples.rejected_frames, files, span):
            best, origin = leading[frame.key]
            hits = _hits(best, origin, best.boxes, _holds(examples.marked_frames, files, span))
            hits = [replace(hit, time=frame.time, span=span) for hit in hits]
            candidates.append(Candidate(best.agent, origin, hits, own=False))
            unheard += beside
    return candidates, unheard


def _hits(best: Standing, origin: Origin, boxes: Sequence[Box], example: bool) -> list[Hit]:
    similar, heard = best.agent.similar, best.foas_heard
    return [
        Hit(file, best.score, origin.size, tuple(boxes), similar=similar, foas_heard=heard, example=example)
        for file in origin.files
    ]


def _holds(frames: Sequence[Frame], files: Sequence[Path], span: tuple[float, float]) -> bool:
    """Whether one of these frames is from one of these files, within the span."""
    during = {full_path(frame.video) for frame in frames if span[0] <= frame.time < span[1]}
    return bool(during) and not during.isdisjoint(map(full_path, files))


def _with_boxes(hit: Hit, given: list[Box]) -> Hit:
    others = [box for box in hit.boxes if not any(box.holds(*own.centre) or own.holds(*box.centre) for own in given)]
    return replace(hit, boxes=(*given, *others))
