"""DINOv2 chooses where to look, and SigLIP says what is there, in the space of words."""

import math
from dataclasses import fields
from typing import ClassVar

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.calibration import Calibration, WordCalibration
from foveate.core.errors import ModelError
from foveate.core.model import Picture
from foveate.core.parameters import parameters
from foveate.core.scanpath import Scanpath
from foveate.core.space import Space
from foveate.imaging.grids import coverage, coverages, resampled_shares
from foveate.models.calibrations import shipped_calibration, shipped_word_calibration
from foveate.models.dinov2 import WIDTHS, Dinov2, compact, lone_token
from foveate.models.runtime.siglip_network import GRID, SIDE, ImageTower, siglip_network
from foveate.models.spaces import shipped_space

WIDTH = 768
PIECE = math.gcd(WIDTH, *WIDTHS.values())
# Box queries do best with the head's learned attention, and words with none of it.
HEED = 0.5
THING_CONTEXT = 2.5
"""SigLIP sees a boxed thing within this many times its box."""
LOOK_CONTEXT = 1.6
"""A closer look takes in a square of this many times the region's side, since a token may hold only part of a thing."""
LOOK_MARGIN = 1.15
"""It takes in at least this many times a long region's length."""
GROUPED = (320, 384)
"""How many of each network's strongest directions the vector index codes."""
WEIGHT_IN_A_FOA = 1.2
"""SigLIP's, against 1 for DINOv2."""


@parameters(ModelError)
class Dinov2Siglip(Dinov2):
    """The tokens of `dinov2`, each also described by SigLIP, so that they can be found in words."""

    rounding: ClassVar[float] = 0.55
    describer: ClassVar[str] = "siglip"
    """The name of the second network, under which its space and its calibration ship."""
    version: ClassVar[int] = 1

    @property
    def first(self) -> Dinov2:
        return Dinov2(**{field.name: getattr(self, field.name) for field in fields(Dinov2)})

    @property
    def space(self) -> Space:
        space = shipped_space((f"dinov2-{self.network}", 1, 1), (self.describer, WEIGHT_IN_A_FOA, 1))
        # SigLIP reads print and tells one item from its look-alikes, which is what whole images are searched for.
        return space._replace(shared=WIDTH, unshared_weight=0.25, strongest=GROUPED)

    @property
    def calibration(self) -> Calibration:
        return shipped_calibration(self.describer)

    @property
    def word_calibration(self) -> WordCalibration:
        return shipped_word_calibration(self.describer)

    def scanpath(self, picture: Picture) -> Scanpath:
        path = super().scanpath(picture)
        return path.extended(self.describe(picture, path))

    def describe(self, picture: Picture, path: Scanpath) -> Array:
        """SigLIP sees the picture once, squashed to a square, and is pooled within each token's region."""
        assert path.regions is not None
        shares = resampled_shares(path.regions == np.arange(len(path))[:, None, None], GRID) ** 2
        shares[0] = 1
        heed = np.where(np.arange(len(path)), HEED, 1)
        return compact(self._image_tower().regions(picture.view((SIDE, SIDE)), shares, heed))

    def describe_boxes(self, picture: Picture, boxes: Array) -> Array:
        shares = coverages(GRID, Box(0, 0, *picture.size), boxes) ** 2
        return self._image_tower().regions(picture.view((SIDE, SIDE)), shares, np.full(len(boxes), HEED))

    def thing(self, picture: Picture, box: Box) -> Scanpath:
        described = self._region(picture, box, box.grown(THING_CONTEXT).clipped(picture.size))
        return super().thing(picture, box).extended(compact(described))

    def look(self, picture: Picture, box: Box) -> Scanpath:
        """One token for a region that now fills SigLIP's view. DINOv2 would add nothing, so its part is 0."""
        frame = box.surroundings(picture.size, LOOK_CONTEXT, LOOK_MARGIN)
        described = compact(self._region(picture, box, frame)[0])
        return lone_token(picture, box, np.pad(described, (WIDTHS[self.network], 0)))

    def _region(self, picture: Picture, box: Box, frame: Box) -> Array:
        shares = coverage(GRID, frame, box)[None] ** 2
        return self._image_tower().regions(picture.view((SIDE, SIDE), frame), shares, np.array([HEED]))

    def vectors(self, descriptors: Array) -> Array:
        vectors = descriptors.astype(np.float32)
        # In pieces of one length, since numpy scales a slice of the columns half as fast.
        pieces = vectors.reshape(*vectors.shape[:-1], vectors.shape[-1] // PIECE, PIECE)
        squares, split = np.vecdot(pieces, pieces), WIDTHS[self.network] // PIECE
        for part in squares[..., :split], squares[..., split:]:
            part[:] = part.sum(axis=-1, keepdims=True)
        pieces *= (2 * squares[..., None] + np.float32(1e-24)) ** -0.5
        return vectors

    def words(self, text: str) -> Array:
        # SigLIP's part of a token's vector has the length 1/√2.
        return np.concatenate([np.zeros(WIDTHS[self.network], np.float32), self._embedded(text) * 2**0.5])

    def _image_tower(self) -> ImageTower:
        return siglip_network(self.network_runtime).image

    def _embedded(self, text: str) -> Array:
        return siglip_network(self.network_runtime).words(text)
