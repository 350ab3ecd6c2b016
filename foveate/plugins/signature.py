"""A plug-in's parameters, read from its class."""

import ast
import inspect
import json
import textwrap
import typing
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import pydantic

from foveate.core.errors import InputError, unknown
from foveate.core.parameters import complaint

REQUIRED = inspect.Parameter.empty


class Parameter(NamedTuple):
    name: str
    annotation: Any
    default: Any


def parameters_of(plugin: type) -> dict[str, Parameter]:
    if fields := getattr(plugin, "__pydantic_fields__", None):
        return {
            name: Parameter(name, field.annotation, REQUIRED if field.is_required() else field.default)
            for name, field in fields.items()
        }
    hints: dict[str, Any] = {}
    with suppress(NameError, TypeError):
        hints = typing.get_type_hints(plugin.__init__)  # type: ignore[misc]
    return {
        name: Parameter(name, hints.get(name, Any), given.default)
        for name, given in inspect.signature(plugin).parameters.items()
        if given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
    }


def descriptions_of(plugin: type) -> dict[str, str]:
    """A built-in's are the docstrings under its fields. Reading source is slow, so it waits until someone asks."""
    fields = getattr(plugin, "__pydantic_fields__", {})
    described = {name: field.description or "" for name, field in fields.items()}
    for ancestor in reversed(plugin.__mro__):
        if "__pydantic_fields__" in vars(ancestor) and ancestor.__module__.startswith("foveate."):
            (defined,) = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
            for pair in pairwise(getattr(defined, "body", [])):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        described[name] = text
    return described


def typed_arguments(plugin: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Text from a command line or a scenario becomes the type that each parameter declares."""
    if not arguments:
        return {}
    known = parameters_of(plugin)
    open_ended = any(given.kind is given.VAR_KEYWORD for given in inspect.signature(plugin).parameters.values())
    for name in arguments:
        if name not in known and not (open_ended and not hasattr(plugin, "__pydantic_fields__")):
            raise InputError(unknown("parameter", name, known))
    return {name: _typed(known.get(name, Parameter(name, Any, None)), value) for name, value in arguments.items()}


def _typed(parameter: Parameter, value: Any) -> Any:
    annotation = parameter.annotation
    if annotation is Any and isinstance(parameter.default, bool | str):
        annotation = type(parameter.default)
    if annotation is Any:
        return _guessed(value)
    if isinstance(value, str) and value.lower() in ("null", "none") and type(None) in typing.get_args(annotation):
        return None
    if isinstance(value, str) and typing.get_origin(annotation) in (tuple, list):
        value = value.strip("[]()").replace(",", " ").split()
    try:
        return pydantic.TypeAdapter(annotation).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(complaint(error, [], parameter.name)) from None
    except pydantic.PydanticUserError:
        return value


def _guessed(value: Any) -> Any:
    """With no declared type, what reads as a number is one."""
    if isinstance(value, list):
        return [_guessed(item) for item in value]
    if isinstance(value, dict):
        return {key: _guessed(item) for key, item in value.items()}
    if isinstance(value, str):
        for read in (int, float, json.loads):
            with suppress(ValueError):
                return read(value)
    return value
