"""From a scenario file to the configurations that it asks for, all checked."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from foveate.core.errors import FoveateError, InputError, unknown
from foveate.core.places import full_path
from foveate.core.trace import team_label
from foveate.plugins.identity import identity
from foveate.plugins.registry import DEFAULTS, METHODS, Kind, explorer_and_recogniser, require, resolve, team_of
from foveate.scenarios.spec.schema import CASE_KEYS, USED_BY, Options, Scenario, validated
from foveate.scenarios.spec.yaml_file import Document, Key, parse_yaml, read_yaml

MOST_RUNS = 2000
"""Configurations times seeds."""


@dataclass(frozen=True)
class Configuration:
    label: str
    swept: dict[str, str]
    options: dict[str, Any]
    """What the task's call is given. Plug-ins are specs, with absolute paths."""
    identities: dict[str, Any]
    """The same, in a form that changes whenever the behaviour may."""


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    document: Document
    folder: Path
    configurations: list[Configuration]

    @property
    def name(self) -> str:
        return self.scenario.name or Path(self.document.name).stem

    def path(self, written: str) -> Path:
        return _path(self.folder, written)

    def inputs(self) -> list[Path]:
        """The scenario's own file, and the tables that it names."""
        named = Path(self.document.name).name, self.scenario.truth, self.scenario.queries, self.scenario.trials
        return [self.path(name) for name in named if isinstance(name, str)]


def make_plan(source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any]) -> Plan:
    if isinstance(source, Mapping):
        document, folder = Document("scenario", _copied(source)), Path.cwd()
    else:
        document, folder = read_yaml(Path(source)), Path(source).resolve().parent
    if isinstance(document.data, dict):
        for key, value in overrides.items():
            _override(document, key, value)
    scenario = validated(Scenario, document.data, document)
    used = USED_BY[scenario.task]
    foreign = {key for keys in CASE_KEYS.values() for key in keys} - set(CASE_KEYS[scenario.task])
    for key in sorted(scenario.model_fields_set & {*foreign, *(Options.model_fields.keys() - used)}):
        raise document.mistake([key], f"`{key}` has no meaning in the task {scenario.task}")
    if len(set(scenario.seeds)) < len(scenario.seeds):
        raise document.mistake(["seeds"], "a seed is listed twice")
    for key in scenario.sweep:
        head, dot, _ = key.partition(".")
        if head not in used or (dot and head not in METHODS):
            raise document.mistake(["sweep", key], unknown("key to sweep", key if head in used else head, used))
    runs = math.prod(map(len, scenario.sweep.values())) * len(scenario.seeds)
    if runs > MOST_RUNS:
        raise document.mistake(["sweep"], f"the sweep and seeds make {runs} runs, and the limit is {MOST_RUNS}")
    choices = product(*(range(len(values)) for values in scenario.sweep.values()))
    configurations = [
        _configure(scenario, dict(zip(scenario.sweep, each, strict=True)), document, folder) for each in choices
    ]
    if len({configuration.label for configuration in configurations}) < len(configurations):
        raise document.mistake(["sweep"], "a value is listed twice")
    return Plan(scenario, document, folder, configurations)


def describe(value: Any) -> str:
    """A swept value, as it is shown in tables."""
    if isinstance(value, Mapping):
        settings = ", ".join(f"{key}={describe(item)}" for key, item in value.items() if key != "name")
        return describe(value.get("name", "")) + (f"({settings})" if settings else "")
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    if value is None or isinstance(value, str | int | float):
        return "none" if value is None else str(value)
    plain = {key: item for key, item in getattr(value, "__dict__", {}).items() if isinstance(item, str | int | float)}
    return value.__name__ if isinstance(value, type) else describe({"name": type(value).__name__} | plain)


def _describe_option(key: str, value: Any) -> str:
    return team_label(list(map(describe, value))) if key == "explorer" and isinstance(value, list) else describe(value)


