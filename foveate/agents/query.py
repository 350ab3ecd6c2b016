"""The query's tokens, made from one or more examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foveate.agents.guard import emission_times
from foveate.agents.protocols import Cast
from foveate.agents.tokens import Tokens, emitted_columns
from foveate.core.arrays import Array, unit
from foveate.core.tokens import Scanpath
from foveate.store.groups import Population

QUERY_AGENT = -1
# How hard the counter-examples push, against 1 for the examples' pull.
REPULSION = 0.5


@dataclass(frozen=True)
class Query:
    tokens: Tokens
    boxed: bool
    examples: int
    """Counter-examples included."""

    @classmethod
    def empty(cls) -> "Query":
        return cls(Tokens({}, np.arange(0)), False, 0)


def build_query(
    like: Sequence[Scanpath],
    unlike: Sequence[Scanpath],
    boxed: bool,
    population: Population,
    cast: Cast,
    seed: int,
) -> Query:
    """The examples' first tokens, each a gist or a boxed thing, merge into one. Their other tokens all follow it."""

    def whitened(path: Scanpath) -> Array:
        raw, gists = cast.model.vectors(path.descriptors), int(path.has_gist)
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
    times = emission_times(cast.emission, [path], [seed])
    columns = emitted_columns(np.array([QUERY_AGENT]), [path], times, vectors=merged)
    return Query(Tokens(columns, np.arange(len(columns["agents"]))), boxed, len(like) + len(unlike))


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
