"""The query: its tokens, made from one or more examples, and how other tokens compare with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveate.agents.search.emission import Emission, emission_times
from foveate.agents.search.tokens import Tokens, emitted_columns
from foveate.core.arrays import Array, unit
from foveate.core.errors import PolicyError, unknown
from foveate.core.model import Model, terms_of
from foveate.core.scanpath import Scanpath
from foveate.store.population import Population

QUERY_AGENT = -1
# How hard the counter-examples push, against 1 for the examples' pull.
REPULSION = 0.5


class Query:
    """Tokens are compared after the collection's whitening. A gist and a FOA are never alike."""

    def __init__(self, tokens: Tokens, boxed: bool, examples: int, population: Population, model: Model) -> None:
        self.tokens, self.boxed, self.examples = tokens, boxed, examples
        self._population, self._model = population, model
        self._sides: tuple[Array, Array] | None = None

    @property
    def target(self) -> Tokens:
        """The token for the whole of what is sought: the boxed thing, or the gist."""
        return self.tokens[self.tokens.rows.argmin()]

    def vectors(self, tokens: Tokens) -> Array:
        if (tokens.agents < 0).all():
            return tokens.column("vectors")
        raw = self._model.vectors(tokens.descriptors)
        as_foa, as_gist = (self._population.whitening(gist).apply(raw) for gist in (False, True))
        return np.where(tokens.is_gist[:, None], as_gist, as_foa)

    def cosines(self, tokens: Tokens) -> Array:
        """(len(tokens), len(self.tokens)), from 0 to 1."""
        if not len(tokens) or not len(self.tokens):
            return np.zeros((len(tokens), len(self.tokens)))
        if self._sides is None:
            # Folding the whitening into the query spares every emitted token a matrix product.
            whitenings = [self._population.whitening(bool(gist)) for gist in self.tokens.is_gist]
            sides = np.array([w.matrix @ v for w, v in zip(whitenings, self.vectors(self.tokens), strict=True)])
            self._sides = sides.T, (sides * [w.mean for w in whitenings]).sum(axis=1)
        sides, offsets = self._sides
        cosines = (self._model.vectors(tokens.descriptors) @ sides - offsets) / tokens.column("lengths")[:, None]
        likeness: Array = cosines.clip(0, 1) * self._of_one_kind(tokens)
        return likeness

    def target_cosines(self, tokens: Tokens) -> Array:
        return self.cosines(tokens)[:, self.tokens.rows.argmin()]

    def term(self, name: str, tokens: Tokens) -> Array:
        """As `cosines`, by one of the model's own measures."""
        if name not in (terms := terms_of(self._model)):
            raise PolicyError(unknown("similarity term", name, ["cosine", *terms]))
        likeness: Array = terms[name](tokens.descriptors, self.tokens.descriptors) * self._of_one_kind(tokens)
        return likeness

    def likeness(self, vectors: Array) -> Array:
        """The cosine between a boxed query and each of the model's (..., v) vectors."""
        likeness: Array = self._population.whitening(False).apply(vectors) @ self.vectors(self.target)[0]
        return likeness

    def pull_towards(self, foas: Tokens) -> None:
        """Each pulls with the cube of its cosine, so a query that matches nothing stays where it is."""
        lent = self._population.whitening(False).apply(self._model.vectors(foas.descriptors))
        self.target.overwrite("vectors", unit(self.vectors(self.target)[0] + self.target_cosines(foas) ** 3 @ lent))
        self._sides = None

    def _of_one_kind(self, tokens: Tokens) -> Array:
        alike: Array = tokens.is_gist[:, None] == self.tokens.is_gist
        return alike


def build_query(
    like: Sequence[Scanpath],
    unlike: Sequence[Scanpath],
    boxed: bool,
    population: Population,
    model: Model,
    emission: Emission,
    seed: int,
) -> Query:
    """The examples' first tokens, each a gist or a boxed thing, merge into one. Their other tokens all follow it."""

    def whitened(path: Scanpath) -> Array:
        raw, gists = model.vectors(path.descriptors), int(path.has_gist)
        return np.vstack(
            [population.whitening(True).apply(raw[:gists]), population.whitening(False).apply(raw[gists:])]
        )

    like, unlike = [path for path in like if len(path)] or like[:1], [path for path in unlike if len(path)]
    vectors = [whitened(path) for path in like]
    path, merged = like[0], vectors[0]
    if len(like) + len(unlike) > 1 and len(path):
        target = np.mean([each[0] for each in vectors], axis=0)
        if unlike:
            target = _repelled(target, np.array([whitened(other)[0] for other in unlike]))
        path = _joined(like)
        merged = np.vstack([unit(target), *(each[1:] for each in vectors)])
    times = emission_times(emission, [path], [seed])
    columns = emitted_columns(np.array([QUERY_AGENT]), [path], times, vectors=merged)
    return Query(Tokens(columns, np.arange(len(columns["agents"]))), boxed, len(like) + len(unlike), population, model)


def _repelled(target: Array, others: Array) -> Array:
    """Take away a share of what the target has in common with the counter-examples, and nothing else."""
    shared = np.maximum(others @ target, 0)
    repelled: Array = target - 2 * REPULSION * (shared @ others) / (len(others) + 1)
    return repelled


def _joined(paths: Sequence[Scanpath]) -> Scanpath:
    def rows(name: str) -> Array:
        return np.concatenate([getattr(paths[0], name)[:1], *(getattr(path, name)[1:] for path in paths)])

    columns = {name: rows(name) for name in ("fire_ms", "centres", "extents", "descriptors")}
    return replace(paths[0], regions=None, **columns)  # type: ignore[arg-type]
