"""The three control modes of Machrouh and Tarroux."""

import heapq
import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.target import Target
from foveate.agents.explore.view import View
from foveate.agents.recognisers.gabor import (
    CALIBRATED_TO,
    DESCRIPTIONS,
    Gabor,
    Recognition,
    calibrated,
    window,
    working_size,
)
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.detections import Detection
from foveate.core.errors import InputError, PolicyError
from foveate.core.parameters import Share, parameters
from foveate.models.gabor import BANDS, FOVEA_PIXELS, PLAIN_AXIS, grey, norms, salient_points, signatures

MOST_FOVEAS = 4000
"""A scene that would take more foveas than this to cover needs a budget, since it would take very long."""


@parameters(PolicyError)
class BottomUp:
    """Visits every salient point of the low Gabor band, the most salient first."""

    recognition: Recognition = "vector"
    """At the fovea: `energy` compares the 12 mean norms, and `vector` the 12 norm maps."""
    field: Annotated[float, Field(ge=2, le=12)] = 4.0
    """The width of the visual field, in foveas."""
    floor: Share = 0.1
    """Salient points exceed this share of the field's peak."""
    pooling: Annotated[float, Field(gt=0, le=1)] = 0.25
    """The side of the window over which saliency is pooled, in foveas."""
    axis: tuple[float, float, float, float] = PLAIN_AXIS
    """The first principal axis of the low band. See `foveate.fit_saliency`."""
    shift: Annotated[float, Field(ge=0, le=0.5)] = 1 / 5
    """`tde` and `tdv` still choose a point that is off the target's own by this share of its size."""

    selection: ClassVar[Recognition | None] = None
    needs_example: ClassVar[bool] = True

    def start(self, view: View) -> None:
        self.fovea = view.aim(0, 0)
        cells = [math.ceil(view.size[axis] / self.fovea[2 + axis]) for axis in (1, 0)]
        if math.prod(cells) > MOST_FOVEAS and view.budget is None:
            raise InputError(f"the scene is over {MOST_FOVEAS} times the target's area: give a budget, or use `guided`")
        self.unseen = np.ones(cells, bool)
        self.queue = [(-math.inf, *hint.centre) for hint in view.hints]
        self.offset = self._anchor(view.target) if view.target else (0.0, 0.0)

    def saccade(self, view: View) -> Box | None:
        self._glance(view)
        claimed = [claim.box.centre for claim in view.blackboard.claims]
        visited = np.array([*claimed, *((fixation.x, fixation.y) for fixation in view.fixations)]).reshape(-1, 2)
        while self.queue:
            _, x, y = heapq.heappop(self.queue)
            if not (np.linalg.norm((visited - (x, y)) / self.fovea[2:], axis=1) < 0.5).any():
                return view.aim(x, y)
        if not self.unseen.any():
            # Even a scene with no salient point gets one fixation.
            return None if view.fixations else view.aim(*view.gaze)
        # Aim so that the first unseen cell falls in the corner of the next field.
        corner = np.argwhere(self.unseen)[0][::-1]
        self.unseen[corner[1], corner[0]] = False
        return view.aim(*np.minimum((corner + self.field / 2) * self.fovea[2:], np.subtract(view.size, 1)))

    def recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        return Gabor(description=self.recognition).recognise(view, fovea)

    def _glance(self, view: View) -> None:
        """Feed the queue from the visual field, which is seen in the low band alone."""
        span = self.field * self.fovea.w, self.field * self.fovea.h
        frame, pixels = view.field(working_size(view.field_box(span), self.fovea), span)
        rows, columns = (
            np.minimum((np.arange(count) + 0.5) * side, limit - 0.5)
            for count, side, limit in zip(self.unseen.shape, self.fovea[:1:-1], view.size[::-1], strict=True)
        )
        self.unseen[
            np.ix_(abs(rows - frame.centre[1]) <= frame.h / 2, abs(columns - frame.centre[0]) <= frame.w / 2)
        ] = False
        low = norms(grey(pixels), BANDS[0])
        for priority, x, y in self._points(low, frame):
            x, y = np.clip((x - self.offset[0], y - self.offset[1]), 0, np.subtract(view.size, 1)).tolist()
            if view.target and self.selection:
                likeness = calibrated(view.target, self.selection, BANDS[:1], self.shift)
                priority = likeness(DESCRIPTIONS[self.selection](window(low, frame, view.aim(x, y))))
                if priority <= CALIBRATED_TO:
                    continue
            heapq.heappush(self.queue, (-priority, x, y))

    def _points(self, low: Array, frame: Box) -> list[tuple[float, float, float]]:
        """The saliency, x and y of each salient point."""
        side = max(round(self.pooling * FOVEA_PIXELS), 1)
        saliency = signatures(low, (side, side)) @ np.array(self.axis, np.float32)
        across, down = frame.w / low.shape[1], frame.h / low.shape[0]
        return [
            (float(saliency[y, x]), frame.x + (x + 0.5) * across, frame.y + (y + 0.5) * down)
            for x, y in salient_points(saliency, FOVEA_PIXELS / 2, self.floor)
        ]

    def _anchor(self, target: Target) -> tuple[float, float]:
        """From the target's centre to its nearest salient point, by which the paper's eye would hold it."""
        frame, centre = target.box.grown(2).clipped(target.picture.size), target.box.centre
        low = norms(grey(target.picture.view(working_size(frame, target.box), frame)), BANDS[0])
        inside = [point[1:] for point in self._points(low, frame) if target.box.holds(*point[1:])]
        x, y = min(inside, key=lambda point: math.dist(point, centre), default=centre)
        return x - centre[0], y - centre[1]


@parameters(PolicyError)
class TopDownEnergy(BottomUp):
    """Visits the salient points whose four low-band energies resemble the target's (TDE)."""

    selection: ClassVar[Recognition | None] = "energy"


@parameters(PolicyError)
class TopDownVector(BottomUp):
    """Visits the salient points whose low-band norm maps resemble the target's (TDV)."""

    selection: ClassVar[Recognition | None] = "vector"
