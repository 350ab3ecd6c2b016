"""The words whose embeddings a model comes with. It needs no text network to use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foveate.core.arrays import Array, unit

SAME_MEANING = 0.7
"""Words with this cosine to a noun are taken to mean it. Translations have about 0.85, and kindred things 0.5."""
MEANINGLESS = 0.5
"""Words with this cosine to the mean of random letters say nothing to the model. Nor do most unknown scripts."""
FOREIGN = 0.35
"""The length of a direction that tells of its language. English has 0.1 to 0.25, and other languages 0.4 to 0.65."""
KERNEL_POWER = 4
"""Words take on a fitted word's offset by this power of their cosine with it, so only near words share it."""


class QueryWords(NamedTuple):
    vector: Array
    offset: float = 0
    noun: str | None = None
    """The English noun that means the same, if there is one."""
    meaningless: bool = False
    foreign: bool = False
    """Whether they are in another language than English."""

    def cosines(self, vectors: Array) -> Array:
        """With some of the model's vectors."""
        cosines: Array = vectors @ self.vector + np.float32(self.offset)
        return cosines


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Its vectors are of unit length, and hold the last values of a model's vector. All but `nouns` are directions."""

    names: Sequence[str]
    nouns: Array
    """The embeddings of those names, which are of everyday things."""
    fitted: Array
    """The embeddings of the words that have `offsets`."""
    offsets: Array
    """Captions seldom name some things, such as a person, so their cosines are too low. Others' are too high."""
    nonsense: Array
    languages: Array
    """Orthogonal directions in which words of other languages differ from English ones that mean the same."""

    @cached_property
    def noun_directions(self) -> Array:
        return self.direction(self.nouns)

    def direction(self, embedding: Array) -> Array:
        """What all words share says nothing of a picture, and nor does their language, so both are taken away."""
        centred = self._centred(embedding)
        return unit(centred - centred @ self.languages.T @ self.languages)

    def kernel(self, directions: Array) -> Array:
        likeness: Array = (directions @ self.fitted.T).clip(0) ** KERNEL_POWER
        return likeness

    def read(self, embedding: Array) -> QueryWords:
        direction = self.direction(embedding)
        likeness = self.noun_directions @ direction
        noun = self.names[int(likeness.argmax())] if likeness.max() >= SAME_MEANING else None
        return QueryWords(
            np.pad(direction * np.linalg.norm(embedding), (len(embedding) - len(direction), 0)),
            float(self.kernel(direction) @ self.offsets),
            noun,
            noun is None and bool(direction @ self.nonsense >= MEANINGLESS),
            bool(np.linalg.norm(self.languages @ self._centred(embedding)) >= FOREIGN),
        )

    def _centred(self, embedding: Array) -> Array:
        return unit(unit(embedding[..., -self.nouns.shape[1] :]) - self.nouns.mean(axis=0))
