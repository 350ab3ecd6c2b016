"""What a model is given, and what it must provide."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.errors import ModelError
from foveate.core.scanpath import Scanpath
from foveate.core.space import Space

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

    Optional members:
    - `thing(picture, box)`: the scanpath of the thing in a box. Without it, the box is cropped, and the crop's first
      token stands for the thing.
    - `focus(picture, box, whole)`: instead, for a model that also wants the scanpath of the whole picture.
    - `look(picture, box)`: one token for a region, encoded afresh. With it, closer looks can raise scores.
    - `terms`: named similarity terms, beside the `cosine` of its vectors that every model has.
    - `grid(pixels)` and `patch`: see `DenseModel`.
    - `saliency(pixels)`: for pixels as `grid` takes them, a map of where the eye is drawn. By default Itti's.
    - `whitening`: 0 to 0.5, how far a collection evens out the vectors' variance once it has centred them.
    - `space`: a fixed `Space` instead, so that scores mean the same in every collection.
    - `first` and `describe(picture, path)`: a model whose tokens are stored first, and the values to add to each.
    - `words(text)`: a vector whose product with a token's is their cosine in the space of words.
    - `evidence`: the cosine that a query's best match must reach. With it, the cut-off follows the query.
    - `min_score`: the score above which an image counts as a match. Default 0.5.
    - `rounding`: about 0.5 lets the store keep only each descriptor's direction, in about two bits a value.
    - `version`: change it when the tokens change, so that stored ones are not reused.
    - `incidental`: names of parameters that do not change the tokens.
    - `implicit`: for parameters added later, the values at which the tokens are as they were.
    """

    def scanpath(self, picture: Picture) -> Scanpath:
        """The picture's tokens."""

    def vectors(self, descriptors: Array) -> Array:
        """(n, d) descriptors to (n, v) unit vectors. Tokens with close vectors are of one type."""


@runtime_checkable
class DenseModel(Model, Protocol):
    patch: int
    """The side, in pixels, of one cell of the grid."""

    def grid(self, pixels: Array) -> Array:
        """(rows × patch, columns × patch, 3) uint8 to (rows, columns, v) unit vectors."""


def terms_of(model: Model) -> Mapping[str, Term]:
    terms: Mapping[str, Term] = getattr(model, "terms", {})
    return terms


def min_score_of(model: Model) -> float:
    return float(getattr(model, "min_score", 0.5))


def rounding_of(model: Model) -> float | None:
    rounding: float | None = getattr(model, "rounding", None)
    if rounding is not None and not 0 < rounding <= 1:
        raise ModelError(f"the rounding of {type(model).__name__} must be above 0 and at most 1, not {rounding}")
    return rounding


def space_of(model: Model) -> Space | None:
    space: Space | None = getattr(model, "space", None)
    return space


def stages_of(model: Model) -> list[Model]:
    """The model that each of its layers completes, in turn."""
    first = getattr(model, "first", None)
    return [model] if first is None else [first, model]


def offers(model: Model) -> set[str]:
    """The names that a policy may list in its `needs`."""
    return {"cosine", *terms_of(model), *(name for name in ("grid", "words") if hasattr(model, name))}
