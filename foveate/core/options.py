"""Checking the options of a public call."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from foveate.core.errors import InputError, unknown

T = TypeVar("T", bound=Mapping[str, Any])
_adapter = cache(TypeAdapter)


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Whole = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
Counting = Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


def checked_options(shape: type[T], given: Mapping[str, Any], what: str) -> T:
    """`shape` is a TypedDict whose fields carry their defaults, so the result has every one."""
    for name in given.keys() - shape.__annotations__.keys():
        raise InputError(unknown(f"{what} option", name, shape.__annotations__))
    options: T = checked(shape, given)
    return options


def checked(shape: Any, value: object, name: str = "") -> Any:
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        rule = first["msg"].removeprefix("Value error, ").replace("Input should", "must").partition(",")[0]
        raise InputError(f"{name or first['loc'][0]} {rule}, not {first['input']!r}") from None
