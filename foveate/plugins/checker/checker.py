"""Checking a plug-in against its contract, in a process that can be stopped."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from pathlib import Path

from foveate.cluster.workers import await_start, workers
from foveate.core.errors import PolicyError, unknown
from foveate.plugins.checker.checks import CHECKS, attempt
from foveate.plugins.registry import METHODS, Kind, Spec, find_class, installed, resolve


def check_policy(spec: Spec, timeout_s: float = 120) -> list[str]:
    """Check a plug-in of any kind. Returns what passed, or raises PolicyError with what to change."""
    kind = _kind(spec.get("name") if isinstance(spec, Mapping) else spec)
    resolve(kind, spec)
    passed: list[str] = []
    failed: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch, workers(1) as worker:
        await_start(worker)
        for place, check in enumerate(CHECKS[kind]):
            claim = (check.__doc__ or "").strip(".")
            try:
                advice = worker.submit(attempt, kind, spec, place, Path(scratch)).result(timeout_s)
            except TimeoutError:
                failed[f"it did not finish in {timeout_s:g} seconds. Look for a loop that never ends"] = claim
                break
            except BrokenExecutor:
                failed["it ended the process"] = claim
                break
            if advice:
                failed.setdefault(advice, claim)
            else:
                passed.append(claim)
    if failed:
        raise PolicyError("\n".join(f"failed “{claim}”: {advice}" for advice, claim in failed.items()))
    return passed


def _kind(plugin: object) -> Kind:
    if isinstance(plugin, str) and ":" not in plugin:
        for kind in METHODS:
            if plugin in installed(kind):
                return kind
        if not plugin.endswith(".py"):
            raise PolicyError(unknown("plug-in", plugin, [name for kind in METHODS for name in installed(kind)]))
    found = find_class("coordinator", plugin) if isinstance(plugin, str) else plugin
    has = {kind: sum(hasattr(found, method) for method in methods) / len(methods) for kind, methods in METHODS.items()}
    if not any(has.values()):
        wanted = "; ".join(f"{' and '.join(methods)} ({kind})" for kind, methods in METHODS.items())
        raise PolicyError(f"{plugin} is no plug-in. It needs the methods of one kind: {wanted}")
    return max(has, key=lambda kind: has[kind])
