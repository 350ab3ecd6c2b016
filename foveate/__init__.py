"""Find things in images the way an eye does, by looking at a few places in order."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each of these libraries reads its switch once, as it loads. Workers import foveate first, so they are covered too.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0", RAY_USAGE_STATS_ENABLED="0"
)

# Loaded on first use, so that `foveate --help` imports no numerical library. Type checkers read __init__.pyi.
_EXPORTS = {
    "core.boxes": ["Box"],
    "core.errors": ["FoveateError", "InputError", "ModelError", "PolicyError", "StoreError"],
    "core.model": ["DenseModel", "Model", "Picture"],
    "core.tokens": ["Foa", "Scanpath"],
    "core.trace": ["Event"],
    "agents.coordinator": ["Stats"],
    "agents.protocols": ["Coordinator", "Emission", "Explorer"],
    "agents.recognition": ["recognise"],
    "agents.search": ["Search"],
    "agents.tokens": ["Tokens"],
    "agents.view": ["Find", "Fixation", "Fovea", "View"],
    "library.calibration": ["calibrate", "fit_saliency"],
    "library.collection": ["Collection"],
    "library.exploring": ["Exploration", "explore", "explore_stream"],
    "library.exporting": ["export"],
    "library.indexing": ["UpdateReport"],
    "library.results": ["Hit", "SearchResult"],
    "library.searching": ["Example"],
    "library.seeing": ["scanpath"],
    "scenarios.checker": ["check_policy"],
    "scenarios.runner": ["run"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foveate' has no attribute {name!r}")
    return getattr(import_module(f"foveate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
