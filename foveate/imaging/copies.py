"""Whether two pictures are one exposure: re-saved, resized, cropped, retouched in tone, or captioned."""

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.imaging.keypoints import features, paired_points
from foveate.imaging.pictures import Photo, fitted

SIDE, CELL = 512, 12
LEAST_INLIERS, MOST_TURN, LEAST_KEPT = 10, 0.004, 0.2
STRAYING = 1.5
"""Pixels by which a crop may seem to pass its original's edge."""
TEXTURE, AGREEING, LEAST_CELLS = 3.0, 0.6, 6
TYPICAL = 0.95
"""The median correlation of the cells. Two exposures fall short of it through noise, blur and parallax."""
STRAY_CELLS, MARGIN, MOST_CAPTION, GRAPHIC = 0.004, 0.27, 0.3, 0.45


def thumbnail(photo: Photo) -> Array:
    return photo.view(fitted(photo.size, min(SIDE, max(photo.size))))


def are_copies(first: Array, second: Array) -> bool:
    """Of two thumbnails. One must lie square within the other, and agree with it in all but a caption."""
    small, large = sorted((first, second), key=np.size)
    if np.allclose(small.shape[0] / small.shape[1], large.shape[0] / large.shape[1], rtol=0.012) and _agree(
        small, cv2.resize(large, small.shape[1::-1], interpolation=cv2.INTER_AREA)
    ):
        return True
    own, other = (features(pixels, Box(0, 0, *pixels.shape[1::-1])) for pixels in (first, second))
    if min(len(own.points), len(other.points)) < LEAST_INLIERS:
        return False
    if len(pairs := paired_points(own, other, 0.8)) < LEAST_INLIERS:
        return False
    affine, agreed = cv2.estimateAffinePartial2D(pairs[:, 0].copy(), pairs[:, 1].copy(), ransacReprojThreshold=1.5)
    if affine is None or agreed.sum() < LEAST_INLIERS or abs(affine[1, 0]) >= MOST_TURN * affine[0, 0]:
        return False
    ours, theirs = pairs[agreed.ravel() > 0].transpose(1, 2, 0)
    if min(np.ptp(ours, axis=1).min(), np.ptp(theirs, axis=1).min()) < CELL:
        return False
    return _is_crop(first, second, ours, theirs) or _is_crop(second, first, theirs, ours)


def _is_crop(part: Array, whole: Array, own_points: Array, their_points: Array) -> bool:
    """The points are (2, n). A second shot has moved, and so shows something that the first does not."""
    scales, starts = np.transpose([np.polyfit(*axis, 1) for axis in zip(own_points, their_points, strict=True)])
    sides, room = scales * part.shape[1::-1], np.array(whole.shape[1::-1])
    if (starts < -STRAYING).any() or (starts + sides > room + STRAYING).any():
        return False
    if not LEAST_KEPT <= (sides / room).prod() <= 0.985:
        return False
    size = np.minimum(sides.round(), part.shape[1::-1]).astype(int)
    steps = sides / size
    placing = np.column_stack([np.diag(steps), starts + steps / 2 - 0.5])
    smooth = cv2.GaussianBlur(whole, (0, 0), 0.4 * steps.max()) if steps.max() > 1.2 else whole
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    under = cv2.warpAffine(smooth, placing, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return _agree(cv2.resize(part, size.tolist(), interpolation=cv2.INTER_AREA), under)


def _agree(first: Array, second: Array) -> bool:
    rows, columns = first.shape[0] // CELL, first.shape[1] // CELL
    if min(rows, columns) < 2:
        return False

    def cells(grey: Array) -> Array:
        even = cv2.resize(grey, (columns * CELL, rows * CELL), interpolation=cv2.INTER_LINEAR)
        return even.reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, -1)

    greys = [cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) for pixels in (first, second)]
    a, b = (cells(cv2.GaussianBlur(grey, (0, 0), 0.9)) for grey in greys)
    # Brightening burns out what was nearly white, which is then no evidence either way.
    burnt = ((a > 250).mean(axis=2) > 0.2) & (b.min(axis=2) > 140) | ((b > 250).mean(axis=2) > 0.2) & (
        a.min(axis=2) > 140
    )
    spreads = a.std(axis=2), b.std(axis=2)
    products = ((a - a.mean(axis=2, keepdims=True)) * b).mean(axis=2)
    correlation = (2 * products + 1) / (2 * spreads[0] * spreads[1] + 1)
    textured = (np.maximum(*spreads) > TEXTURE) & ~burnt
    differing = (np.maximum(*spreads) > 2 * TEXTURE) & ~burnt
    differing &= (correlation < AGREEING) | (np.minimum(*spreads) < 0.3 * np.maximum(*spreads))
    if (textured & ~differing).sum() < LEAST_CELLS or np.median(correlation[textured & ~differing]) < TYPICAL:
        return False
    stray, margin = STRAY_CELLS * textured.sum(), round(MARGIN * rows)
    if differing.sum() <= stray:
        return True
    # A caption lies along the top or the bottom, as a line or in flat tones. What moves between shots seldom does.
    line = differing.any(axis=0).sum() >= 2.5 * differing.any(axis=1).sum()
    inked = line or max(_flatness(cells(grey)[differing]) for grey in greys) >= GRAPHIC
    return bool(inked and differing[margin : rows - margin].sum() <= stray and differing.mean() <= MOST_CAPTION)


def _flatness(cells: Array) -> float:
    """The share of the pixels that are in the commonest tone, or are pure black or white."""
    counts = np.bincount((cells.ravel() / 8).astype(int), minlength=32)
    return float(counts[list({0, 31, int(counts.argmax())})].sum() / cells.size)
