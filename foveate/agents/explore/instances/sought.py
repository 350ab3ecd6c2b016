"""What examples and counter-examples teach about one kind of thing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foveate.agents.explore.instances.survey import Survey, unit_parts
from foveate.agents.explore.lattices import lattice_of
from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box, overlaps, shared_areas

FIRST_PART = 0.68
"""The patches' share of a likeness, where tokens give a second part."""
LOOSE, TIGHT = 0.4, 0.6
"""Between these overlaps, a proposal comes to stand for an example."""
USUAL_OBJECTNESS, USUAL_WEIGHT = 0.6, 1.5
"""What is assumed of a thing before any example, and how many examples that counts for."""
LEANING = 0.9
"""Log odds for proposals over patterns, beside what the examples show."""
LIKE, UNLIKE, OTHER = 1.5, 3.0, 4.0
"""How little each is trusted in the ridge regression. A counter-example may be the right thing, badly boxed."""
MOST_OTHERS = 60
CONTRAST, FIGURE_SMOOTHING = 0.45, 0.03


class Lesson(NamedTuple):
    """What one boxed example shows."""

    vector: Array
    look: Array
    aspect: float
    """The log of its width over its height."""
    objectness: float
    """That of the proposals that fit it."""
    others: Array
    """The looks of the objects that it holds or lies in, such as a rider's horse. They are not the thing."""


class Pattern(NamedTuple):
    """How an example's patches are laid out, and how they differ from their surroundings."""

    lattice: Array
    figure: Array
    scatter: Array


def lesson(survey: Survey, box: Box) -> Lesson:
    vector, proposals = survey.vectors(boxes := np.array([box])), survey.proposals
    fits, smaller = overlaps(proposals, boxes)[:, 0], np.minimum(proposals[:, 2:].prod(axis=1), box.area)
    objectness = float((survey.objectness * np.interp(fits, (LOOSE, TIGHT), (0, 1))).max(initial=0))
    others = (shared_areas(proposals, boxes)[:, 0] > 0.8 * smaller) & (fits < 0.3) & (survey.objectness > 0.5)
    look = survey.looks(vector)[0]
    return Lesson(vector[0], look, math.log(box.w / box.h), objectness, survey.looks(survey.vectors(proposals[others])))


def pattern(survey: Survey, box: Box) -> Pattern:
    margin = 2.5 * math.sqrt(survey.frame.area / len(survey.grid))
    inside, near = survey.covered(np.array([box, Box.around(*box.centre, 2 * box.w + margin, 2 * box.h + margin)]))
    figure = survey.figures(np.array([box]))[0]
    figure /= figure.sum()
    # What looks like the thing may be another instance of it, so it is no ground.
    ground = (1 - inside) * (near + 0.05) * (1 - survey.affinity @ inside) ** 2
    weights = figure + ground / (ground.sum() + 5)
    lattice = lattice_of(survey.grid.reshape(*survey.shape, -1), survey.frame, box, CONTRAST).contrasted
    return Pattern(lattice, figure @ survey.grid, survey.grid.T * weights @ survey.grid)


def leaning_of(like: Sequence[Lesson]) -> float:
    """Log odds that the proposal network knows this kind of thing."""
    known = (sum(each.objectness for each in like) + USUAL_OBJECTNESS * USUAL_WEIGHT) / (len(like) + USUAL_WEIGHT)
    return math.log(known / (1 - known)) + LEANING


@dataclass(frozen=True, eq=False)
class Sought:
    """One concept, or one search's query, as boxes are judged by it."""

    label: str
    width: int
    """Of a look's first part."""
    look: Array
    unlike: Array
    words: Array | None
    leaning: float
    aspect: float | None
    lattice: Array | None
    figure: Array | None
    """Tells the thing's patches from those round it."""
    threshold: float = 0.0
    """In log odds."""


class Taught(NamedTuple):
    """All that one concept or query has to go on."""

    label: str
    width: int
    like: Sequence[Lesson]
    patterns: Sequence[Pattern]
    unlike: Array
    """The counter-examples' looks."""
    words: Array | None

    def by_examples(self, rivals: Array) -> Sought:
        """`rivals` are the looks of other concepts' examples."""
        like = np.array([each.look for each in self.like])
        others = np.vstack([rivals, *(each.others for each in self.like)])
        others = others[np.argsort(-(by_parts(others, self.width) @ like.mean(axis=0)), kind="stable")[:MOST_OTHERS]]
        looks = np.vstack([like, self.unlike, others])
        smoothing = np.repeat([LIKE, UNLIKE, OTHER], [len(like), len(self.unlike), len(others)])
        products = by_parts(looks, self.width) @ looks.T + np.diag(smoothing)
        return self._sought(np.linalg.solve(products, np.arange(len(looks)) < len(like)) @ looks, self.unlike)

    def by_query(self, look: Array) -> Sought:
        """A search has worked out its own look."""
        unlike = np.vstack([self.unlike, *(each.others for each in self.like)])
        return self._sought(look, unlike)

    def _sought(self, look: Array, unlike: Array) -> Sought:
        lattice = figure = None
        if self.patterns:
            lattice, figure, scatter = (np.mean(parts, axis=0) for parts in zip(*self.patterns, strict=True))
            figure = unit(np.linalg.solve(scatter + FIGURE_SMOOTHING * np.eye(self.width, dtype=np.float32), figure))
        return Sought(
            label=self.label,
            width=self.width,
            unlike=unlike,
            words=self.words,
            leaning=leaning_of(self.like),
            aspect=float(np.mean([each.aspect for each in self.like])) if self.like else None,
            look=unit_parts(look, self.width),
            lattice=lattice,
            figure=figure,
        )


def by_parts(looks: Array, width: int, first: float = FIRST_PART) -> Array:
    """Weighted so that the product with another look is a likeness up to 1."""
    if looks.shape[1] == width:
        return looks
    weighted: Array = looks * np.where(np.arange(looks.shape[1]) < width, first, 1 - first).astype(np.float32)
    return weighted
