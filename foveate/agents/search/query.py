"""The query: its tokens, made from examples and words, and how other tokens compare with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveate.agents.search.emission import Emission, emission_times, withholds_gists
from foveate.agents.search.tokens import Tokens, emitted_columns
from foveate.core.arrays import Array, unit
from foveate.core.blame import blamed_on
from foveate.core.boxes import Box
from foveate.core.calibration import Curve
from foveate.core.capabilities import capabilities
from foveate.core.errors import ModelError, PolicyError, unknown
from foveate.core.model import Model
from foveate.core.scanpath import Scanpath
from foveate.core.space import Whitening
from foveate.core.vocabulary import QueryWords
from foveate.models.words import word_calibration
from foveate.store.ann.snapshot import Searchable

QUERY_AGENT = -1
"""The agent number that the query's own tokens carry."""
LONE_FIRE_MS = 10
"""A query of words or of vectors has one token, which fires at the first tick."""
UNRELATED = 0.15
"""Any two tokens have about this cosine, so in query expansion such a token does not pull."""
SAME_KIND = Curve(0.32, 15)
"""About how likely a token with some cosine is to show the same kind of thing.

Doubtful tokens hardly pull, or a box on something that is not there would be pulled onto its guesses.
"""
CLOSE_BASE = 0.1
"""About how far a closer look's cosine lies below the score of an image that truly shows the thing."""


class QueryParts(NamedTuple):
    like: Sequence[Scanpath]
    unlike: Sequence[Scanpath]
    words: QueryWords | None
    boxed: bool
    things: Sequence[Array] = ()
    other_things: Sequence[Array] = ()
    """Boxed examples and counter-examples that are vectors of the model already."""


