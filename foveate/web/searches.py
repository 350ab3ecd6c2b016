"""The page's searches, and their explanations."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field

from foveate.collection.searching.refining import usual_depth
from foveate.core.errors import FoveateError, InputError, unknown
from foveate.core.results import CUT_SHORT, PROVISIONAL, Hit, SearchResult
from foveate.core.scanpath import Scanpath
from foveate.core.trace import Event
from foveate.formats.pages import readable
from foveate.imaging.example import MOST_EXAMPLES, Example
from foveate.plugins.registry import Kind, explorer_and_recogniser, installed, require, resolve
from foveate.web.gallery import Gallery

POLICIES: tuple[Kind, ...] = ("coordinator", "emission", "explorer")
AT_ONCE = 4
KEPT_RESULTS = 20
MOST_SHOWN = 1000


class Pick(BaseModel):
    id: str
    box: tuple[float, float, float, float] | None = None


class PageQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str | None = None
    like: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []
    unlike: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []
    top: Annotated[int, Field(ge=1, le=MOST_SHOWN)] | None = 24
    min_score: float | None = None
    refine: bool = True
    coordinator: str | None = None
    emission: str | None = None
    explorer: str | None = None


class PageSearches:
    def __init__(self, gallery: Gallery, specs: dict[str, Any]) -> None:
        self._gallery, self._specs = gallery, specs
        self._turns = asyncio.Semaphore(AT_ONCE)
        self.finished: LRUCache[str, SearchResult] = LRUCache(KEPT_RESULTS)
        self.choices = {kind: self._choices(kind) for kind in POLICIES}
        """For each kind of policy, the names that work with the model. The server's own comes first."""

    def stream(self, ask: PageQuery) -> AsyncIterator[str]:
        """A JSON line for each result. The search ends when the client goes."""
        like, options = self._arguments(ask)

        async def lines() -> AsyncIterator[str]:
            try:
                async with self._turns, aclosing(self._gallery.photos.stream(like, **options)) as results:
                    async for result in results:
                        yield json.dumps(self._described(result)) + "\n"
                self.finished[key := uuid.uuid4().hex] = result
                yield json.dumps({"finished": key}) + "\n"
            except FoveateError as error:
                yield json.dumps({"error": readable(str(error))}) + "\n"

        return lines()

    async def explain(self, ask: PageQuery, image: str) -> dict[str, Any]:
        """Searches repeat exactly, so the trace of a second one is the trace of the first."""
        photos, path = self._gallery.photos, self._gallery.source(image)
        if not isinstance(path, Path):
            raise InputError("only an image of the folder can be explained")
        like, options = self._arguments(ask)
        async with self._turns:
            result = await photos.asearch(like, trace=True, **options)
            seen = await asyncio.to_thread(
                lambda: [photos.scanpath(like[0].image if like else path), photos.scanpath(path)]
            )
        copies = {copy.relative_to(photos.folder).as_posix() for copy in self._gallery.copies(path)}
        events = [event for event in result.trace if event.image in copies]
        ranks = [(rank, self._hit(hit)) for rank, hit in enumerate(result.hits, 1) if hit.path == path]
        return {
            "rank": ranks[0][0] if ranks else None,
            "hit": ranks[0][1] if ranks else None,
            "stats": asdict(result.stats),
            "query": _tokens(seen[0], [event for event in result.trace if event.kind == "query"]),
            "image": _tokens(seen[-1], events),
        }

    def _choices(self, kind: Kind) -> list[str]:
        def works(name: str) -> bool:
            try:
                plugins = (
                    explorer_and_recogniser(name, None, "instances") if kind == "explorer" else [resolve(kind, name)]
                )
                for plugin in plugins:
                    require(plugin, self._gallery.photos.model)
            except FoveateError:
                return False
            return True

        return list(dict.fromkeys([self._specs[kind]["name"], *filter(works, sorted(installed(kind)))]))

    def _arguments(self, ask: PageQuery) -> tuple[list[Example], dict[str, Any]]:
        options: dict[str, Any] = {}
        for kind in POLICIES:
            name = getattr(ask, kind) or self.choices[kind][0]
            # Only a listed name: a request must never be able to name a Python file.
            if name not in self.choices[kind]:
                raise InputError(unknown(kind, name, self.choices[kind]))
            options[kind] = self._specs[kind] if name == self.choices[kind][0] else name
        like, unlike = ([Example(self._gallery.source(p.id), p.box) for p in picks] for picks in (ask.like, ask.unlike))
        options["recogniser"] = self._specs.get("recogniser")
        refine = (
            usual_depth(self._gallery.photos.model, options["explorer"], options["recogniser"]) if ask.refine else 0
        )
        return like, options | {
            "unlike": unlike,
            "top": ask.top,
            "text": ask.text,
            "min_score": ask.min_score,
            "refine": refine,
        }

    def _described(self, result: SearchResult) -> dict[str, Any]:
        return {
            "hits": [self._hit(hit) for hit in result.hits[:MOST_SHOWN]],
            "count": len(result.hits),
            "stats": asdict(result.stats),
            "cutOff": result.cut_off,
            "provisional": PROVISIONAL if result.provisional else None,
            "cutShort": CUT_SHORT if result.truncated else None,
            "skipped": [f"{self._gallery.name(path)}: {reason}" for path, reason in result.skipped],
        }

    def _hit(self, hit: Hit) -> dict[str, Any]:
        return hit.as_dict() | {"id": self._gallery.id_of(hit.path), "name": self._gallery.name(hit.path)}


def _tokens(path: Scanpath, events: list[Event]) -> dict[str, Any]:
    return {
        "size": path.size,
        "hasGist": path.has_gist,
        "centres": path.centres.round(1).tolist(),
        "events": [event.as_dict() for event in events],
    }
