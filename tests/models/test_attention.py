import math
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foveate
from foveate.models.saliency import normalised, saliency_map
from foveate.models.wta import disk_winners, fire_times, likeness_winners, next_spike


def stepped(drive, radius, count, step=1e-4):
    """Both sheets integrated by Euler's method, from the capacitances and leaks."""
    v, u = np.zeros_like(drive), np.full_like(drive, -0.02)
    free, (rows, columns), wins = np.ones(drive.shape, bool), np.indices(drive.shape), []
    for tick in range(1, 30_000):
        v += step / 5e-8 * (1e-9 * drive + 1e-14 - 1e-7 * v)
        u += step / 1e-9 * (5e-8 * v * free - 1e-8 * u)
        if u.max() >= 0.001:
            row, column = np.unravel_index(u.argmax(), u.shape)
            wins.append((row, column, tick * step * 1000))
            free &= np.hypot(rows - row, columns - column) > radius
            u[:] = -0.02
            if len(wins) == count:
                break
    return wins


@pytest.mark.parametrize(
    ("drive", "ms"), [(2, 108.1), (1, 140.8), (0.5, 181.1), (0.25, 231.5), (0.1, 324.2), (0.05, 446.9)]
)
def test_first_spikes_match_the_table(drive, ms):
    assert next_spike(drive) == pytest.approx(ms, abs=0.06)


def test_a_weak_cell_never_fires():
    assert next_spike(0.02) == math.inf
    assert len(fire_times([1, 0.5, 0.01, 0.5])) == 2


@pytest.mark.parametrize("seed", range(2))
def test_the_closed_form_matches_the_stepped_sheets(seed):
    drive = np.random.default_rng(seed).uniform(0, 1, (12, 16)) ** 3
    winners, expected = list(islice(disk_winners(drive, 2.5), 8)), stepped(drive, 2.5, 8)
    assert [winner[:2] for winner in winners] == [win[:2] for win in expected]
    assert fire_times(winner[2] for winner in winners) == pytest.approx([win[2] for win in expected], abs=0.5)


@given(st.lists(st.floats(0.021, 50), min_size=1, max_size=40))
def test_fire_times_rise(drives):
    times = fire_times(drives)
    assert len(times) == len(drives)
    assert (np.diff(times, prepend=0) > 0).all()


def test_transient_inhibition_lets_the_eye_return():
    drive = np.array([[4.0, 3, 2, 1]])
    assert [column for _, column, _ in islice(disk_winners(drive, 0.5, memory=2), 5)] == [0, 1, 2, 0, 1]
    assert [value for *_, value in islice(disk_winners(drive, 0.5), 5)] == [4, 3, 2, 1, 0]


@given(st.integers(0, 1000))
def test_inhibition_by_likeness_is_the_greedy_cover(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(25, 4)), rng.uniform(size=25).astype(np.float32)
    likeness = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 4).astype(np.float32)
    covered = np.zeros(25)
    for winner, gain in zip(*likeness_winners(likeness, weights, 6), strict=True):
        assert gain == pytest.approx((np.maximum(likeness - covered, 0) @ weights).max(), abs=1e-4)
        covered = np.maximum(covered, likeness[winner])


def test_one_peak_outweighs_many():
    lone, many = np.zeros((20, 20), np.float32), np.zeros((20, 20), np.float32)
    lone[5, 5], many[2::4, 2::4] = 1, 1
    assert (normalised(lone).max(), normalised(many).max()) == (1, 0)


def test_a_uniform_red_field_is_not_salient():
    assert not saliency_map(np.full((100, 150, 3), (255, 0, 0), np.uint8)).any()


@pytest.mark.parametrize("place", [(1, 3), (3, 1), (2, 2)])
@pytest.mark.parametrize("odd", [((230, 40, 40), 0), ((40, 230, 40), 90)], ids=["colour", "orientation"])
def test_the_odd_one_pops_out(odd, place):
    pixels = np.full((512, 512, 3), 40, np.uint8)
    for cell in np.ndindex(5, 5):
        colour, angle = odd if cell == place else ((40, 230, 40), 0)
        corners = cv2.boxPoints(((86 + 85 * cell[0], 86 + 85 * cell[1]), (9, 40), angle))
        cv2.fillConvexPoly(pixels, corners.round().astype(np.int32), colour)
    first = foveate.scanpath(pixels, "classic").foas[0]
    assert math.dist((first.x, first.y), (86 + 85 * place[0], 86 + 85 * place[1])) < 30
