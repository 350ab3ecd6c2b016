"""A search's examples and counter-examples, from the user's arguments to scanpaths."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from foveate.core.boxes import Box, BoxLike, checked_box
from foveate.core.errors import InputError
from foveate.core.model import Model
from foveate.core.scanpath import Scanpath
from foveate.imaging.example import MOST_EXAMPLES, Example
from foveate.imaging.members import whole_key
from foveate.imaging.pictures import Crop, ImageLike, Photo, open_picture
from foveate.models.encoding import encode, encode_box
from foveate.store.layer import Layer
from foveate.store.packing import as_stored

QueryLike: TypeAlias = ImageLike | Example | Sequence[Example | ImageLike]


class Shown(NamedTuple):
    photo: Photo
    box: Box | None

    @property
    def region(self) -> Box:
        return self.box or Box(0, 0, *self.photo.size)


class Examples:
    """The first example is the query, and the others are marks."""

    def __init__(self, query: QueryLike, box: BoxLike | None, unlike: QueryLike) -> None:
        wanted, unwanted = _listed(query, box), _listed(unlike, None)
        if not wanted or len(wanted) + len(unwanted) > MOST_EXAMPLES:
            count = len(wanted) and len(wanted + unwanted)
            raise InputError(f"a search takes from 1 to {MOST_EXAMPLES} examples, not {count}")
        self.like, self.unlike = [_opened(each) for each in wanted], [_opened(each) for each in unwanted]
        self.boxed = any(shown.box for shown in self.like)
        liked = [shown.photo.digest for shown in self.like]
        self.rejected = {shown.photo.digest for shown in self.unlike} - {*liked, None}
        """The digests of files that hold a counter-example and no example."""
        self.marked: dict[bytes | None, list[Box]] = {}
        """The digests of the further examples' files, each with the boxes that it was given."""
        for digest, shown in zip(liked, self.like, strict=True):
            if digest != liked[0]:
                self.marked.setdefault(digest, []).extend(filter(None, [shown.box]))

    def scanpaths(self, layer: Layer, model: Model) -> tuple[list[Scanpath], list[Scanpath]]:
        """Of the examples, and of the counter-examples."""

        def of(shown: Shown) -> Scanpath:
            photo, box = shown
            if self.boxed:
                path = encode_box(model, photo, shown.region, lambda: scanpath_of(photo, layer, model))
            else:
                path = as_stored(encode(model, Crop(photo, box))) if box else scanpath_of(photo, layer, model)
            photo.release()  # There may be hundreds of examples, each a large photo.
            return path

        return list(map(of, self.like)), list(map(of, self.unlike))


def scanpath_of(photo: Photo, layer: Layer, model: Model) -> Scanpath:
    """The stored one if there is one, which saves a pass."""
    return layer.scanpaths([key])[0] if layer.has(key := whole_key(photo)) else as_stored(encode(model, photo))


def _listed(query: QueryLike, box: BoxLike | None) -> list[Example]:
    if not isinstance(query, list | tuple):
        return [Example(query, box)]  # type: ignore[arg-type]
    if box is not None:
        raise InputError("`box` goes with a single image. Give each Example a box of its own")
    items = [query] if isinstance(query, Example) else query
    return [item if isinstance(item, Example) else Example(item) for item in items]


def _opened(example: Example) -> Shown:
    photo = open_picture(example.image)
    return Shown(photo, None if example.box is None else checked_box(example.box, photo.size))
