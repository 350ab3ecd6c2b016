"""From the scores of a video's frames to its moments."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foveate.core.members import Member

WITHIN_A_SHOT = 0.6
"""A moment takes in the next frame of its shot if that has this share of its best frame's score."""
ACROSS_A_CUT = 0.85
"""Across a cut it needs this share, since the next shot need not show the thing."""
FIRST_REACH = 8
"""At a moment's edge this many frames are woken at first. The number grows with the moment, to save rounds."""


class Moment(NamedTuple):
    best: Member
    span: tuple[float, float]
    unheard: list[bytes]
    """Frames that may belong to it, and have yet to be heard out."""


def moments_of(
    frames: Sequence[Member], leading: Mapping[bytes, float], asked: Mapping[bytes, float | None]
) -> list[Moment]:
    """Best first. `frames` are all of one video's, in order. A moment forms round one that is `leading` the ranking.

    `asked` has the scores of those that have been heard out. None is for a frame that the deadline cut off,
    which neither ends a moment nor prolongs one.
    """
    scores = {frame.key: score for frame in frames if (score := asked.get(frame.key)) is not None}

    def one_shot(first: int, second: int) -> bool:
        return frames[min(first, second)].until == frames[max(first, second)].time

    moments, taken = [], set[int]()
    peaks = [place for place, frame in enumerate(frames) if frame.key in leading]
    for peak in sorted(peaks, key=lambda place: -leading[frames[place].key]):
        if peak in taken:
            continue
        ends, unheard, fading = [], [frames[peak].key] * (frames[peak].key not in asked), False
        for step in (-1, 1):
            end = beside = peak
            while 0 <= (beside := beside + step) < len(frames):
                if beside in taken:
                    fading |= one_shot(beside - step, beside)
                    break
                if frames[beside].key not in asked:
                    reach = range(beside, beside + step * (FIRST_REACH + abs(beside - step - peak)), step)
                    unheard += [frames[n].key for n in reach if 0 <= n < len(frames) and frames[n].key not in asked]
                    break
                if frames[beside].key not in scores:
                    continue
                share = WITHIN_A_SHOT if one_shot(beside - step, beside) else ACROSS_A_CUT
                if scores[frames[beside].key] < share * scores.get(frames[peak].key, leading[frames[peak].key]):
                    break
                end = beside
            ends.append(end)
        taken.update(range(ends[0], ends[1] + 1))
        # What runs on from a better moment, in the same shot, is only its fading out.
        if not fading:
            moments.append(Moment(frames[peak], (frames[ends[0]].time or 0, frames[ends[1]].until or 0), unheard))
    return moments
