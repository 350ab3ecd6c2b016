"""What a user shows of the thing that they want."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from foveate.core.boxes import BoxLike
from foveate.core.errors import InputError
from foveate.imaging.pictures import ImageLike

MOST_EXAMPLES = 200


class Example(NamedTuple):
    """A picture, or a box in one."""

    image: ImageLike
    box: BoxLike | None = None


QueryLike: TypeAlias = ImageLike | Example | Sequence[Example | ImageLike]


class Concept(NamedTuple):
    """A named kind of thing: what it looks like, or what words say of it, and what it is not."""

    name: str
    examples: QueryLike = ()
    text: str | None = None
    unlike: QueryLike = ()
    finished: QueryLike = ()
    """The photos in which its examples are all there is of it, perhaps none."""


def listed(query: QueryLike, box: BoxLike | None = None) -> list[Example]:
    if not isinstance(query, list | tuple):
        return [Example(query, box)]  # type: ignore[arg-type]
    if box is not None:
        raise InputError("`box` goes with a single image. Give each Example a box of its own")
    items = [query] if isinstance(query, Example) else query
    return [item if isinstance(item, Example) else Example(item) for item in items]
