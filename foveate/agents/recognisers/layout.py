"""Recognising a thing by the layout of its learned features."""

from typing import ClassVar

import numpy as np

from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.lattices import Lattice, correlation_map, score_maps
from foveate.agents.explore.sweep.classifier import SWEPT
from foveate.agents.explore.target import Glimpse, Target
from foveate.agents.explore.templates import UNEXPECTED, Templates, close_size, expected_boxes, latest_pixels
from foveate.agents.explore.view import View
from foveate.core.boxes import Box
from foveate.core.detections import Detection
from foveate.core.errors import PolicyError
from foveate.core.parameters import NonNegative, Share, parameters

SHARP_SPANS = (1.4, 12.0)
"""A field that shows the aim fewer or more patches wide than this is no good for recognition."""
SCALES = 1.118 ** np.arange(-2, 3)
"""The sizes that are tried, from 0.8 to 1.25 times the aim's."""
MAP = (21, 21)
"""The grid of places that are tried round the aim."""
DETAIL = 64


@parameters(PolicyError)
class Layout(Templates):
    """Fits the target's lattice of learned features, and its pixels, near the aim. A sweep uses its classifier."""

    accept: Share = 0.42
    """A find with this score is accepted."""
    placing: NonNegative = 0.15
    """The weight of pixels in placing a box, which they do more finely than patches."""
    judging: Share = 0.04
    """Their weight in its score."""
    firmness: NonNegative = 3.0
    """The expected size counts this many times more in placing a box than in judging it."""

    needs: ClassVar[tuple[str, ...]] = ("grid",)
    takes_lessons: ClassVar[bool] = True

    def recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        target, aim = view.target, fovea.aim
        if target is None:
            return []
        if view.lessons:
            view.blackboard.post(SWEPT, swept := view.lessons.see(fovea, self.accept))
            return swept.finds
        lattice, (frame, grid) = self._features(target, view, fovea)
        near, centres = fovea.centre(2), aim.grown(0.9)
        pixels = fovea.pixels((DETAIL, DETAIL), near)
        shapes = [aim.grown(scale)[2:] for scale in SCALES]
        fits = score_maps(lattice.plain, grid, frame, shapes, centres, MAP)
        fits -= self.firmness * np.array([self.surprise(target, view.size, w * h) for w, h in shapes])[:, None, None]
        correlations = np.array(
            [correlation_map(latest_pixels(target), pixels, near, shape, centres, MAP) for shape in shapes]
        )
        xs, ys = (centres[axis] + (np.arange(MAP[axis]) + 0.5) * centres[2 + axis] / MAP[axis] for axis in (0, 1))
        in_scene = np.outer((ys >= 0) & (ys <= view.size[1]), (xs >= 0) & (xs <= view.size[0]))
        best = np.unravel_index(np.where(in_scene, fits + self.placing * correlations, -np.inf).argmax(), fits.shape)
        box = Box.around(xs[best[2]], ys[best[1]], *shapes[best[0]])
        fit = score_maps(lattice.contrasted, grid, frame, [box[2:]], box.grown(0.1), (3, 3)).max()
        judged = (
            (1 - self.judging) * fit + self.judging * correlations[best] - self.surprise(target, view.size, box.area)
        )
        score = float(np.clip(judged, 0, 1))
        return [Detection(box, score, score >= self.accept)]

    def _features(self, target: Target, view: View, fovea: Fovea) -> tuple[Lattice, Glimpse]:
        """The finest field already seen, if it shows the aim well enough. Otherwise the fovea is encoded afresh."""
        model, aim = view.dense_model, fovea.aim
        inside = fovea.centre(1)
        usable = [
            glimpse
            for glimpse in view.glimpses
            if glimpse.box.shared_area(inside) == inside.area and SHARP_SPANS[0] <= glimpse.span(aim) <= SHARP_SPANS[1]
        ]
        expected = any(1 / UNEXPECTED < aim.area / box.area < UNEXPECTED for box in expected_boxes(target, view.size))
        if usable and expected:
            return self.field_lattice(target, model), max(usable, key=lambda glimpse: glimpse.span(aim))
        pixels = fovea.pixels(close_size(fovea.box, aim, model.patch))
        return self.close_lattice(target, model), Glimpse(fovea.box, model.grid(pixels))
