"""Learned features, attended to in the order of their saliency-weighted novelty."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box
from foveate.core.calibration import Calibration
from foveate.core.errors import ModelError
from foveate.core.model import Picture
from foveate.core.parameters import parameters
from foveate.core.runtime import Runtime
from foveate.core.scanpath import Scanpath
from foveate.core.space import Space
from foveate.imaging.grids import coverage, figure_weights, grid_size
from foveate.models.calibrations import shipped_calibration
from foveate.models.runtime.dinov2_network import PATCH, Dinov2Network, dinov2_network
from foveate.models.runtime.session import provider_for
from foveate.models.saliency import saliency_map
from foveate.models.spaces import shipped_space
from foveate.models.wta import fire_times, likeness_winners

# Dull places still hold things that people look for.
DULLEST = 0.3
# Turns a winner's gain into a drive. The root keeps late, small gains above the firing threshold.
DRIVE = 400
THING_CONTEXT = 3.0
"""A boxed thing is seen within this many times its box, so that it looks as it would in a whole photo."""
THING_PATCHES = 256
"""That view has about this many patches."""
SALIENCY_BLUR = 0.7
"""In patches. Attention is speckled, and people's gaze is not."""
WIDTHS = {"small": 384, "base": 768}


@parameters(ModelError)
class Dinov2:
    """DINOv2's patches, gathered into tokens by inhibition of likeness."""

    size: Annotated[int, Field(ge=56, le=896)] = 308
    """An image is seen with about size × size pixels, its aspect kept."""
    tokens: Annotated[int, Field(ge=1, le=254)] = 32
    """The most FOAs in an image."""
    network: Literal["small", "base"] = "small"
    """The size of DINOv2. `base` finds more, and does 3.6 times the arithmetic."""
    precision: Literal["int8", "fp32"] = "int8"
    """Arithmetic of the network's linear layers. Use fp32 on a GPU."""
    weights: str | None = None
    """A folder with a subfolder of files for each network. By default FOVEATE_WEIGHTS, or else a download."""
    device: str = "cpu"
    """An ONNX Runtime provider, such as cuda or coreml."""

    patch: ClassVar[int] = PATCH
    rounding: ClassVar[float] = 0.6
    version: ClassVar[int] = 1
    incidental: ClassVar[tuple[str, ...]] = ("weights", "device")
    implicit: ClassVar[Mapping[str, object]] = {"network": "small"}

    def __post_init__(self) -> None:
        if self.device != "cpu":
            provider_for(self.device)

    @property
    def network_runtime(self) -> Runtime:
        return Runtime(self.weights, self.precision, self.device)

    @property
    def space(self) -> Space:
        return shipped_space((f"dinov2-{self.network}", 1, 1))

    @property
    def calibration(self) -> Calibration:
        return shipped_calibration("dinov2")

    def scanpath(self, picture: Picture) -> Scanpath:
        pixels = picture.view(grid_size(picture.size, (self.size / PATCH) ** 2, PATCH))
        gist, grid, attention = self._network().run(pixels)
        rows, columns = grid.shape[:2]
        patches = unit(grid.reshape(rows * columns, -1))
        # Contrast, not attention, weighs the patches: stored tokens were chosen so, and must stay valid.
        interest = cv2.resize(saliency_map(pixels), (columns, rows)).ravel()
        interest = np.sqrt(interest / max(float(interest.mean()), 1e-9)) + DULLEST
        likeness = np.maximum(patches @ patches.T, 0) ** 2
        winners, gains = likeness_winners(likeness, interest / interest.sum(), self.tokens)
        fire_ms = fire_times(DRIVE * np.sqrt(gains))
        winners = winners[: len(fire_ms)]
        regions = likeness[winners].argmax(axis=0)
        regions[winners] = np.arange(len(winners))
        members = regions == np.arange(len(winners))[:, None]
        cell = np.divide(picture.size, (columns, rows))
        foas = Scanpath(
            size=picture.size,
            fire_ms=fire_ms,
            centres=(np.column_stack([winners % columns, winners // columns]) + 0.5) * cell,
            extents=np.array([cv2.boundingRect(mask) for mask in members.view(np.uint8).reshape(-1, rows, columns)])
            * np.tile(cell, 2),
            descriptors=compact(members.astype(np.float32) @ patches),
            regions=regions.reshape(rows, columns),
            saliency=_as_saliency(attention),
        )
        return foas.with_gist(compact(gist))

    def thing(self, picture: Picture, box: Box) -> Scanpath:
        """One token, from a view with enough round the box that the thing looks as it would in a whole picture."""
        frame = box.grown(THING_CONTEXT).clipped(picture.size)
        grid = self.grid(picture.view(grid_size(frame[2:], THING_PATCHES, PATCH), frame))
        weights = figure_weights(grid, coverage(grid.shape, frame, box))
        return lone_token(picture, box, compact(np.tensordot(weights, grid, 2)))

    def vectors(self, descriptors: Array) -> Array:
        return unit(descriptors)

    def grid(self, pixels: Array) -> Array:
        return unit(self._network().run(pixels)[1])

    def saliency(self, pixels: Array) -> Array:
        return _as_saliency(self._network().run(pixels)[2])

    def _network(self) -> Dinov2Network:
        return dinov2_network(self.network, self.network_runtime)


def lone_token(picture: Picture, box: Box, descriptor: Array) -> Scanpath:
    return Scanpath(picture.size, fire_times([DRIVE]), np.array([box.centre]), np.array([box]), descriptor[None])


def _as_saliency(attention: Array) -> Array:
    return cv2.GaussianBlur(np.sqrt(attention), (0, 0), SALIENCY_BLUR, borderType=cv2.BORDER_REFLECT)


def compact(vectors: Array) -> Array:
    """Only a descriptor's direction counts, so each is stretched to fill a byte a value."""
    codes: Array = np.round(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True))).astype(np.int8)
    return codes
