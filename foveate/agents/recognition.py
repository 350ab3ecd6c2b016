"""Recognition at the fovea, for every policy that brings none of its own."""

import numpy as np

from foveate.agents.confirmation import confirm
from foveate.agents.templates import close_layout, close_size, expected_boxes, field_layout, latest_pixels, size_penalty
from foveate.agents.view import Find, Fovea, Glimpse, Target, View
from foveate.core.boxes import Box
from foveate.vision.layouts import Layout, correlation_map, score_maps

ACCEPT = 0.42
SHARP_SPANS = (1.4, 12.0)
"""A field that shows the aim fewer or more patches wide than this is no good for recognition."""
UNEXPECTED = 3.0
"""So is one in which the aim's area differs by this factor from the target's, as it was learned."""
SCALES = 1.118 ** np.arange(-2, 3)
FIRM = 3
"""The expected size counts this many times more in placing a box than in judging it."""
MAP = (21, 21)
DETAIL = 64
# Pixels place a box more finely than patches can, but say less about what is in it.
PLACING, JUDGING = 0.15, 0.04


def recognise(view: View, fovea: Fovea) -> list[Find]:
    """Fit the target's layout of learned features, and its pixels, near the aim. In a search's hit, confirm it."""
    target, aim = view.target, fovea.aim
    if target is None:
        return []
    if target.confirming:
        return confirm(target, view, fovea)
    layout, (frame, grid) = _features(target, view, fovea)
    near, centres = fovea.centre(2), aim.grown(0.9)
    pixels = fovea.pixels((DETAIL, DETAIL), near)
    shapes = [aim.grown(scale)[2:] for scale in SCALES]
    fits = score_maps(layout.plain, grid, frame, shapes, centres, MAP)
    fits -= FIRM * np.array([size_penalty(target, view.size, w * h) for w, h in shapes])[:, None, None]
    correlations = np.array(
        [correlation_map(latest_pixels(target), pixels, near, shape, centres, MAP) for shape in shapes]
    )
    xs, ys = (centres[axis] + (np.arange(MAP[axis]) + 0.5) * centres[2 + axis] / MAP[axis] for axis in (0, 1))
    in_scene = np.outer((ys >= 0) & (ys <= view.size[1]), (xs >= 0) & (xs <= view.size[0]))
    best = np.unravel_index(np.where(in_scene, fits + PLACING * correlations, -np.inf).argmax(), fits.shape)
    box = Box.around(xs[best[2]], ys[best[1]], *shapes[best[0]])
    fit = score_maps(layout.contrasted, grid, frame, [box[2:]], box.grown(0.1), (3, 3)).max()
    judged = (1 - JUDGING) * fit + JUDGING * correlations[best] - size_penalty(target, view.size, box.area)
    score = float(np.clip(judged, 0, 1))
    return [Find(box, score, score >= ACCEPT)]


def _features(target: Target, view: View, fovea: Fovea) -> tuple[Layout, Glimpse]:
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
        return field_layout(target, model), max(usable, key=lambda glimpse: glimpse.span(aim))
    pixels = fovea.pixels(close_size(fovea.box, aim, model.patch))
    return close_layout(target, model), Glimpse(fovea.box, model.grid(pixels))
