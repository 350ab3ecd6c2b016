"""A search's arguments, checked, so that a mistake is refused before any work."""

from collections.abc import Mapping, Sequence
from typing import Any

from foveate.collection.search.examples import Examples
from foveate.collection.search.filters import checked_date, checked_within
from foveate.collection.search.negation import reading_of
from foveate.collection.search.options import SearchOptions
from foveate.collection.search.scope import Part
from foveate.core.boxes import BoxLike
from foveate.core.errors import InputError
from foveate.core.options import checked_options
from foveate.imaging.example import QueryLike
from foveate.plugins.registry import explorer_and_recogniser, require, resolve
from foveate.store.ann.filters import Filter

FILTERS = ("within", "after", "before")


class SearchRequest:
    def __init__(self, parts: Sequence[Part], query: QueryLike, box: BoxLike | None, given: Mapping[str, Any]) -> None:
        model = parts[0].stages.last.model
        self.parts = parts
        self.options = options = checked_options(SearchOptions, given, "search")
        self.coordinator = resolve("coordinator", options["coordinator"])
        self.emission = resolve("emission", options["emission"])
        self.explorer_and_recogniser = explorer_and_recogniser(options["explorer"], options["recogniser"], "instances")
        for plugin in (self.coordinator, self.emission, *(self.explorer_and_recogniser if options["refine"] else ())):
            require(plugin, model)
        reading = reading_of(options["text"], options["without"], model)
        self.examples = Examples(query, box, options["unlike"], reading, model)
        after, before = checked_date(options["after"], "after"), checked_date(options["before"], "before")
        if after and before and after >= before:
            raise InputError(f"nothing is both after {after:%Y-%m-%d} and before {before:%Y-%m-%d}")
        self.filters = [
            Filter(checked_within(options["within"], part.folder), after, before, options["videos"] and part.videos)
            for part in parts
        ]

    def refuse_filters(self) -> None:
        """For when no file passes. If the user set a filter, it is more likely mistyped than meant."""
        asked = [f"{name} {_as_typed(value)}" for name, value in self.options.items() if name in FILTERS and value]
        if asked:
            folders = " or ".join(str(part.folder) for part in self.parts)
            raise InputError(f"no file in {folders} is {' and '.join(asked)}")


def _as_typed(value: object) -> str:
    return " or ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
