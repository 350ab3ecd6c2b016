"""Finding a plug-in's class, and making one with checked parameters."""

import hashlib
import importlib
import inspect
import sys
import threading
import types
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal, TypeAlias

from foveate.agents.explore.protocols import Explorer, Finisher, Recogniser, Starter, Zoomer
from foveate.agents.search.emission import Emission
from foveate.agents.search.protocols import (
    Coordinator,
    LookBudgeter,
    LookPlanner,
    LookScorer,
    QueryListener,
    TimerListener,
)
from foveate.core.blame import blamed_on, name_of
from foveate.core.capabilities import capabilities, load_capabilities
from foveate.core.contracts import as_protocol, meets, members_of
from foveate.core.errors import FoveateError, ModelError, PolicyError, unknown
from foveate.core.model import Model
from foveate.core.objects import Detector, NamingDetector, TextDetector
from foveate.plugins.signature import parameters_of, typed_arguments

Kind: TypeAlias = Literal["model", "detector", "emission", "coordinator", "explorer", "recogniser"]
Spec: TypeAlias = str | Mapping[str, Any] | object
"""A name, `module:Class` or `file.py:Class`; a mapping of `name` and parameters; a class; or an object."""

PROTOCOLS: dict[Kind, tuple[type, ...]] = {
    "model": (Model,),
    "detector": (Detector, TextDetector, NamingDetector),
    "emission": (Emission,),
    "coordinator": (Coordinator, QueryListener, TimerListener, LookPlanner, LookScorer, LookBudgeter),
    "explorer": (Explorer, Starter, Finisher, Zoomer, Recogniser),
    "recogniser": (Recogniser,),
}
"""What each kind must meet, and then what it may. A model's further ones are in `core/capabilities.py`."""
METHODS = {
    kind: [name for name in members_of(required) if hasattr(required, name)]
    for kind, (required, *_) in PROTOCOLS.items()
}
DEFAULTS: dict[Kind, str] = {
    "model": "dinov2-siglip2",
    "detector": "owlvit",
    "emission": "fire-time",
    "coordinator": "rank-order",
    "explorer": "guided",
    "recogniser": "layout",
}
LARGEST_TEAM = 64
FILE_MODULES = "foveate_plugin_"
_importing = threading.RLock()


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    """By name. No other package can take a built-in's name."""
    found = sorted(entry_points(group=f"foveate.{kind}s"), key=lambda entry: entry.module.startswith("foveate."))
    return {entry.name: entry for entry in found}


def resolve(kind: Kind, spec: Spec) -> Any:
    """The plug-in that a spec describes."""
    if kind == "explorer" and isinstance(spec, list | tuple):
        raise PolicyError("a search or a labelling sends one explorer into each photo. A team is for `explore`")
    arguments: dict[str, Any] = {}
    if isinstance(spec, Mapping):
        arguments = dict(spec)
        spec = arguments.pop("name", DEFAULTS[kind])
    label = spec if isinstance(spec, str) else getattr(spec, "__name__", name_of(spec))
    plugin: Any = find_class(kind, spec) if isinstance(spec, str) else spec
    if missing := [method for method in METHODS[kind] if not callable(getattr(plugin, method, None))]:
        raise refusal(kind)(f"{label} is no {kind}: it lacks the method {' and '.join(missing)}")
    if arguments and not inspect.isclass(plugin):
        raise refusal(kind)(f"{label} is already made, so it takes no parameters")
    try:
        if inspect.isclass(plugin):
            plugin = plugin(**typed_arguments(plugin, arguments))
        for protocol in PROTOCOLS[kind]:
            as_protocol(plugin, protocol)
    except Exception as error:
        cause = str(error) if isinstance(error, FoveateError) else f"{type(error).__name__}: {error}"
        raise refusal(kind)(f"{kind} {label}: {cause}") from error
    if kind == "model":
        load_capabilities(plugin)
    return plugin


