"""An image agent's later tokens: the objects that a detector sees in its picture. They depend on no query."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from foveate.core.arrays import Array

FOVEA_SHARE = 2 / 3
"""A fovea is seen with this share of the cells that a whole picture gets along its long side, at half the cost."""


class Objects(NamedTuple):
    """Each array has a row for each object."""

    boxes: Array
    """(n, 4): x, y, width and height. A detector gives them in fractions of its picture, and they become pixels."""
    objectness: Array
    """The log odds that each is a thing of any kind."""
    embeddings: Array
    """(n, d), from the detector."""
    offsets: Array
    """With a `TextDetector`, the log odds that a box shows some words are its embedding times theirs, plus this."""
    descriptions: tuple[Array, ...] = ()
    """What each of the model's networks sees in the boxes. The detector leaves this empty."""

    def rows(self, chosen: Array | Sequence[int]) -> "Objects":
        boxes, objectness, embeddings, offsets, *parts = (column[chosen] for column in (*self[:4], *self.descriptions))
        return Objects(boxes, objectness, embeddings, offsets, tuple(parts))

    @staticmethod
    def joined(views: Sequence["Objects"]) -> "Objects":
        columns = zip(*((*view[:4], *view.descriptions) for view in views), strict=True)
        boxes, objectness, embeddings, offsets, *parts = map(np.concatenate, columns)
        return Objects(boxes, objectness, embeddings, offsets, tuple(parts))

    @property
    def parts(self) -> tuple[Array, ...]:
        return self.embeddings, *self.descriptions

    def model_vectors(self) -> Array:
        """The descriptions as the model's own unit vectors, or as the first values of those."""
        vectors: Array = np.hstack(self.descriptions) * np.float32(len(self.descriptions) ** -0.5)
        return vectors

    def logits(self, words: Array) -> Array:
        """(n, m), for the (m, d) embeddings of some words."""
        logits: Array = self.embeddings @ words.T + self.offsets[:, np.newaxis]
        return logits


@runtime_checkable
class Detector(Protocol):
    """Boxes whatever may be a thing. It is called from several threads at once, and may meet those below too."""

    patch: int
    """The sides of its pictures are multiples of this many pixels."""
    side: int
    """The long side at which it sees a whole picture. It sees a fovea at two thirds of that."""

    def detect(self, pixels: Array) -> Objects:
        """From (height, width, 3) uint8 RGB."""


class TextDetector(Protocol):
    """With this, the detector helps to find a concept by its words."""

    def words(self, text: str) -> Array:
        """An embedding, as `Objects.offsets` describes."""


class NamingDetector(Protocol):
    """With this, a search works out what its example would be called, and boxes what is called the same."""

    def nouns(self) -> Array:
        """The (m, d) embeddings of some everyday things' names."""


def caption(words: str) -> str:
    """Networks that have learned from captions find "a photo of a cup" much better than "cup"."""
    if re.match(r"(an? )?(photo|picture|image) of ", words, re.IGNORECASE):
        return words
    return f"a photo of {words}" if re.match("(an?|the) ", words, re.IGNORECASE) else f"a photo of a {words}"
