"""Recognition inside a collection's hit: is it the very same item, and where exactly is it?"""

import cv2
import numpy as np

from foveate.agents.view import Find, Fovea, Likeness, Target, View
from foveate.core.arrays import unit
from foveate.core.boxes import Box
from foveate.core.model import DenseModel, min_score_of
from foveate.imaging.grids import among_likes, grid_size
from foveate.imaging.pictures import fitted
from foveate.vision.keypoints import Keypoints, keypoints, verify

CONTEXT = 1.6
PATCHES = 144
ZOOM = 4
LEVEL = 0.5
LATER = 0.93
ACCEPT_SHARE = 0.85
BOX_SIDE, FOVEA_SIDE, WHOLE_SIDE = 200, 320, 512
MOST_SAMPLES = 4
# So many inliers take a verified score halfway from 1 to 2.
HALFWAY_INLIERS = 40


def confirm(target: Target, view: View, fovea: Fovea) -> list[Find]:
    frame = fovea.centre(CONTEXT)
    if find := _same_item(target, view, fovea, frame):
        return [find]
    if target.likeness is None:
        return []
    box, score = _region(target.likeness, view.dense_model, fovea, frame)
    # The tokens ranked these places too, so a later one must clearly beat an earlier one.
    score *= LATER ** len(view.fixations)
    best = max([score, *(find.score for find in view.finds if not find.verified)])
    return [Find(box, score, score >= max(ACCEPT_SHARE * best, min_score_of(view.model)))]


def _same_item(target: Target, view: View, fovea: Fovea, frame: Box) -> Find | None:
    def study() -> list[Keypoints]:
        side = WHOLE_SIDE if target.whole else BOX_SIDE
        return [
            keypoints(picture.view(fitted(box[2:], side), box), box) for picture, box in target.samples[:MOST_SAMPLES]
        ]

    seen = keypoints(fovea.pixels(fitted(frame[2:], WHOLE_SIDE if target.whole else FOVEA_SIDE), frame), frame)
    # A marked example would only match itself. The query's own picture is the item by definition.
    others = [
        own
        for place, own in enumerate(target.learn(_same_item, study))
        if not (place and view.shows(target.samples[place].picture))
    ]
    matches = [match for own in others if (match := verify(own, seen, target.whole))]
    for box, inliers in sorted(matches, key=lambda match: -match.inliers):
        if fovea.box.holds(*box.centre) or target.whole:
            return Find(frame if target.whole else box, 1 + inliers / (inliers + HALFWAY_INLIERS), True, inliers)
    return None


def _region(likeness: Likeness, model: DenseModel, fovea: Fovea, frame: Box) -> tuple[Box, float]:
    """The connected patches that are like the target, whatever their shape, and how like it they are together."""
    grid = model.grid(fovea.pixels(grid_size(frame[2:], PATCHES, model.patch), frame))
    size = grid.shape[1] * ZOOM, grid.shape[0] * ZOOM
    scores = cv2.resize(among_likes(grid, likeness(grid)), size, interpolation=cv2.INTER_CUBIC)
    low, high = np.percentile(scores, [10, 98])
    _, labels, blobs, _ = cv2.connectedComponentsWithStats((scores >= low + LEVEL * (high - low)).view(np.uint8))
    blob = 1 + int(np.bincount(labels.ravel(), (scores - low).ravel() ** 2)[1:].argmax())
    x, y, w, h = blobs[blob, :4] * np.tile(np.divide(frame[2:], size), 2)
    shares = cv2.resize((labels == blob).astype(np.float32), grid.shape[1::-1], interpolation=cv2.INTER_AREA)
    return Box(frame.x + x, frame.y + y, w, h), float(likeness(unit(np.tensordot(shares, grid, 2))).clip(0, 1))
