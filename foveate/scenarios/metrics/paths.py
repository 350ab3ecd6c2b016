"""How alike two scanpaths are."""

import math
from collections.abc import Sequence

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Size
from foveate.scenarios.data.truth import Point

SEQUENCE_GRID = 5
MULTIMATCH = ("multimatch_shape", "multimatch_direction", "multimatch_length", "multimatch_position")


def sequence_likeness(ours: Sequence[Point], theirs: Sequence[Point], size: Size) -> float:
    """One minus the edit distance between the cells of a 5×5 grid that each visits, over the longer's length."""

    def cells(points: Sequence[Point]) -> list[list[int]]:
        return [
            (np.divide(point, size) * SEQUENCE_GRID).clip(0, SEQUENCE_GRID - 1).astype(int).tolist() for point in points
        ]

    wanted, distances = cells(theirs), list(range(len(theirs) + 1))
    for row, cell in enumerate(cells(ours), 1):
        previous, distances = distances, [row]
        for column, other in enumerate(wanted):
            distances.append(min(previous[column] + (cell != other), previous[column + 1] + 1, distances[-1] + 1))
    return 1 - distances[-1] / max(len(ours), len(theirs), 1)


def multimatch(ours: Sequence[Point], theirs: Sequence[Point], size: Size) -> dict[str, float]:
    """Jarodzka, Holmqvist and Nyström's measures, without simplification. Each path needs three fixations."""
    if min(len(ours), len(theirs)) < 3:
        return {}
    starts = [np.array(path) @ [1, 1j] for path in (ours, theirs)]
    a, b = (np.diff(each) for each in starts)
    rows, columns = _aligned(np.abs(a[:, None] - b))
    a, b, diagonal = a[rows], b[columns], math.hypot(*size)
    turns = np.abs(np.angle(a) - np.angle(b))
    differences = (
        np.abs(a - b) / 2 / diagonal,
        np.minimum(turns, 2 * np.pi - turns) / np.pi,
        np.abs(np.abs(a) - np.abs(b)) / diagonal,
        np.abs(starts[0][rows] - starts[1][columns]) / diagonal,
    )
    return {name: 1 - float(np.median(each)) for name, each in zip(MULTIMATCH, differences, strict=True)}


def _aligned(costs: Array) -> tuple[list[int], list[int]]:
    """The cheapest way from the first pair of saccades to the last that never goes back."""
    best: dict[tuple[int, int], tuple[float, tuple[int, int]]] = {(0, 0): (0, (0, 0))}
    for row, line in enumerate(costs.tolist()):
        for column, cost in enumerate(line):
            if before := [p for p in ((row - 1, column - 1), (row - 1, column), (row, column - 1)) if p in best]:
                best[row, column] = min((best[pair][0] + cost, pair) for pair in before)
    way = [(costs.shape[0] - 1, costs.shape[1] - 1)]
    while way[-1] != (0, 0):
        way.append(best[way[-1]][1])
    return [row for row, _ in way], [column for _, column in way]
