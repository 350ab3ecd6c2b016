"""What labelling may be asked."""

from typing import Annotated

from pydantic import Field, SkipValidation
from typing_extensions import TypedDict

from foveate.core.options import Counting, Whole
from foveate.plugins.registry import DEFAULTS, Spec


class LabelOptions(TypedDict, total=False):
    __pydantic_config__ = {"arbitrary_types_allowed": True}  # type: ignore[misc]  # noqa: RUF012

    coordinator: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["coordinator"])]
    """It says which images may hold a concept, and so emit their objects."""
    emission: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["emission"])]
    explorer: Annotated[Spec, SkipValidation, Field(default=DEFAULTS["explorer"])]
    budget: Annotated[Counting | None, Field(default=None)]
    """The most fixations in one photo, if the things are small enough to need any."""
    seed: Annotated[Whole, Field(default=0)]
