"""When a scanpath's tokens fire."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from foveate.core.arrays import Array
from foveate.core.blame import blamed_on, name_of
from foveate.core.contracts import meets
from foveate.core.errors import PolicyError
from foveate.core.scanpath import Scanpath


@runtime_checkable
class Emission(Protocol):
    def fire(self, path: Scanpath, rng: np.random.Generator) -> ArrayLike:
        """The time in ms at which each token of the path fires. Infinity withholds a token."""


class GistWithholder(Protocol):
    gist: bool
    """False says that no stored gist will fire, so that gists wake nobody for a box or words either."""


def withholds_gists(emission: Emission) -> bool:
    return meets(emission, GistWithholder) and emission.gist is False


def emission_times(emission: Emission, paths: Sequence[Scanpath], seeds: Sequence[int]) -> list[Array]:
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
