"""The Information Path of Boccignone et al.: no learning and no download."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Annotated, ClassVar

import cv2
import numpy as np
import pywt
from pydantic import Field

from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box
from foveate.core.errors import ModelError, unknown
from foveate.core.model import Picture, Term
from foveate.core.parameters import Count, Fraction, parameters
from foveate.core.scanpath import Scanpath
from foveate.core.space import Space
from foveate.imaging.pictures import fitted
from foveate.models import signatures
from foveate.models.saliency import saliency_map
from foveate.models.spaces import shipped_space
from foveate.models.wta import as_drive, disk_winners, fire_times

LONG_SIDE = 384
USUAL_BINS = (16, 4, 4)
Bins = Annotated[int, Field(ge=1, le=32)]
# A typical variance at each wavelet level, so that texture is centred on zero.
TYPICAL_VARIANCE = 0.002 * 4.0 ** np.repeat(np.arange(signatures.LEVELS), 3)[:, None]
FAINTEST_VARIANCE = 1e-5


@parameters(ModelError)
class Classic:
    """Itti saliency and a WTA pick square FOAs, each with an HSV histogram and a wavelet covariance signature."""

    foas: Annotated[int, Field(ge=1, le=254)] = 10
    """The most FOAs in an image (K)."""
    fovea: Fraction = 0.25
    """A FOA's side, as a share of the square root of the image's area."""
    inhibition_radius: Fraction = 0.1
    """The radius of inhibition of return, as a share of the long side."""
    inhibition_fixations: Count | None = None
    """How many fixations inhibition lasts. By default it never ends."""
    bins: tuple[Bins, Bins, Bins] = USUAL_BINS
    """Histogram bins for hue, saturation and value."""
    wavelet: str = "db2"
    """A discrete wavelet of PyWavelets."""

    terms: ClassVar[Mapping[str, Term]] = {"colour": signatures.colour_likeness, "texture": signatures.texture_likeness}
    whitening: ClassVar[float] = 0.25
    min_score: ClassVar[float] = 0.6
    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if self.wavelet not in (known := pywt.wavelist(kind="discrete")):
            raise ModelError(unknown("wavelet", self.wavelet, known))
        if math.prod(self.bins) > 1024:
            raise ModelError(f"bins {self.bins} make {math.prod(self.bins)} cells, and the limit is 1024")

    @property
    def space(self) -> Space | None:
        """Other bins make other vectors, and then each collection fits a whitening of its own."""
        return shipped_space(("classic", 1, 1)) if self.bins == USUAL_BINS else None

    def scanpath(self, picture: Picture) -> Scanpath:
        size = fitted(picture.size, LONG_SIDE)
        pixels = picture.view(size)
        saliency = saliency_map(pixels)
        radius = self.inhibition_radius * max(saliency.shape)
        winners = np.array(list(islice(disk_winners(as_drive(saliency), radius, self.inhibition_fixations), self.foas)))
        fire_ms = fire_times(winners[:, 2])
        centres = (winners[: len(fire_ms), 1::-1] + 0.5) / saliency.shape[::-1] * size
        side = max(round(self.fovea * math.sqrt(math.prod(size))), 1)
        squares = np.array([Box.around(x, y, side, side).shifted_inside(size) for x, y in centres], int).reshape(-1, 4)
        hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL)
        gist = self._describe([hsv])
        patches = [hsv[y : y + h, x : x + w] for x, y, w, h in squares]
        scale = np.divide(picture.size, size)
        descriptors = self._describe(patches) if patches else gist[:0]
        path = Scanpath(
            picture.size, fire_ms, centres * scale, squares * np.tile(scale, 2), descriptors, saliency=saliency
        )
        return path.with_gist(gist)

    def thing(self, picture: Picture, box: Box) -> Scanpath:
        """The box as one FOA, seen at the size of any other."""
        side = self.fovea * math.sqrt(math.prod(fitted(picture.size, LONG_SIDE)))
        pixels = picture.view(fitted(box[2:], side * max(box[2:]) / math.sqrt(box.area)), box)
        descriptors = self._describe([cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL)])
        return Scanpath(picture.size, fire_times([1.0]), np.array([box.centre]), np.array([box]), descriptors)

    def vectors(self, descriptors: Array) -> Array:
        """Roots of the histogram, so that rare colours count, beside log variances and correlations."""
        colour, texture = np.split(descriptors, [-signatures.TEXTURE_LENGTH], axis=1)
        texture = texture.reshape(len(descriptors), len(TYPICAL_VARIANCE), 6)
        variances = texture[..., signatures.VARIANCES] + FAINTEST_VARIANCE
        spreads = np.sqrt(variances[..., signatures.FIRST] * variances[..., signatures.SECOND])
        correlations = np.delete(texture / spreads, signatures.VARIANCES, axis=2)
        parts = np.dstack([0.1 * np.log(variances / TYPICAL_VARIANCE), 0.3 * correlations])
        return unit(np.hstack([unit(np.cbrt(colour)), parts.reshape(len(descriptors), signatures.TEXTURE_LENGTH)]))

    def _describe(self, patches: list[Array]) -> Array:
        return signatures.signatures(np.array(patches), self.bins, self.wavelet)
