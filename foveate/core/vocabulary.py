"""The words whose embeddings a model comes with. It needs no text network to use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array, unit

SAME_MEANING = 0.6
"""Words with this cosine to a noun are taken to mean it. A translation usually has 0.6 to 0.75."""
MEANINGLESS = 0.5
"""Words with this cosine to the mean of random letters say nothing to the model. Nor do most unknown scripts."""
KERNEL_POWER = 4
"""Words take on a fitted word's offset by this power of their cosine with it, so only near words share it."""


class QueryWords(NamedTuple):
    vector: Array
    offset: float = 0
    noun: str | None = None
    """The English noun that means the same, if there is one."""
    meaningless: bool = False

    def cosines(self, vectors: Array) -> Array:
        """With some of the model's vectors."""
        cosines: Array = vectors @ self.vector + np.float32(self.offset)
        return cosines


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All its arrays but `nouns` are centred and of unit length. They hold the last values of a model's vector."""

    names: Sequence[str]
    nouns: Array
    """The embeddings of those names, which are of everyday things."""
    fitted: Array
    """The embeddings of the words that have `offsets`."""
    offsets: Array
    """Captions seldom name some things, such as a person, so their cosines are too low. Others' are too high."""
    nonsense: Array

    @cached_property
    def centred(self) -> Array:
        centred: Array = self.nouns - self.nouns.mean(axis=0)
        return centred

    def direction(self, embedding: Array) -> Array:
        """What all words share says nothing of a picture, so it is taken away."""
        return unit(unit(embedding[..., -self.nouns.shape[1] :]) - self.nouns.mean(axis=0))

    def kernel(self, directions: Array) -> Array:
        likeness: Array = (directions @ self.fitted.T).clip(0) ** KERNEL_POWER
        return likeness

    def read(self, embedding: Array) -> QueryWords:
        direction = self.direction(embedding)
        likeness = unit(self.centred) @ direction
        return QueryWords(
            np.pad(direction * np.linalg.norm(embedding), (len(embedding) - len(direction), 0)),
            float(self.kernel(direction) @ self.offsets),
            self.names[int(likeness.argmax())] if likeness.max() >= SAME_MEANING else None,
            bool(direction @ self.nonsense >= MEANINGLESS),
        )
