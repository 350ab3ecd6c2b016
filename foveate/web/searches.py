"""The page's searches, and their explanations."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import cache
from typing import Annotated, Any

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field

from foveate.collection.search.inspector import usual_looks
from foveate.core.errors import FoveateError, InputError, NotIndexedError, unknown
from foveate.core.results import CUT_SHORT, PROVISIONAL, SearchResult
from foveate.imaging.example import MOST_EXAMPLES, Example
from foveate.imaging.video.reader import Frame
from foveate.plugins.registry import Kind, explorer_and_recogniser, installed, require, resolve
from foveate.web.bodies import json_lines
from foveate.web.explanation import explanation
from foveate.web.gallery import Gallery, within_of

POLICIES: tuple[Kind, ...] = ("coordinator", "emission", "explorer")
AT_ONCE = 4
KEPT_RESULTS, KEPT_TRACES = 20, 4
MOST_SHOWN = 1000
SKIPPED_NAMED = 2


class Pick(BaseModel):
    id: str
    box: tuple[float, float, float, float] | None = None


class PageQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str | None = None
    without: list[str] = []
    like: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []
    unlike: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []
    pictured: bool = True
    """Whether the first of `like` is the query's own picture, and not a mark."""
    top: Annotated[int, Field(ge=1, le=MOST_SHOWN)] | None = 24
    min_score: float | None = None
    within: str = ""
    after: str | None = None
    before: str | None = None
    refine: bool = True
    coordinator: str | None = None
    emission: str | None = None
    explorer: str | None = None


class PageSearches:
    def __init__(self, gallery: Gallery, specs: dict[str, Any]) -> None:
        self._gallery, self._specs = gallery, specs
        self._turns = asyncio.Semaphore(AT_ONCE)
        self.finished: LRUCache[str, SearchResult] = LRUCache(KEPT_RESULTS)
        self._explained: LRUCache[tuple[str, str], SearchResult] = LRUCache(KEPT_TRACES)
        self.choices = {kind: self._choices(kind) for kind in POLICIES}
        """For each kind of policy, the names that work with the model. The server's own comes first."""

    def stream(self, ask: PageQuery) -> AsyncIterator[str]:
        """A JSON line for each result. The search ends when the client goes."""
        ask, gone = self._without_gone(ask)
        (like, options), id_of = self._arguments(ask), cache(self._gallery.id_of)

        async def lines() -> AsyncGenerator[object, None]:
            if gone:
                yield {"gone": gone}
                return
            await self._gallery.relist()  # Another process may have updated the index.
            if options["within"] and not (await asyncio.to_thread(self._gallery.listed, ask.within, 0, 0))["count"]:
                raise InputError(f"no file passes the filter “{ask.within}”")
            try:
                async with self._turns, aclosing(self._gallery.photos.stream(like, **options)) as results:
                    async for result in results:
                        yield await asyncio.to_thread(self._described, result, id_of)
            except NotIndexedError:
                if not self._gallery.is_indexing:
                    raise InputError("the photos are not indexed for this search yet. Press Rescan") from None
                yield {"waiting": True}
                return
            self.finished[key := uuid.uuid4().hex] = result
            yield {"finished": key}

        return json_lines(lines())

    def explain(self, ask: PageQuery, image: str) -> AsyncIterator[str]:
        """Streamed, so that it ends when the client goes. Searches repeat exactly, so a second one's trace serves."""
        ask, source, path = self._without_gone(ask)[0], self._gallery.source(image), self._gallery.file(image)
        unmarked = ask.model_copy(
            update={"like": ask.like[: ask.pictured], "unlike": [], "refine": False, "top": MOST_SHOWN}
        )
        photos, like, copies = self._gallery.photos, self._arguments(ask)[0], self._gallery.copies(path)

        async def lines() -> AsyncGenerator[object, None]:
            result = await self._traced(ask, True)
            before = await self._traced(unmarked, False) if ask.unlike or ask.like != unmarked.like else None
            paths = await asyncio.to_thread(
                lambda: [photos.scanpath(like[0].image if like else source), photos.scanpath(source)]
            )
            names = {copy.relative_to(photos.folder).as_posix() for copy in copies}
            time = source.time if isinstance(source, Frame) else None
            yield explanation(result, before, (path, time), names, *paths)

        return json_lines(lines())

    async def _traced(self, ask: PageQuery, trace: bool) -> SearchResult:
        """Remembered, so that stepping through one search's hits costs one search."""
        like, options = await asyncio.to_thread(self._arguments, ask)
        if (result := self._explained.get(key := (ask.model_dump_json(), self._gallery.edition))) is None:
            async with self._turns:
                result = self._explained[key] = await self._gallery.photos.asearch(like, trace=trace, **options)
        return result

    def _without_gone(self, ask: PageQuery) -> tuple[PageQuery, list[str]]:
        """A picture that was deleted or edited is no longer a part of the query."""
        gone = [pick.id for pick in (*ask.like, *ask.unlike) if not self._gallery.has(pick.id)]
        kept = {side: [pick for pick in getattr(ask, side) if pick.id not in gone] for side in ("like", "unlike")}
        return ask.model_copy(update=kept), gone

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
        if ask.refine:
            options |= usual_looks(self._gallery.photos.model, bool(like), options["explorer"], options["recogniser"])
        return like, options | {
            "unlike": unlike,
            "top": ask.top,
            "text": ask.text,
            "min_score": ask.min_score,
            "without": ask.without,
            "within": within_of(ask.within),
            "after": ask.after or None,
            "before": ask.before or None,
        }

    def _described(self, result: SearchResult, id_of: Callable[..., str]) -> dict[str, Any]:
        return {
            "hits": [
                hit.as_dict() | {"id": id_of(hit.path, hit.time), "name": self._gallery.name(hit.path)}
                for hit in result.hits[:MOST_SHOWN]
            ],
            "count": len(result.hits),
            "stats": asdict(result.stats),
            "cutOff": result.cut_off,
            "notes": result.notes,
            "provisional": PROVISIONAL if result.provisional else None,
            "cutShort": CUT_SHORT if result.truncated else None,
            "skippedCount": len(result.skipped),
            "skipped": [f"{self._gallery.name(path)}: {reason}" for path, reason in result.skipped[:SKIPPED_NAMED]],
        }