def find_class(kind: Kind, name: str) -> Any:
    place, colon, attribute = name.rpartition(":")
    if not colon and name not in installed(kind):
        hint = f". For a class in a file, write {name}:ClassName" if name.endswith(".py") else ""
        raise refusal(kind)(unknown(kind, name, installed(kind)) + hint)
    if not colon:
        with blamed_on(installed(kind)[name], f"load of {name}", refusal(kind)):
            return installed(kind)[name].load()
    module = import_place(place, refusal(kind))
    if not hasattr(module, attribute):
        own = [
            key for key, value in vars(module).items() if inspect.isclass(value) and value.__module__ == module.__name__
        ]
        raise refusal(kind)(f"{place}: {unknown('class', attribute, own)}")
    return getattr(module, attribute)


def import_place(place: str, error_type: type[FoveateError]) -> types.ModuleType:
    """Import a module, or run a Python file."""
    try:
        return _run_file(Path(place).expanduser()) if place.endswith(".py") else importlib.import_module(place)
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise error_type(f"cannot load {place}: {cause}") from error


def explorer_and_recogniser(explorer: Spec, recogniser: Spec, usual: str) -> tuple[Any, Any]:
    """The recogniser is None if none is asked for and the explorer is its own. Parameters alone go to `usual`."""
    policy = resolve("explorer", explorer)
    if recogniser is None:
        return policy, None if meets(policy, Recogniser) else resolve("recogniser", usual)
    return policy, resolve(
        "recogniser", {"name": usual, **recogniser} if isinstance(recogniser, Mapping) else recogniser
    )


def team_of(explorer: Spec) -> list[Spec]:
    """A list of explorers, or a lone one as a team of one."""
    members = list(explorer) if isinstance(explorer, list | tuple) else [explorer]
    if not 1 <= len(members) <= LARGEST_TEAM:
        raise PolicyError(f"a team has from 1 to {LARGEST_TEAM} explorers, not {len(members)}")
    if any(isinstance(member, list | tuple) for member in members):
        raise PolicyError("a team is one list of explorers, with no lists in it")
    return members


def resolve_detector(spec: Spec, model: Model) -> Any:
    """The default detector runs as the model's own networks do, unless it is told otherwise."""
    given = {} if spec is None else {"name": spec} if isinstance(spec, str) else spec
    if isinstance(given, Mapping) and given.get("name", DEFAULTS["detector"]) == DEFAULTS["detector"]:
        spec = {**capabilities(model).settings.network_runtime._asdict(), **given}
    return resolve("detector", spec)


def label_of(kind: Kind, plugin: object) -> str:
    """Its installed name or else its class's, with the plain parameters that differ from their defaults."""
    made_from = type(plugin)
    place = f"{made_from.__module__}:{made_from.__qualname__}"
    name = next((entry.name for entry in installed(kind).values() if entry.value == place), made_from.__name__)
    try:
        values = [(each, getattr(plugin, each.name, each.default)) for each in parameters_of(made_from).values()]
    except ValueError:
        return name  # A compiled class may have no signature to read.
    changed = [f"{each.name}={v}" for each, v in values if isinstance(v, str | int | float) and v != each.default]
    return f"{name}({', '.join(changed)})" if changed else name


def needs_of(plugin: object) -> list[str]:
    declared = getattr(plugin, "needs", ())
    return [declared] if isinstance(declared, str) else list(declared)


def require(policy: object, model: Model) -> None:
    """Refuse a pairing that cannot work."""
    if missing := [need for need in needs_of(policy) if need not in capabilities(model).offers]:
        fitting = [name for name in installed("model") if _offers_all(name, needs_of(policy))]
        raise PolicyError(
            f"{name_of(policy)} needs {' and '.join(missing)} of its model, "
            f"but {name_of(model)} offers only {', '.join(sorted(capabilities(model).offers))}. "
            + (f"It would work with the model {' or '.join(fitting)}" if fitting else "No installed model offers that")
        )


def _offers_all(name: str, needs: list[str]) -> bool:
    try:
        return set(needs) <= capabilities(resolve("model", name)).offers
    except FoveateError:
        return False


def refusal(kind: Kind) -> type[FoveateError]:
    return ModelError if kind in ("model", "detector") else PolicyError


def _run_file(file: Path) -> types.ModuleType:
    """Named after its content and compiled from it, so that an edit is never missed."""
    source = file.read_bytes()
    name = FILE_MODULES + hashlib.sha256(source).hexdigest()[:16]
    with _importing:
        if name not in sys.modules:
            sys.modules[name] = module = types.ModuleType(name)
            module.__file__ = str(file.resolve())
            try:
                exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
