"""What an exploration leaves: where the eye went, and what it found."""

from dataclasses import dataclass, field

from foveate.core.arrays import Array
from foveate.core.boxes import Box

SAME_THING = 0.3
"""Two boxes with this overlap (IoU) are on one thing."""
NESTED = 0.7
"""So are two, if this share of the smaller lies in the larger."""


@dataclass(frozen=True)
class Detection:
    """A scored box. Recognisers make them, and explorations, searches and labelling pass them on."""

    box: Box
    score: float
    accepted: bool = False
    inliers: int = 0
    """Keypoints that agree on one geometry. 0 unless they show it to be the very same item."""
    scene: str = ""
    frame: int | None = None
    label: str | None = None
    """In labelling, its concept."""
    time: float | None = None
    """Seconds into a video."""
    embedding: Array | None = field(default=None, compare=False, repr=False)
    """A vector that describes what is in the box."""
    mask: Array | None = field(default=None, compare=False, repr=False)
    """Which of the box's pixels are the thing: (height, width) bool."""
    agent: int = 0
    """The number of the explorer that found it, in its team."""

    @property
    def verified(self) -> bool:
        return self.inliers > 0


Find = Detection
"""The name by which the manual knows it."""


@dataclass(frozen=True)
class Fixation:
    x: float
    y: float
    time_ms: float
    score: float
    """The best find's score there; in free viewing, the saliency."""
    fovea: Box
    accepted: bool = False
    """Whether the target was recognised there."""
    scene: str = ""
    frame: int | None = None
    time: float | None = None
    wide: bool = False
    """In a sweep: all of the fovea was searched, not only its middle."""
    agent: int = 0
    """The number of the explorer that made it, in its team."""


def merged(finds: list[Detection], new: Detection) -> list[Detection]:
    """Two finds on one thing count once, as the better of them."""

    def same(old: Detection) -> bool:
        if old.label is not None or new.label is not None:
            return (old.label, old.box) == (new.label, new.box)  # Their concepts have told them apart already.
        shared = old.box.shared_area(new.box)
        return shared > 0 and (
            old.box.overlap(new.box) > SAME_THING or shared > NESTED * min(old.box.area, new.box.area)
        )

    rivals = [old for old in finds if same(old)]
    if any(old.score >= new.score for old in rivals):
        return finds
    return sorted([*(old for old in finds if old not in rivals), new], key=lambda find: -find.score)
