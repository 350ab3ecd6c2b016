"""A search's examples and counter-examples, from the user's arguments to scanpaths."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache, cached

from foveate.agents.search.query import QueryParts
from foveate.core.boxes import Box, BoxLike, checked_box
from foveate.core.capabilities import capabilities
from foveate.core.errors import InputError
from foveate.core.model import Model, Picture
from foveate.core.results import Reading
from foveate.core.scanpath import Scanpath
from foveate.imaging.example import MOST_EXAMPLES, Example, QueryLike, listed
from foveate.imaging.members import member_showing, picture_of, whole_key
from foveate.imaging.pictures import Crop, Photo, open_picture
from foveate.imaging.video.reader import Frame
from foveate.models.encode import encode, encode_box, second_layer
from foveate.models.words import query_words
from foveate.store.catalogue.layer import Layer

ANYTHING = "a photo"


class OpenedExample(NamedTuple):
    photo: Photo
    box: Box | None

    @property
    def region(self) -> Box:
        return self.box or Box(0, 0, *self.photo.size)


class Examples:
    """The words, or else the first example, are the query, and the other examples are marks."""

    def __init__(
        self, query: QueryLike, box: BoxLike | None, unlike: QueryLike, reading: Reading, model: Model
    ) -> None:
        wanted, unwanted = listed(query, box), listed(unlike)
        self.reading = reading
        self.first = wanted[0].image if wanted else None
        """As the user gave it."""
        self.everything = bool(reading.without) and not (wanted or reading.text)
        """Whether there are only words to keep out, so that all else matches."""
        self.text = text = ANYTHING if self.everything else reading.text
        if not (wanted or text) or len(wanted) + len(unwanted) > MOST_EXAMPLES:
            count = len(wanted + unwanted) if wanted or text else 0
            raise InputError(f"a search takes from 1 to {MOST_EXAMPLES} examples, or words, not {count}")
        self.like, self.unlike = [_opened(each) for each in wanted], [_opened(each) for each in unwanted]
        self.boxed = bool(text) or any(shown.box for shown in self.like)
        liked = [shown.photo.digest for shown in self.like]
        self.words = query_words(text, model) if text else None
        self.unwanted = [query_words(each, model) for each in reading.without]
        self.own = set(liked) - {None}
        boxed = [(shown.photo, shown.box) for shown in self.like if shown.box and shown.photo.digest]
        self.boxed_members = [member_showing(photo, box).key for photo, box in boxed]
        self.own_boxes = {photo.digest: [box] for photo, box in boxed}
        self.rejected = {shown.photo.digest for shown in self.unlike} - {*liked, None}
        """The digests of files that hold a counter-example and no example."""
        self.marked_frames, self.rejected_frames = (
            [each.image for each in side if isinstance(each.image, Frame)] for side in (wanted[not text :], unwanted)
        )
        self.marked: dict[bytes | None, list[Box]] = {}
        """The digests of the further examples' files, each with the boxes that it was given."""
        for digest, shown in zip(liked, self.like, strict=True):
            if digest and (text or digest != liked[0]):
                self.marked.setdefault(digest, []).extend(filter(None, [shown.box]))

    def query_parts(self, layer_of: Callable[[bytes], Layer], model: Model) -> QueryParts:
        """`layer_of` gives the layer that may hold a member."""

        def of(shown: OpenedExample) -> Scanpath:
            (photo, box), layer = shown, layer_of(whole_key(shown.photo))
            if self.boxed:
                path = _thing(photo, shown.region, layer, model)
            else:
                path = _as_stored(Crop(photo, box), layer, model) if box else scanpath_of(photo, layer, model)
            photo.release()  # There may be hundreds of examples, each a large photo.
            return path

        return QueryParts(list(map(of, self.like)), list(map(of, self.unlike)), self.words, self.boxed)


@cached(
    LRUCache(2 * MOST_EXAMPLES),
    lambda photo, box, layer, model: (photo.digest or object(), box, layer.identity),
    threading.Lock(),
)
def _thing(photo: Photo, box: Box, layer: Layer, model: Model) -> Scanpath:
    """Remembered, since each new mark repeats all the earlier ones. In a long picture it is seen within its tile."""
    member = member_showing(photo, box)
    picture, placed = picture_of(photo, member), box.moved(-member.box.x, -member.box.y) if member.box else box
    return encode_box(model, picture, placed)


def scanpath_of(photo: Photo, layer: Layer, model: Model) -> Scanpath:
    """A photo that the index lacks is encoded as the index would give it back, but keeps its saliency map."""
    if layer.has(key := whole_key(photo)):
        return layer.scanpaths([key])[0]
    return _as_stored(photo, layer, model)


def _as_stored(picture: Picture, layer: Layer, model: Model) -> Scanpath:
    """Layer by layer, as an update does it, so that a query is the same in or out of a collection."""
    if layer.below:
        below = _as_stored(picture, layer.below, capabilities(model).stages[0])
        return layer.as_stored(second_layer(model, picture, below), below)
    path = encode(model, picture)
    return replace(layer.as_stored(path), saliency=path.saliency)


def _opened(example: Example) -> OpenedExample:
    photo = open_picture(example.image)
    return OpenedExample(photo, None if example.box is None else checked_box(example.box, photo.size))
