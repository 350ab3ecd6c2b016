"""From the tokens that matched to boxes."""

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.tokens import Scanpath

# Against the best token: what belongs to a thing, and what is enough to be another one.
PART_OF = 0.55
ANOTHER = 0.85
MOST_BOXES = 8


def matched_boxes(path: Scanpath, likeness: Array) -> tuple[Box, ...]:
    """Boxes round the regions whose tokens are like the target, best first. `likeness` has a value a token."""
    best = likeness.max(initial=0)
    if best <= 0:
        return ()
    if path.regions is None:
        return (path.box(int(likeness.argmax())),)
    painted = likeness[path.regions]
    _, labels, blobs, _ = cv2.connectedComponentsWithStats((painted >= PART_OF * best).view(np.uint8), connectivity=4)
    strong = painted >= ANOTHER * best
    mass = np.bincount(labels[strong], (painted[strong] / best) ** 8).tolist()
    # A stray patch or two of the best token is no instance.
    least = max(mass, default=0) / 4
    kept = sorted(
        (blob for blob, weight in enumerate(mass) if weight and weight >= least), key=lambda blob: -mass[blob]
    )
    across, down = path.size[0] / painted.shape[1], path.size[1] / painted.shape[0]
    return tuple(
        Box(x * across, y * down, w * across, h * down).clipped(path.size)
        for x, y, w, h in blobs[kept[:MOST_BOXES], :4].tolist()
    )