def _configure(scenario: Scenario, choice: dict[str, int], document: Document, folder: Path) -> Configuration:
    used = USED_BY[scenario.task]
    data = {key: _copied(getattr(scenario, key)) for key in used}
    origins: dict[Key, Key] = {(key,): (key,) for key in used}
    # A plug-in is chosen before its parameters are set, whichever was written first.
    for key in sorted(choice, key=lambda key: key.count(".")):
        value = _copied(scenario.sweep[key][choice[key]])
        _assign(data, key.split("."), inheriting(key, value, data[key], document) if key in METHODS else value)
        origins[tuple(key.split(".")[:2])] = ("sweep", key, choice[key])
    plugins: dict[str, list[Any]] = {}
    """There is one of each kind, but a team has an explorer and a recogniser for each member."""
    for key in (key for key in used if key != "detector" or data[key]):
        try:
            if key == "recogniser":
                # Parameters without a name go to the task's usual one, and none at all leaves the choice open.
                usual = "layout" if scenario.task == "explore" else "instances"
                data[key] = {"name": usual} | data[key] if isinstance(data[key], dict) else data[key]
                data[key] = data[key] and anchored(data[key], folder)
                plugins[key] = [explorer_and_recogniser(each, data[key], usual)[1] for each in plugins["explorer"]]
            elif key == "explorer" and scenario.task == "explore" and isinstance(data[key], list):
                data[key] = anchored_all(team_of(data[key]), folder)
                plugins[key] = [resolve("explorer", each) for each in data[key]]
            elif key in METHODS:
                data[key] = anchored(data[key], folder)
                plugins[key] = [resolve(key, data[key])]
            else:
                data[key] = getattr(validated(Options, {key: data[key]}, Document("")), key)
            if key in METHODS and (key not in ("explorer", "recogniser") or str(data.get("refine")) != "0"):
                for plugin in plugins[key]:
                    require(plugin, plugins["model"][0])
        except FoveateError as error:
            blamed = _culprit(key, data[key], origins) if key in METHODS else origins[key,]
            raise document.mistake(blamed, str(error).removeprefix(": ")) from error
    data = {key: value for key, value in data.items() if value or key not in ("recogniser", "detector")}
    swept = {key: _describe_option(key, scenario.sweep[key][place]) for key, place in choice.items()}
    label = ", ".join(value if key in METHODS else f"{key}={value}" for key, value in swept.items())
    label = label or _lone_label(scenario.task, data)
    identities = {key: [identity(key, each) for each in plugins[key]] if key in METHODS else data[key] for key in data}
    return Configuration(label, swept, data, identities)


def _lone_label(task: str, options: dict[str, Any]) -> str:
    """With nothing swept, the plug-in that the task is about."""
    kind: Kind = "explorer" if task == "explore" else "coordinator" if task == "search" else "model"
    spec = options[kind]
    name = _describe_option(kind, {"name": DEFAULTS[kind]} | spec if isinstance(spec, dict) else spec)
    return re.sub(r"(^|(?<=[×+] ))[^×+]*[/\\](?=[^/\\]*\.py:)", "", name)


def inheriting(kind: str, swept: Any, base: Any, document: Document) -> Any:
    """A swept plug-in keeps the parameters that were given for no name, for its own name, or with --set."""
    if isinstance(swept, list):
        return [inheriting(kind, each, base, document) for each in swept]
    chosen = swept if isinstance(swept, dict) else {"name": swept}
    # What --set gives a team, it gives each member, so the first stands for them all.
    own = base[0] if isinstance(base, list) and base else base
    given = {key: value for key, value in own.items() if key != "name"} if isinstance(own, dict) else {}
    forced = {key: value for key, value in given.items() if any(path[:2] == (kind, key) for path in document.overrides)}
    shared = given if isinstance(base, dict) and base.get("name") in (None, chosen.get("name")) else {}
    return shared | chosen | forced if shared or forced else swept


def _culprit(kind: Kind, spec: Any, origins: dict[Key, Key]) -> Key:
    """Where the first part of a spec that fails on its own was written."""
    named = {"name": spec["name"]} if isinstance(spec, dict) and "name" in spec else {}
    for name in [*named, *spec] if isinstance(spec, dict) else []:
        try:
            resolve(kind, named | {name: spec[name]})
        except FoveateError:
            return origins.get((kind, name), (*origins[kind,], name))
    return origins[kind,]


def anchored(spec: Any, folder: Path) -> Any:
    if isinstance(spec, dict):
        return spec | ({"name": anchored(spec["name"], folder)} if "name" in spec else {})
    if spec is None or isinstance(spec, list):
        raise InputError("expected one name, or a mapping of `name` and parameters. To compare several, use `sweep`")
    place, _, attribute = spec.rpartition(":") if isinstance(spec, str) else ("", "", "")
    return f"{_path(folder, place)}:{attribute}" if place.endswith(".py") else spec


def anchored_all(spec: Any, folder: Path) -> Any:
    """One plug-in, or a team of them."""
    return [anchored(each, folder) for each in spec] if isinstance(spec, list) else anchored(spec, folder)


def _path(folder: Path, written: str) -> Path:
    return full_path(written.replace("\\", "/"), folder)


def _override(document: Document, key: str, value: Any) -> None:
    how = f"--set {key}"
    if isinstance(value, str) and (value.startswith(("[", "{")) or value == "null"):
        value = parse_yaml(value, how).data
    path = key.split(".", 1) if key.startswith("sweep.") else key.split(".")
    if isinstance(sweep := document.data.get("sweep"), dict):
        sweep.pop(key, None)
    _assign(document.data, path, os.fspath(value) if isinstance(value, os.PathLike) else value)
    document.overrides[tuple(path)] = how


def _assign(data: dict[str, Any], path: list[str], value: Any) -> None:
    part, *rest = path
    if not rest:
        data[part] = value
    elif part == "explorer" and isinstance(team := data.get(part), list):
        # A parameter of a team is that of each of its members.
        data[part] = [dict(each) if isinstance(each, dict) else {"name": each} for each in team]
        for member in data[part]:
            _assign(member, rest, _copied(value))
    else:
        if not isinstance(held := data.get(part), dict):
            data[part] = {} if held is None else {"source" if part == "images" else "name": held}
        _assign(data[part], rest, value)


def _copied(value: Any) -> Any:
    """Containers are copied, and plug-in objects are not."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return [_copied(item) for item in value] if isinstance(value, list) else value