class Query:
    """Tokens are compared after whitening, and words before it. A gist and a FOA are never alike.

    The examples' first tokens, each a gist or a boxed thing, merge into one, the target, and the words are part of it.
    """

    def __init__(self, asked: QueryParts, snapshot: Searchable, model: Model, emission: Emission, seed: int) -> None:
        self._snapshot, self._model, self.words = snapshot, model, asked.words
        self._settings, self._calibration = capabilities(model).settings, word_calibration(model)
        like = [path for path in asked.like if len(path)] or asked.like[:1]
        unlike = [path for path in asked.unlike if len(path)]
        self.boxed, self.in_words = asked.boxed, asked.words is not None
        things = [self.whitening.apply(vector[None]) for vector in asked.things]
        others = [self.whitening.apply(vector[None]) for vector in asked.other_things]
        self.liked = len(like) + len(things)
        self.examples = self.liked + len(unlike) + len(others) + self.in_words
        self.words_alone = self.in_words and not self.liked
        path = _joined(like) if like else _lone_token([*asked.things, asked.words and asked.words.vector][0])
        whitened = [*map(self._whitened, like), *things] or [np.zeros_like(path.descriptors)]
        target = unit(np.mean([each[:1] for each in whitened], axis=0))
        if like and self.boxed:
            target = self._named(target, like)
        vectors = np.vstack([target, *(self._reweighted(each[1:]) for each in whitened)])
        times = emission_times(emission, [replace(path, is_query=True)], [seed])
        columns = emitted_columns(np.array([QUERY_AGENT]), [path], times, vectors=vectors)
        self._whole_example = like[0] if like and not self.boxed else None
        self._hears_gists = not withholds_gists(emission)
        self.tokens = Tokens(columns, np.arange(len(columns["agents"])))
        self._of_gist = path.has_gist
        """The target's kind."""
        self.against = np.array([each[0] for each in (*map(self._whitened, unlike), *others)]).reshape(
            -1, vectors.shape[1]
        )
        """The counter-examples, whitened."""
        self.expanded = False
        self._sides: tuple[Array, Array] | None = None

    @property
    def target(self) -> Tokens:
        """The token for the whole of what is sought: the boxed or named thing, or the gist."""
        return self.tokens[self.tokens.rows.argmin()]

    @property
    def whitening(self) -> Whitening:
        """That of FOAs, and so of a boxed thing."""
        return self._snapshot.whitening(False)

    def extent(self, row: int) -> Box | None:
        """Where one of its tokens lies in the first example, if that is a whole image."""
        path = self._whole_example
        return path.box(row) if path is not None and row < len(path) else None

    def vectors(self, tokens: Tokens) -> Array:
        if (tokens.agents < 0).all():
            return unit(self.probes(tokens))
        raw = self._model.vectors(tokens.descriptors)
        as_foa, as_gist = (self._snapshot.whitening(gist).apply(raw) for gist in (False, True))
        return np.where(tokens.is_gist[:, None], as_gist, as_foa)

    def probes(self, tokens: Tokens) -> Array:
        """For the query's own tokens: what to scan the vector index with, for activations that are like `cosines`."""
        vectors = tokens.column("vectors")
        if self.words is None:
            return vectors
        line = self._calibration.foa
        words = self.whitening.unfolded(self.words.vector) * self._snapshot.usual_length
        probes: Array = (line.embedding * vectors + line.words * words).astype(np.float32)
        return probes

    def cosines(self, tokens: Tokens, marked: bool = True) -> Array:
        """(len(tokens), len(self.tokens)), from 0 to 1. Without `marked`, as if there were no counter-examples."""
        if not len(tokens) or not len(self.tokens):
            return np.zeros((len(tokens), len(self.tokens)))
        if self._sides is None:
            kinds = [*self.tokens.is_gist, *[self._of_gist] * len(self.against)]
            self._sides = self._folded(np.vstack([self.tokens.column("vectors"), self.against]), kinds)
        raw, target = self._model.vectors(tokens.descriptors), self.tokens.rows.argmin()
        cosines, against = np.hsplit(_products(raw, tokens, *self._sides), [len(self.tokens)])
        if self.words is not None:
            cosines[:, target] = self._calibration.foa(cosines[:, target], self.words.cosines(raw))
        if marked:
            cosines[:, target] = _less_counter_examples(cosines[:, target], against)
        likeness: Array = cosines.clip(0, 1) * self._of_one_kind(tokens)
        return likeness

    def target_cosines(self, tokens: Tokens, marked: bool = True) -> Array:
        return self.cosines(tokens, marked)[:, self.tokens.rows.argmin()]

    def close_likeness(self, descriptor: Array) -> float:
        """Of a region that was encoded afresh, on the scale of the scores. Only the shared part counts, if any."""
        raw, space = self._model.vectors(descriptor[None])[0], self._settings.space
        part = slice(-space.shared if space else 0, None)
        sides = unit(np.vstack([self.target.column("vectors"), self.against])[:, part])
        by_embedding, *against = (sides @ unit(self.whitening.project(raw)[part])).tolist()
        likeness = (
            by_embedding + CLOSE_BASE
            if self.words is None
            else float(self._calibration.foa(by_embedding + CLOSE_BASE, self.words.cosines(raw)))
        )
        return float(_less_counter_examples(np.array(likeness), np.add(against, CLOSE_BASE)).clip(0, 1))

    def placing(self, tokens: Tokens) -> Array:
        """How much each token is the thing itself, for drawing its box.

        SigLIP spreads what an image shows over empty patches, such as its sky. So the part of the vector that is not
        SigLIP's counts for more, and most for words, which are placed by the embedding that expansion gave them.
        """
        space = self._settings.space
        if not (space and space.shared and self.target.column("vectors").any()):
            return self.target_cosines(tokens)
        by_embedding = self.likeness(self._model.vectors(tokens.descriptors)[:, : -space.shared]).clip(0)
        cosines = self.target_cosines(tokens, marked=not self.in_words)
        placed: Array = by_embedding ** (1 if self.in_words else 0.5) * cosines**0.5
        return placed

    @property
    def can_look_closer(self) -> bool:
        return self.boxed and capabilities(self._model).closer_look is not None

    @property
    def has_context(self) -> bool:
        space = self._settings.space
        return self.boxed and self._hears_gists and bool(space and space.shared)

    def context(self, gists: Tokens) -> Array:
        """How much each gist suggests the boxed or named thing, from 0 to 1."""
        raw, parts = self._model.vectors(gists.descriptors), []
        if self.liked:
            parts.append(_products(raw, gists, *self._folded(self._in_a_gist()[None], [True]))[:, 0])
        if self.words is not None:
            parts.append(self._calibration.gist(0, self.words.cosines(raw)))
        suggested: Array = np.mean(parts, axis=0).clip(0, 1)
        return suggested

    def context_probe(self) -> Array:
        """What to scan the gists with, for activations that are like `context`."""
        parts = [self._in_a_gist()] if self.liked else []
        if self.words is not None:
            words = self._snapshot.whitening(True).unfolded(self.words.vector)
            parts.append(self._calibration.gist.words * words * self._snapshot.usual_length)
        probe: Array = np.mean(parts, axis=0).astype(np.float32)
        return probe

    def term(self, name: str, tokens: Tokens) -> Array:
        """As `cosines`, by one of the model's own measures."""
        if name not in (terms := self._settings.terms):
            raise PolicyError(unknown("similarity term", name, ["cosine", *terms]))
        likeness: Array = terms[name](tokens.descriptors, self.tokens.descriptors) * self._of_one_kind(tokens)
        return likeness

    def likeness(self, vectors: Array, marked: bool = False) -> Array:
        """The cosine between a boxed query and each of some (..., v) vectors of the model's grid or objects."""
        sides = np.vstack([self.target.column("vectors"), self.against[: None if marked else 0]])
        cosines = self.whitening.apply(vectors) @ unit(sides[:, : vectors.shape[-1]]).T
        return _less_counter_examples(cosines[..., 0], cosines[..., 1:])

    def pull_towards(self, foas: Tokens) -> None:
        """Each pulls by how like the query it is, so a query that matches nothing stays where it is."""
        raw, cosines = self._model.vectors(foas.descriptors), self.target_cosines(foas, marked=False)
        whitened = self.whitening.apply(raw)
        if self.words and self.words_alone:
            pulled = self._calibration.pull(self.words.cosines(raw), whitened)
        else:
            weights = (cosines - UNRELATED).clip(0) / (1 - UNRELATED) * SAME_KIND.probability(cosines) ** 2
            pulled = unit(self.target.column("vectors")[0] + weights @ whitened)
        self.target.overwrite("vectors", pulled)
        self.expanded, self._sides = True, None

    def _named(self, target: Array, like: Sequence[Scanpath]) -> Array:
        """Other things of its kind may look little like a boxed thing, but would be called the same."""
        if (namer := capabilities(self._model).namer) is None:
            return target
        thing = unit(np.mean([self._model.vectors(each.descriptors[:1])[0] for each in like], axis=0))
        with blamed_on(namer, "named", ModelError):
            name = namer.named(thing)
        return unit(target + np.linalg.norm(name) * unit(self.whitening.unfolded(name)))

    def _reweighted(self, foas: Array) -> Array:
        """Scaled so that each still scores 1 against itself."""
        if not ((space := self._settings.space) and space.shared):
            return foas
        weighted = foas.copy()
        weighted[:, : -space.shared] *= space.unshared_weight
        scaled: Array = weighted / np.einsum("ij,ij->i", weighted, foas)[:, None]
        return scaled

    def _in_a_gist(self) -> Array:
        """The part of the target that a gist shares, scaled up by what the gist's other parts take from its length."""
        space = self._settings.space
        assert space
        vector = space.foas.folded(self.target.column("vectors")[0])
        vector[: -space.shared] = 0
        scaled: Array = unit(vector) * len(space.gists.blocks) ** 0.5
        return scaled

    def _whitened(self, path: Scanpath) -> Array:
        raw = np.split(self._model.vectors(path.descriptors), [int(path.has_gist)])
        return np.vstack(
            [self._snapshot.whitening(gist).apply(part) for gist, part in zip((True, False), raw, strict=True)]
        )

    def _folded(self, vectors: Array, gists: Sequence[bool]) -> tuple[Array, Array]:
        """Folding the whitening into the query spares every emitted token a matrix product."""
        whitenings = [self._snapshot.whitening(bool(gist)) for gist in gists]
        sides = np.array([w.folded(vector) for w, vector in zip(whitenings, vectors, strict=True)])
        sides = sides.astype(np.float32)  # Or every emitted token would be widened to match.
        return sides.T, (sides * [w.mean for w in whitenings]).sum(axis=1)

    def _of_one_kind(self, tokens: Tokens) -> Array:
        alike: Array = tokens.is_gist[:, None] == self.tokens.is_gist
        return alike


def _less_counter_examples(likeness: Array, against: Array) -> Array:
    """Only what is more like a counter-example than like the target loses anything."""
    lessened: Array = likeness - (against.max(axis=-1, initial=-np.inf) - likeness).clip(0)
    return lessened


def _products(raw: Array, tokens: Tokens, sides: Array, offsets: Array) -> Array:
    cosines: Array = (raw @ sides - offsets) / tokens.column("lengths")[:, None]
    return cosines


def _lone_token(vector: Array | None) -> Scanpath:
    assert vector is not None
    return Scanpath((1, 1), np.array([LONE_FIRE_MS]), np.full((1, 2), 0.5), np.array([[0, 0, 1, 1]]), vector[None])


def _joined(paths: Sequence[Scanpath]) -> Scanpath:
    def rows(name: str) -> Array:
        return np.concatenate([getattr(paths[0], name)[:1], *(getattr(path, name)[1:] for path in paths)])

    columns = {name: rows(name) for name in ("fire_ms", "centres", "extents", "descriptors")}
    return replace(paths[0], regions=None, **columns)  # type: ignore[arg-type]
