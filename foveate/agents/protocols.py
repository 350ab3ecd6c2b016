"""The three kinds of policy.

Each search or exploration works on a shallow copy of its coordinator or explorer, so `start` may keep state on
`self`. Their methods may be `async`. Any policy may list what it `needs` of the model: `grid`, or a term's name.
"""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from foveate.agents.search import Search
    from foveate.agents.tokens import Tokens
    from foveate.agents.view import View
    from foveate.core.boxes import Box
    from foveate.core.model import Model
    from foveate.core.tokens import Scanpath


@runtime_checkable
class Emission(Protocol):
    def fire(self, path: Scanpath, rng: np.random.Generator) -> ArrayLike:
        """The time in ms at which each token of the path fires. Infinity withholds a token."""


@runtime_checkable
class Coordinator(Protocol):
    def start(self, search: Search) -> Awaitable[None] | None:
        """Wake the first agents."""

    def hear(self, search: Search, tokens: Tokens) -> Awaitable[None] | None:
        """Take one tick's tokens. Set scores; wake, delay or decide agents."""


@runtime_checkable
class Explorer(Protocol):
    """Optional members: `start(view)`; and `recognise(view, fovea)`, which returns a list of `Find`."""

    def saccade(self, view: View) -> Box | Awaitable[Box | None] | None:
        """Where to look next, as the box that the target would fill. None stops."""


@dataclass(frozen=True)
class Cast:
    """The model and the policies of one search."""

    model: Model
    coordinator: Coordinator
    emission: Emission
