"""Find things in images the way an eye does, by looking at a few places in order."""

import os
from importlib import import_module
from typing import Any

from wrapt import when_imported

__version__ = "0.1.0"

# Each of these libraries reads its switch once, as it loads. Workers import foveate first, so they are covered too.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0", RAY_USAGE_STATS_ENABLED="0"
)

# Loaded on first use, so that `foveate --help` imports no numerical library. Type checkers read __init__.pyi.
_EXPORTS = {
    "core.boxes": ["Box"],
    "core.errors": ["FoveateError", "InputError", "ModelError", "PolicyError", "StoreError"],
    "core.labels": ["Found", "Labels"],
    "core.model": ["DenseModel", "Model", "Picture"],
    "core.objects": ["Detector", "Objects"],
    "core.calibration": ["Calibration", "Curve", "ScoreLine", "WordCalibration"],
    "core.results": ["Decision", "Hit", "SearchResult", "Stats"],
    "core.scanpath": ["Foa", "Scanpath"],
    "core.trace": ["Event"],
    "imaging.example": ["Concept", "Example"],
    "imaging.video.reader": ["Frame"],
    "agents.search.emission": ["Emission"],
    "agents.search.protocols": ["Coordinator", "Looks"],
    "agents.search.search": ["Search"],
    "agents.search.tokens": ["Tokens"],
    "core.detections": ["Detection", "Find", "Fixation"],
    "agents.explore.blackboard": ["Blackboard"],
    "agents.explore.fovea": ["Fovea"],
    "agents.explore.policies.trained": ["Trained"],
    "agents.explore.protocols": ["Explorer", "Recogniser"],
    "agents.recognisers.usual": ["recognise"],
    "agents.explore.view": ["View"],
    "duplicates.files": ["ComparedFile"],
    "formats.exports": ["export"],
    "collection.calibration": ["calibrate", "fit_saliency"],
    "collection.collection": ["Collection"],
    "collection.explore.run": ["Exploration", "explore", "explore_stream"],
    "collection.explore.scanpaths": ["scanpath"],
    "collection.index.update": ["UpdateReport"],
    "labels.review": ["Labelling"],
    "collection.shards": ["Shards", "search_together"],
    "plugins.checker.checker": ["check_policy"],
    "scenarios.runner": ["run"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)


@when_imported("gymnasium")
def _register_environment(gymnasium: Any) -> None:
    """Whichever of the two is imported first."""
    gymnasium.register("foveate/Search-v0", "foveate.scenarios.environment:SearchEnv")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foveate' has no attribute {name!r}")
    return getattr(import_module(f"foveate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
