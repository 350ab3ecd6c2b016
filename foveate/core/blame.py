"""Calling into a policy, so that its failures carry its name."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foveate.core.errors import FoveateError, PolicyError


def name_of(plugin: object) -> str:
    return type(plugin).__name__


@contextmanager
def blamed_on(plugin: object, method: str, refusal: type[FoveateError] = PolicyError) -> Iterator[None]:
    try:
        yield
    except (FoveateError, MemoryError):
        raise
    except Exception as error:
        raise refusal(f"{name_of(plugin)}.{method} raised {type(error).__name__}: {error}") from error


async def ask(policy: object, method: str, *arguments: object) -> Any:
    """Call a policy's method, which may be `async`."""
    with blamed_on(policy, method):
        answer = getattr(policy, method)(*arguments)
        return await answer if inspect.isawaitable(answer) else answer
