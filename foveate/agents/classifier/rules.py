"""Linear rules that serve every concept and every folder. `benchmarks/fit_rules.py` fitted their weights."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from foveate.core.arrays import Array

RULES = Path(__file__).with_name("rules.json")
Evidence = Mapping[str, Array]
"""Named columns, with a value for each candidate."""


def log_odds(rule: str, evidence: Evidence) -> Array:
    odds: Array = np.sum([weight * evidence[name] for name, weight in _rules()[rule].items()], axis=0)
    return odds


@cache
def _rules() -> dict[str, dict[str, float]]:
    rules: dict[str, dict[str, float]] = json.loads(RULES.read_bytes())
    return rules
