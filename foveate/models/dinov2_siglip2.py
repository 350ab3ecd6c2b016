"""The default model: DINOv2 chooses where to look, and SigLIP 2 says what is there, and what matters most."""

from typing import ClassVar

import numpy as np

from foveate.core.arrays import Array, unit
from foveate.core.errors import ModelError
from foveate.core.model import Picture
from foveate.core.parameters import parameters
from foveate.core.scanpath import Scanpath
from foveate.models.calibrations import shipped_nouns
from foveate.models.dinov2 import DRIVE, WIDTHS
from foveate.models.dinov2_siglip import WIDTH, Dinov2Siglip
from foveate.models.runtime.siglip2_network import siglip2_image_tower, siglip2_text_tower
from foveate.models.runtime.siglip_network import ImageTower
from foveate.models.wta import LEAST_GAIN, fire_times, likeness_winners

TEMPERATURE = 0.009
"""SigLIP 2's own: a name whose cosine is this much higher is e times as likely."""
NAMELESS = 0.11
"""A thing is as likely as not to have a name among the nouns when the best of them has this cosine.

Lower, a logo would be taken for a mere symbol, and be found less well.
"""


@parameters(ModelError)
class Dinov2Siglip2(Dinov2Siglip):
    """The tokens of `dinov2`, each also described by SigLIP 2. The most informative fire first."""

    describer: ClassVar[str] = "siglip2"
    version: ClassVar[int] = 1

    def scanpath(self, picture: Picture) -> Scanpath:
        path = super().scanpath(picture)
        return path.retimed(self.fire_times(path))

    def fire_times(self, path: Scanpath) -> Array:
        """A FOA's drive is what it adds to the earlier winners, and rare or nameable things count most in that."""
        vectors = self.vectors(path.descriptors[1:])
        own, described = np.hsplit(vectors - self.space.foas.mean, [-WIDTH])
        centred = np.hstack([unit(own), unit(described)])
        rare, named = (described**2).sum(axis=1), self._name_chances(vectors).sum(axis=1)
        weights = rare / rare.sum() + named / max(named.sum(), 1)
        likeness = (centred @ centred.T / 2).clip(0) ** 2
        winners, gains = likeness_winners(likeness, weights / weights.sum(), len(vectors))
        # Those that add nothing fire last, in the order that they had.
        order = np.concatenate([winners, np.setdiff1d(np.arange(len(vectors)), winners)])
        drives = DRIVE * np.sqrt(np.pad(gains, (0, len(order) - len(gains)), constant_values=LEAST_GAIN))
        times = np.zeros(len(path))
        times[order + 1] = fire_times(drives)
        return times

    def named(self, vector: Array) -> Array:
        nouns = shipped_nouns(self.describer)
        return np.pad(self._name_chances(vector) @ unit(nouns - nouns.mean(axis=0)), (WIDTHS[self.network], 0))

    def _name_chances(self, vectors: Array) -> Array:
        """For each everyday noun. They sum to less than 1, since most things and most ground have no such name."""
        odds = np.exp((unit(vectors[..., -WIDTH:]) @ shipped_nouns(self.describer).T - NAMELESS) / TEMPERATURE)
        chances: Array = odds / (1 + odds.sum(axis=-1, keepdims=True))
        return chances

    def _image_tower(self) -> ImageTower:
        return siglip2_image_tower(self.network_runtime)

    def _embedded(self, text: str) -> Array:
        return siglip2_text_tower(self.network_runtime).words(text)
