"""A text that is equal for two plug-ins only if they behave alike. Stored work is filed under it."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from foveate.plugins.registry import FILE_MODULES, Kind, installed, refusal
from foveate.plugins.signature import parameters_of


def identity(kind: Kind, plugin: object) -> str:
    made_from: Any = type(plugin)
    settings = {}
    for name in parameters_of(made_from).keys() - set(getattr(plugin, "incidental", ())):
        kept_as = [attribute for attribute in (name, f"_{name}") if hasattr(plugin, attribute)]
        if not kept_as:
            raise refusal(kind)(
                f"{made_from.__name__} must keep its parameter as self.{name}, or list it in `incidental`, "
                "so that work stored under other settings is not reused"
            )
        settings[name] = getattr(plugin, kept_as[0])
    described = {"name": _class_name(kind, made_from), "version": getattr(plugin, "version", 0), "settings": settings}
    return json.dumps(described, sort_keys=True, default=_plain)


@cache
def _class_name(kind: Kind, made_from: type) -> str:
    for name, entry in installed(kind).items():
        if entry.module.startswith("foveate.") and entry.value == f"{made_from.__module__}:{made_from.__qualname__}":
            return name
    code = hashlib.sha256()
    for ancestor in made_from.__mro__[:-1]:
        if not ancestor.__module__.startswith(("foveate.", "typing")):
            code.update(_code(ancestor))
    return f"{made_from.__qualname__}@{code.hexdigest()[:16]}"


def _code(made_from: type) -> bytes:
    """Its whole file or package, since helpers count too. A class typed into a notebook has only its methods."""
    if made_from.__module__.startswith(FILE_MODULES):
        return made_from.__module__.encode()  # The name is a hash of the file.
    top = sys.modules.get(made_from.__module__.partition(".")[0])
    files = [file for folder in getattr(top, "__path__", []) for file in sorted(Path(folder).rglob("*.py"))]
    if files := files or [file for file in [Path(getattr(top, "__file__", None) or "")] if file.is_file()]:
        return b"".join(file.read_bytes() for file in files)
    codes = [method.__code__ for method in vars(made_from).values() if hasattr(method, "__code__")]
    return repr([(code.co_code, code.co_names, code.co_consts) for code in codes]).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, Mapping):
        return dict(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else repr(value)
