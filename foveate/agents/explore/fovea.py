"""The one place that an eye sees in full detail."""

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.errors import PolicyError
from foveate.core.model import Picture
from foveate.imaging.pictures import Crop

FOVEA_CONTEXT = 3.0
"""The fovea takes in this many times the box that it is aimed at."""


class Fovea:
    def __init__(self, picture: Picture, aim: Box, side: int | None = None) -> None:
        self._picture = picture
        self.aim = aim
        """Where the policy expects the target, and how large."""
        self.box = aim.surroundings(picture.size, FOVEA_CONTEXT)
        """All that the fovea takes in."""
        if side:
            x, y = (round(middle - side / 2) for middle in aim.centre)
            self.box = Box(x, y, side, side).shifted_inside(picture.size)

    def pixels(self, size: Size, box: Box | None = None) -> Array:
        """The fovea, or a part of it, resampled to `size`."""
        return self._picture.view(size, self._within(box or self.box))

    def part(self, box: Box) -> Picture:
        """A part of the fovea, as a picture for a model to see."""
        return Crop(self._picture, self._within(box))

    def centre(self, times: float) -> Box:
        """The part of the fovea that lies within this many times the aim."""
        inner = self.aim.grown(times).moved(-self.box.x, -self.box.y).clipped((int(self.box.w), int(self.box.h)))
        return inner.moved(self.box.x, self.box.y)

    def _within(self, box: Box) -> Box:
        if box.shared_area(self.box) < box.area:
            raise PolicyError(f"the box {box} is not within the fovea {self.box}")
        return box
