"""What a search may be asked."""

import os
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, SkipValidation
from typing_extensions import TypedDict

from foveate.collection.search.filters import When, Within
from foveate.core.options import Counting, Finite, Whole
from foveate.imaging.example import QueryLike
from foveate.plugins.registry import DEFAULTS, Spec

USUAL_TOP = 10


class SearchOptions(TypedDict, total=False):
    __pydantic_config__ = {"arbitrary_types_allowed": True}  # type: ignore[misc]  # noqa: RUF012

    text: Annotated[str | None, Field(default=None)]
    """What to look for: alone, or beside examples."""
    without: Annotated[str | Sequence[str] | None, SkipValidation, Field(default=None)]
    """Words for what a hit must not show."""
    top: Annotated[Counting | None, Field(default=USUAL_TOP)]
    """How many hits. None means every match."""
    min_score: Annotated[Finite | None, Field(default=None)]
    """With `top=None` it defaults to the cut-off of a match; otherwise to none."""
    unlike: Annotated[QueryLike, SkipValidation, Field(default=())]
    within: Annotated[Within, SkipValidation, Field(default=None)]
    """A subfolder or a pattern, or a list of them."""
    after: Annotated[When, SkipValidation, Field(default=None)]
    before: Annotated[When, SkipValidation, Field(default=None)]
    """Only what was taken from `after` on, and earlier than `before`."""
    videos: Annotated[bool, Field(default=True)]
    refine: Annotated[Whole, Field(default=0)]
    """The budget of closer looks."""
    tight_boxes: Annotated[Whole, Field(default=0)]
    """Without `refine`, explorers box this many of the first hits, and change no score."""
    coordinator: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["coordinator"])]
    emission: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["emission"])]
    explorer: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["explorer"])]
    recogniser: Annotated[Spec, SkipValidation, Field(default=None)]
    """By default the explorer's own, or else `instances`."""
    deadline_ms: Annotated[Finite | None, Field(default=None, ge=0)]
    """Stop at this virtual time."""
    seed: Annotated[Whole, Field(default=0)]
    trace: Annotated[bool | str | os.PathLike[str], SkipValidation, Field(default=False)]
    """Fill `result.trace`. Given a path, also write it there as JSON lines."""
    history: Annotated[bool, Field(default=False)]
    """Fill `result.history` with the leading files as the ranking firmed up."""
