"""YAML as plain data that remembers its lines. Scalars stay text, for the schema to type."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from foveate.core.errors import InputError
from foveate.formats.tables import read_text

MOST_BYTES = 1 << 20
MOST_VALUES = 100_000
DEEPEST = 20
PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map", "int", "float", "bool", "null")}
Key = tuple[str | int, ...]


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    overrides: dict[Key, str] = field(default_factory=dict)
    """Keys that were set from outside the file, and how."""

    def mistake(self, key: Sequence[str | int], cause: object) -> InputError:
        """Blame the nearest thing that was written."""
        for depth in range(len(key), -1, -1):
            if (outer := tuple(key[:depth])) in self.overrides:
                return InputError(f"{self.overrides[outer]}: {cause}")
            if outer in self.lines:
                return InputError(f"{self.name}, line {self.lines[outer]}: {cause}")
        return InputError(f"{self.name}: {cause}")


def read_yaml(file: Path) -> Document:
    return parse_yaml(read_text(file, MOST_BYTES), str(file))


def parse_yaml(text: str, name: str) -> Document:
    document = Document(name)
    try:
        # Composing builds nodes and never objects, so no tag can run code.
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{name}, line {mark.line + 1 if mark else 1}: {cause}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{name} is not YAML: {str(error).splitlines()[0]}") from None
    if root is not None:
        document.lines[()] = root.start_mark.line + 1
        document.data = _Reader(document).plain(root, (), 0)
    return document


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document, self._values = document, 0

    def plain(self, node: yaml.Node, key: Key, depth: int) -> Any:
        self._values += 1
        if self._values > MOST_VALUES or depth > DEEPEST:
            raise self._mistake(node, f"it expands to more than {MOST_VALUES} values, or {DEEPEST} levels")
        if node.tag not in PLAIN_TAGS:
            raise self._mistake(node, f"the tag {node.tag} is not allowed")
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in ("", "~", "null", "Null", "NULL") else node.value
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth)
        self._document.lines |= {(*key, place): item.start_mark.line + 1 for place, item in enumerate(node.value)}
        return [self.plain(item, (*key, place), depth + 1) for place, item in enumerate(node.value)]

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        first_seen: dict[str, int] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode) or name.tag not in PLAIN_TAGS:
                raise self._mistake(name, "a key must be plain text")
            if name.value in first_seen:
                raise self._mistake(name, f"the key {name.value!r} was already given on line {first_seen[name.value]}")
            first_seen[name.value] = name.start_mark.line + 1
            if name.value == "<<" and name.style is None:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._mistake(name, "<< merges only mappings")
                    merged = self.plain(source, key, depth + 1) | merged
            else:
                own[name.value] = self.plain(value, (*key, name.value), depth + 1)
        self._document.lines |= {(*key, name): line for name, line in first_seen.items()}
        return merged | own

    def _mistake(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self._document.name}, line {node.start_mark.line + 1}: {cause}")
