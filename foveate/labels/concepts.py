"""A user's concepts, checked before any work, and gathered by the pictures that they are shown in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foveate.core.boxes import Box, Size, checked_box
from foveate.core.errors import InputError
from foveate.core.labels import checked_example, checked_name
from foveate.core.model import Model
from foveate.formats.names import folded
from foveate.imaging.example import Concept, listed
from foveate.imaging.pictures import ImageLike, open_picture
from foveate.models.words import checked_words

MOST_BOXES = 1_000_000
"""Of one concept. A labels file of the largest size holds about as many."""


class UserBox(NamedTuple):
    concept: int
    """Its place in the list."""
    box: Box
    wanted: bool


@dataclass(eq=False)
class ShownPicture:
    """It is opened only while it is needed, since there may be thousands."""

    image: ImageLike
    digest: bytes | None
    size: Size
    boxes: list[UserBox] = field(default_factory=list)
    finished: set[int] = field(default_factory=set)
    """The concepts whose wanted boxes are all there is in it."""


class CheckedConcepts:
    def __init__(self, concepts: Sequence[Concept], model: Model) -> None:
        concepts = [concepts] if isinstance(concepts, Concept) else list(concepts)
        if not concepts or not all(isinstance(each, Concept) for each in concepts):
            raise InputError("label takes a list of one foveate.Concept or more")
        self.names: list[str] = []
        self.texts: list[str | None] = []
        self._by_source: dict[object, ShownPicture] = {}
        self._by_content: dict[object, ShownPicture] = {}
        for concept in concepts:
            self._add(concept, model)
        self.pictures = list(self._by_content.values())

    def picture_with(self, digest: bytes) -> ShownPicture | None:
        return self._by_content.get(digest)

    def _add(self, concept: Concept, model: Model) -> None:
        name, like, unlike = checked_name(concept.name), listed(concept.examples), listed(concept.unlike)
        if folded(name) in map(folded, self.names):
            raise InputError(f"two concepts are named {name!r}. Give each a name of its own, or join their examples")
        if not like and concept.text is None:
            raise InputError(f"the concept {name!r} has nothing to go on. Give it an example, or words")
        if (count := len(like) + len(unlike)) > MOST_BOXES:
            raise InputError(f"the concept {name!r} has {count} examples, and the limit is {MOST_BOXES}")
        try:
            for wanted, side in ((True, like), (False, unlike)):
                for image, box in side:
                    picture = self._picture(image)
                    placed = Box(0, 0, *picture.size) if box is None else checked_box(box, picture.size)
                    picture.boxes.append(
                        UserBox(len(self.names), checked_example(placed) if wanted else placed, wanted)
                    )
            for image, _ in listed(concept.finished):
                self._picture(image).finished.add(len(self.names))
            self.texts.append(None if concept.text is None else checked_words(concept.text, model))
        except InputError as error:
            raise InputError(f"the concept {name!r}: {error}") from error
        self.names.append(name)

    def _picture(self, image: ImageLike) -> ShownPicture:
        """A file is read once, however many boxes it has."""
        source = image if isinstance(image, str | bytes | os.PathLike) else id(image)
        if source not in self._by_source:
            photo = open_picture(image)
            shown = ShownPicture(image, photo.digest, photo.size)
            self._by_source[source] = self._by_content.setdefault(photo.digest or source, shown)
        return self._by_source[source]
