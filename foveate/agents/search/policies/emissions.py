"""When an agent's tokens fire."""

from typing import Literal

import numpy as np

from foveate.core.arrays import Array
from foveate.core.errors import PolicyError
from foveate.core.parameters import NonNegative, parameters
from foveate.core.scanpath import Scanpath


@parameters(PolicyError)
class FireTime:
    """Each token fires when its WTA neuron did."""

    gist: bool = True
    """Without it, gists are withheld, and a search rests on the FOAs alone."""

    def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
        if self.gist or not path.has_gist:
            return path.fire_ms
        return np.concatenate([[np.inf], path.fire_ms[1:]])


@parameters(PolicyError)
class Disturbed(FireTime):
    """What the emissions that change the FOAs' times share."""

    apply_to: Literal["both", "query", "images"] = "both"
    """Whose FOAs are disturbed."""

    def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
        times = super().fire(path, rng).astype(float)
        if self.apply_to in ("both", "query" if path.is_query else "images"):
            times[path.has_gist :] = self.disturbed(times[path.has_gist :], rng)
        return times

    def disturbed(self, times: Array, rng: np.random.Generator) -> Array:
        raise NotImplementedError


@parameters(PolicyError)
class Jittered(Disturbed):
    """Fire times with Gaussian noise, so that FOAs close in time may swap."""

    spread: NonNegative = 1.0
    """Standard deviation of the noise, in mean times between two of the path's FOAs. So it suits any model's pace."""
    sigma_ms: NonNegative | None = None
    """The standard deviation in ms, instead."""

    def disturbed(self, times: Array, rng: np.random.Generator) -> Array:
        interval_ms = times.max(initial=0) / max(len(times), 1)
        sigma_ms = self.spread * interval_ms if self.sigma_ms is None else self.sigma_ms
        return np.abs(times + rng.normal(0, sigma_ms, len(times)))


@parameters(PolicyError)
class Shuffled(Disturbed):
    """The control: the same fire times, dealt to the FOAs at random."""

    def disturbed(self, times: Array, rng: np.random.Generator) -> Array:
        return rng.permutation(times)
