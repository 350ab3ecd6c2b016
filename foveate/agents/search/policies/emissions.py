"""When an agent's tokens fire."""

import numpy as np

from foveate.core.arrays import Array
from foveate.core.errors import PolicyError
from foveate.core.parameters import NonNegative, parameters
from foveate.core.scanpath import Scanpath


@parameters(PolicyError)
class FireTime:
    """Each token fires when its WTA neuron did."""

    def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
        return path.fire_ms


@parameters(PolicyError)
class Jittered:
    """Fire times with Gaussian noise, so that FOAs close in time may swap."""

    sigma_ms: NonNegative = 20.0
    """Standard deviation of the noise."""

    def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
        times = path.fire_ms.astype(float)
        foas = times[path.has_gist :]
        foas[:] = np.abs(foas + rng.normal(0, self.sigma_ms, len(foas)))
        return times


@parameters(PolicyError)
class Shuffled:
    """The control: the same fire times, dealt to the FOAs at random."""

    def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
        times = path.fire_ms.astype(float)
        rng.shuffle(times[path.has_gist :])
        return times
