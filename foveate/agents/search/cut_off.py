"""Where a search's matches end and its weak hits begin."""

import math
from collections.abc import Sequence

from foveate.agents.search.query import Query
from foveate.core.model import Model, min_score_of

BEST = 3
AMPLE_EVIDENCE = 1.1
"""Enough in a collection of any size."""
BY_BOX, BY_WORDS, BY_WHOLE_IMAGE = (0.5, 0.25), (0.6, 0.3), (0.7, 0.3)
"""A match has this share of the best hits' mean score, and at least this score."""


def lowest_cut_off(query: Query, model: Model) -> float:
    """No agent below it can be a match. A model that does not say what evidence it needs keeps to its threshold."""
    return _rule(query)[1] if hasattr(model, "evidence") else min_score_of(model)


def cut_off(query: Query, model: Model, scores: Sequence[float], evidence: float, images: int) -> float:
    """`scores` fall, and `evidence` is the best; both leave out the examples' own files.

    A share of the best scores alone would find matches in any folder, so one image must also bear the query out.
    """
    lowest = lowest_cut_off(query, model)
    if not scores or not hasattr(model, "evidence"):
        return lowest
    # The more images there are, the better the best of them is by chance.
    if query.liked + query.in_words < 2 and evidence < min(0.75 + 0.085 * math.log10(images), AMPLE_EVIDENCE):
        return max(lowest, round(scores[0] + 0.001, 3))
    return max(lowest, round(_rule(query)[0] * sum(scores[:BEST]) / len(scores[:BEST]), 3))


def _rule(query: Query) -> tuple[float, float]:
    return BY_WORDS if query.in_words else BY_BOX if query.boxed else BY_WHOLE_IMAGE
