"""Parameters of built-in models and policies: typed, bounded and described in one place."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import Field

from foveate.core.errors import FoveateError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]

T = TypeVar("T")


@dataclass_transform(kw_only_default=True)
def parameters(refusal: type[FoveateError]) -> Callable[[type[T]], type[T]]:
    """Make a dataclass that checks its fields, and raises `refusal` naming the one at fault."""

    def decorate(plain: type[T]) -> type[T]:
        config = pydantic.ConfigDict(extra="forbid")
        checked: Any = pydantic.dataclasses.dataclass(plain, config=config, kw_only=True)
        build = checked.__init__

        def init(self: T, **values: Any) -> None:
            try:
                build(self, **values)
            except pydantic.ValidationError as error:
                raise refusal(complaint(error, list(checked.__dataclass_fields__))) from None

        checked.__init__ = init
        return checked  # type: ignore[no-any-return]

    return decorate


def complaint(error: pydantic.ValidationError, names: list[str], name: str = "") -> str:
    first = error.errors()[0]
    if first["type"] == "unexpected_keyword_argument":
        return unknown("parameter", first["loc"][0], names)
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    name = name or "".join(map(str, first["loc"][:1]))
    return f"{name} cannot be {first['input']!r}: {message}" if name else message
