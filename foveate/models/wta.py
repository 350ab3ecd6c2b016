"""The integrate-and-fire winner-take-all (WTA) sheet, solved in closed form.

A leaky saliency sheet (time constant 0.5 s) charges a WTA sheet (0.1 s) from -20 mV to a 1 mV threshold,
and every win resets the WTA sheet. All cells share one clock, so the strongest uninhibited cell always wins.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from foveate.core.arrays import Array

RESET = -0.02
"""The neuron's potential after it has fired."""
THRESHOLD = 0.001
"""The potential at which it fires."""
MEAN_DRIVE = 0.25
"""A saliency map is scaled to this mean, so that fire times do not depend on its units."""
LEAST_GAIN = 1e-5
"""A patch that adds no more than this to the earlier winners is no winner."""


def next_spike(drive: float, after_ms: float = 0.0) -> float:
    """When a cell with saliency `drive` fires, given the last reset. Infinite if it never does."""
    ceiling = 0.05 * (drive + 1e-5)
    if drive <= 0.02:
        return math.inf
    lag = 1.25 * math.exp(-2 * after_ms / 1000)
    transient = RESET - ceiling * (1 - lag)
    # With z = exp(-2h) the potential is a polynomial that falls in z and is concave or convex throughout,
    # and bisection on [0, 1] needs to know neither.
    low, high = 0.0, 1.0
    for _ in range(32):
        z = (low + high) / 2
        low, high = (z, high) if ceiling * (1 - lag * z) + transient * z**5 > THRESHOLD else (low, z)
    return after_ms - 500 * math.log(high)


def fire_times(drives: Iterable[float]) -> Array:
    """The fire times of successive winners, up to the first that never fires."""
    times = [0.0]
    for drive in drives:
        if math.isinf(time := next_spike(float(drive), times[-1])):
            break
        times.append(time)
    return np.array(times[1:])


def as_drive(saliency: Array) -> Array:
    """Scale by the mean, not the peak, which would give every image the same first fire time."""
    mean = float(saliency.mean())
    return saliency * (MEAN_DRIVE / mean if mean > 0 else 0.0)


def disk_winners(drive: Array, radius: float, memory: int | None = None) -> Iterator[tuple[int, int, float]]:
    """Yield (row, column, drive) of each winner. A win inhibits a disk, for `memory` fixations or for good."""
    rows, columns = np.indices(drive.shape)
    free_from = np.zeros(drive.shape)
    fixation = 0
    while True:
        masked = np.where(free_from <= fixation, drive, 0)
        row, column = divmod(int(masked.argmax()), drive.shape[1])
        yield row, column, float(masked[row, column])
        fixation += 1
        disk = np.hypot(rows - row, columns - column) <= radius
        free_from[disk] = math.inf if memory is None else fixation + memory


def likeness_winners(likeness: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """Inhibition by likeness: each winner is the patch that adds most weighted coverage of all patches.

    `likeness` is (n, n) and `weights` (n,). Returns the winners and their gains, which never rise.
    """
    covered = np.zeros(len(weights), np.float32)
    gains = np.maximum(likeness, 0) @ weights
    winners, won = [], []
    for _ in range(min(count, len(weights))):
        winner = int(gains.argmax())
        if gains[winner] <= LEAST_GAIN:
            break
        winners.append(winner)
        won.append(gains[winner])
        # Only the patches that this winner covers better change anyone's gain.
        raised = np.flatnonzero(likeness[winner] > covered)
        before, covered[raised] = covered[raised], likeness[winner, raised]
        lost = likeness[raised]
        np.maximum(np.minimum(lost, covered[raised, None], out=lost), before[:, None], out=lost)
        gains -= weights[raised] @ np.subtract(lost, before[:, None], out=lost)
        gains[winner] = -np.inf
    return np.array(winners, int), np.array(won)
