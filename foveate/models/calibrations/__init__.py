"""The built-in models' calibrations, which `benchmarks/fit_calibrations.py` fitted."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from foveate.core.arrays import Array, unit
from foveate.core.calibration import Calibration, Curve, ScoreLine, WordCalibration
from foveate.core.vocabulary import Vocabulary
from foveate.models.runtime.nouns import nouns

FOLDER = Path(__file__).parent


@cache
def shipped_calibration(name: str) -> Calibration:
    return Calibration(**{kind: Curve(*curve) for kind, curve in _numbers(name)["curves"].items()})


@cache
def shipped_word_calibration(name: str) -> WordCalibration:
    fit = _numbers(name)
    with np.load(FOLDER / f"{name}-words.npz") as words:
        fitted, nonsense, languages = (unit(words[part]) for part in ("fitted", "nonsense", "languages"))
        vocabulary = Vocabulary(nouns(), shipped_nouns(name), fitted, words["offsets"], nonsense, languages)
    lines = {line: ScoreLine(*fit[line]) for line in ("foa", "gist", "settled")}
    return WordCalibration(
        **lines, alone=Curve(*fit["alone"]), vocabulary=vocabulary, settled_offset=fit["settled_offset"]
    )


@cache
def shipped_nouns(name: str) -> Array:
    return unit(np.load(FOLDER / f"{name}-nouns.npy"))


def _numbers(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_bytes())
