"""What a model is given, and what it must provide."""

from collections.abc import Callable
from typing import Protocol, TypeAlias, runtime_checkable

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.scanpath import Scanpath

Term: TypeAlias = Callable[[Array, Array], Array]
"""Compares (n, d) descriptors with (m, d) descriptors, and gives (n, m) similarities in [0, 1]."""


class Picture(Protocol):
    """An upright RGB image that is decoded only as finely as it is looked at."""

    size: Size

    def view(self, size: Size, box: Box | None = None) -> Array:
        """The box, or the whole picture, resampled to `size`: (height, width, 3) uint8."""


@runtime_checkable
class Model(Protocol):
    """Turns images into tokens. It is called from several threads at once.

    It may also meet any of the Protocols below, and state any of the `ModelSettings`.
    """

    def scanpath(self, picture: Picture) -> Scanpath:
        """The picture's tokens."""

    def vectors(self, descriptors: Array) -> Array:
        """(n, d) descriptors to (n, v) unit vectors. Tokens with close vectors are of one type."""


@runtime_checkable
class DenseModel(Model, Protocol):
    """Most explorers need this, and so does labelling."""

    patch: int
    """The side, in pixels, of one cell of the grid."""

    def grid(self, pixels: Array) -> Array:
        """(rows × patch, columns × patch, 3) uint8 to (rows, columns, v) unit vectors."""


class BoxModel(Protocol):
    """Without this, a box is cropped, and the crop's first token stands for the thing in it."""

    def thing(self, picture: Picture, box: Box) -> Scanpath:
        """The scanpath of the thing in a box."""


class BoxDescriber(Protocol):
    """Without this, the detector's objects are described by the model's grid alone."""

    def describe_boxes(self, picture: Picture, boxes: Array) -> Array:
        """For each of (n, 4) boxes, the part of a token's vector that follows the grid's part."""


class CloserLookModel(Protocol):
    """With this, closer looks can raise scores."""

    def look(self, picture: Picture, box: Box) -> Scanpath:
        """One token for a region, encoded afresh."""


class SaliencyModel(Protocol):
    """Without this, explorers use Itti's map."""

    def saliency(self, pixels: Array) -> Array:
        """A map of where the eye is drawn. A dense model gets pixels as its `grid` does."""


class TextModel(Protocol):
    """With this, a query may be in words."""

    def words(self, text: str) -> Array:
        """A vector whose product with a token's vector is their cosine in the space of words."""


class LayeredModel(Protocol):
    """A model that adds values to another's tokens. Those are stored first, so that a search can begin sooner."""

    @property
    def first(self) -> Model: ...

    def describe(self, picture: Picture, path: Scanpath) -> Array:
        """The values to add to each token of the first model's scanpath."""


class TimedModel(Protocol):
    """With this, the second layer of a `LayeredModel` gives the tokens new fire times."""

    def fire_times(self, path: Scanpath) -> Array:
        """One for each row of a scanpath that has the values of both layers."""


class BoxNamer(Protocol):
    """With this, a box query also looks for what its thing would be called."""

    def named(self, vector: Array) -> Array:
        """For a token's vector, one as `words` gives, whose length from 0 to 1 says how much it should count."""
