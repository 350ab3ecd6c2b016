"""Machrouh and Tarroux, Figs. 2 and 3: where `bottom-up` looks on line drawings."""

import math
from statistics import fmean

import cv2
import numpy as np

import foveate
from benchmarks.measuring import Bench, show

SIDE, FIN, NEAR = 400, 30, 16
DRAWINGS = 24


def run(bench: Bench) -> None:
    rng = np.random.default_rng(0)
    ends, corners, lengths = [], [], {"arrowheads": [], "reversed arrowheads": []}
    for _ in range(DRAWINGS):
        angle, half = rng.uniform(0, math.pi), rng.uniform(90, 130)
        centre, along = SIDE / 2 + rng.uniform(-10, 10, 2), _towards(angle)
        tips = [centre - half * along, centre + half * along]
        looks = _looks([tips])
        ends += [min(math.dist(tip, look) for look in looks[:2]) < NEAR for tip in tips]
        bent = _looks([[tips[0], centre], [centre, centre + half * _towards(angle + math.pi / 2)]])
        corners.append(math.dist(bent[0], centre) < NEAR)
        for name, turn in zip(lengths, (5 * math.pi / 6, math.pi / 6), strict=True):
            fins = [
                [tip, tip + FIN * way * _towards(angle + side * turn)]
                for tip, way in zip(tips, (-1, 1), strict=True)
                for side in (-1, 1)
            ]
            looks = _looks([tips, *fins])
            strongest = [next(look for look in looks if way * (look - centre) @ along > 0) for way in (-1, 1)]
            lengths[name].append((strongest[1] - strongest[0]) @ along / (2 * half))
    show("line ends among the two most salient points", share=fmean(ends))
    show("a corner as the most salient point", share=fmean(corners))
    for name, ratios in lengths.items():
        show(f"Müller-Lyer, {name}", length_seen=fmean(ratios), standard_error=np.std(ratios) / DRAWINGS**0.5)


def _towards(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle)])


def _looks(strokes: list[list[np.ndarray]]) -> list[np.ndarray]:
    """The fixations, with a field wide enough to hold the drawing, so that they come in order of saliency."""
    pixels = np.full((SIDE, SIDE, 3), 255, np.uint8)
    cv2.polylines(
        pixels, [(np.array(stroke) * 16).astype(np.int32) for stroke in strokes], False, (0, 0, 0), 2, cv2.LINE_AA, 4
    )
    found = foveate.explore(pixels, explorer={"name": "bottom-up", "field": 12}, budget=12)
    return [np.array([fixation.x, fixation.y]) for fixation in found.fixations]
