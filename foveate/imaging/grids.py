"""Geometry of a grid of patches laid over part of a picture."""

import math

import numpy as np

from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size


def grid_size(shape: tuple[float, float], patches: float, patch: int) -> Size:
    """The size in pixels that keeps a shape's aspect and holds about this many patches."""
    columns = min(max(round(math.sqrt(patches * shape[0] / shape[1])), 1), max(round(patches), 1))
    return columns * patch, max(round(patches / columns), 1) * patch


def coverage(shape: tuple[int, ...], frame: Box, box: Box) -> Array:
    """The share of each cell that lies under `box`, for a (rows, columns) grid spread over `frame`."""
    shares: Array = coverages(shape, frame, np.array([box]))[0]
    return shares


def coverages(shape: tuple[int, ...], frame: Box, boxes: Array) -> Array:
    """As `coverage`, for each of (n, 4) boxes."""

    def along(axis: int) -> Array:
        cells, starts = shape[1 - axis], boxes[:, axis, None]
        edges = np.linspace(frame[axis], frame[axis] + frame[2 + axis], cells + 1)
        lengths: Array = np.diff(edges.clip(starts, starts + boxes[:, 2 + axis, None])) * cells / frame[2 + axis]
        return lengths

    shares: Array = (along(1)[:, :, None] * along(0)[:, None]).astype(np.float32)
    return shares


def pooled(grid: Array, frame: Box, boxes: Array) -> Array:
    """For each box, the sum of the patches under it. Those in its middle count most, as its corners show the ground."""

    def along(axis: int) -> Array:
        cells, sides = grid.shape[1 - axis], boxes[:, 2 + axis, None]
        cell = frame[2 + axis] / cells
        away = frame[axis] + (np.arange(cells) + 0.5) * cell - boxes[:, axis, None] - sides / 2
        covered = (np.minimum(away + cell / 2, sides / 2) - np.maximum(away - cell / 2, -sides / 2)).clip(0)
        weights: Array = covered * np.exp(-0.5 * away**2 / ((sides / 4) ** 2 + cell**2 / 12))
        return weights

    weights = (along(1)[:, :, None] * along(0)[:, None]).astype(np.float32)
    sums: Array = np.tensordot(weights, grid, 2)
    return sums


def affinities(patches: Array) -> Array:
    """For (n, v) unit vectors: rows that sum to 1, and weigh each patch by how much it looks like the row's."""
    affinity: Array = np.exp(10 * (patches @ patches.T - 1))
    affinity /= affinity.sum(axis=1, keepdims=True)
    return affinity


def among_likes(grid: Array, values: Array) -> Array:
    """Average each patch's value over the patches that look like it. `grid` is (rows, columns, v) unit vectors."""
    averaged: Array = affinities(grid.reshape(values.size, -1)) @ values.ravel()
    return averaged.reshape(values.shape).astype(np.float32)


def figure_weights(grid: Array, inside: Array) -> Array:
    """Weigh down the patches in a box that look like those around it: they are its background."""
    shares = inside / inside.max()
    weights: Array = shares * among_likes(grid, shares) ** 3
    return weights


def as_patches(pixels: Array, patch: int) -> Array:
    """(1, patches, values) float32, as a transformer takes them: each patch in row, column, channel order."""
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    return (
        pixels.reshape(rows, patch, columns, patch, 3).swapaxes(1, 2).reshape(1, rows * columns, -1).astype(np.float32)
    )


def resampled_shares(masks: Array, shape: tuple[int, int]) -> Array:
    """The share of each cell of another grid over the same frame that each of (n, rows, columns) masks covers."""

    def overlaps(cells: int, own: int) -> Array:
        edges, starts = np.linspace(0, cells, own + 1), np.arange(cells)[:, None]
        lengths: Array = (np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)).clip(0)
        return lengths

    shares: Array = overlaps(shape[0], masks.shape[1]) @ masks @ overlaps(shape[1], masks.shape[2]).T
    return shares
