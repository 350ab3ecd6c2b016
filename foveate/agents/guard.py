"""Calling into a policy, so that its failures carry its name."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from foveate.core.arrays import Array
from foveate.core.errors import FoveateError, PolicyError
from foveate.core.tokens import Scanpath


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


def emission_times(emission: Any, paths: list[Scanpath], seeds: list[int]) -> list[Array]:
    """Each path has a generator of its own, so its times do not depend on who else was woken."""
    with blamed_on(emission, "fire"):
        times = [
            np.asarray(emission.fire(path, np.random.Generator(np.random.PCG64(seed))), float)
            for path, seed in zip(paths, seeds, strict=True)
        ]
    for path, given in zip(paths, times, strict=True):
        if given.shape != (len(path),):
            raise PolicyError(
                f"{name_of(emission)}.fire must return one time for each of the {len(path)} tokens, "
                f"not an array of shape {given.shape}"
            )
    if not (np.concatenate(times) >= 0).all():
        raise PolicyError(f"{name_of(emission)}.fire returned NaN or a negative time. Use inf to withhold a token")
    return times
