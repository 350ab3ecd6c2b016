"""What a user shows of the thing that they want."""

from typing import NamedTuple

from foveate.core.boxes import BoxLike
from foveate.imaging.pictures import ImageLike

MOST_EXAMPLES = 200


class Example(NamedTuple):
    """A picture, or a box in one."""

    image: ImageLike
    box: BoxLike | None = None
