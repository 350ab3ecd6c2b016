"""The page's searches, and their explanations."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict, replace
from functools import cache
from typing import Annotated, Any

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field

from foveate.agents.explore.protocols import ExampleReader
from foveate.collection.search.inspector import usual_looks
from foveate.core.contracts import meets
from foveate.core.errors import FoveateError, InputError, NotIndexedError, unknown
from foveate.core.options import Finite
from foveate.core.results import CUT_SHORT, PROVISIONAL, SearchResult
from foveate.core.trace import Trace
from foveate.formats.replay.page import replay_page
from foveate.imaging.example import MOST_EXAMPLES, Example
from foveate.imaging.video.reader import Frame
from foveate.plugins.registry import Kind, explorer_and_recogniser, installed, require, resolve
from foveate.web.bodies import json_lines
from foveate.web.explanation import explanation
from foveate.web.gallery import Gallery, within_of

POLICIES: tuple[Kind, ...] = ("coordinator", "emission", "explorer")
AT_ONCE = 4
KEPT_RESULTS, KEPT_TRACES = 20, 6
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


class ExplainQuery(PageQuery):
    cut_off: Finite | None = None
    """Where the user has put it."""


class PageSearches:
    def __init__(self, gallery: Gallery, specs: dict[str, Any]) -> None:
        self._gallery, self._specs = gallery, specs
        self._turns = asyncio.Semaphore(AT_ONCE)
        self.finished: LRUCache[str, SearchResult] = LRUCache(KEPT_RESULTS)
        self._explained: LRUCache[tuple[str, str, bool], SearchResult] = LRUCache(KEPT_TRACES)
        self._replayed: LRUCache[str, tuple[Trace, str | None]] = LRUCache(KEPT_TRACES)
        self.choices = {kind: self._choices(kind) for kind in POLICIES}
        """For each kind of policy, the names that work with the model. The server's own comes first."""
        self.needing_examples = [name for name in self.choices["explorer"] if self._needs_example(name)]
        """Those of the explorers that cannot go by words alone."""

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

    def explain(self, asked: ExplainQuery, image: str) -> AsyncIterator[str]:
        """Streamed, so that it ends when the client goes. Searches repeat exactly, so a second one's trace serves."""
        ask = self._without_gone(PageQuery(**asked.model_dump(exclude={"cut_off"})))[0]
        source, path = self._gallery.source(image), self._gallery.file(image)
        unmarked = ask.model_copy(
            update={"like": ask.like[: ask.pictured], "unlike": [], "refine": False, "top": MOST_SHOWN}
        )
        names = {copy.relative_to(self._gallery.photos.folder).as_posix() for copy in self._gallery.copies(path)}
        place = path, source.time if isinstance(source, Frame) else None
        self._arguments(ask)

        async def lines() -> AsyncGenerator[object, None]:
            result = await self._traced(ask, True)
            marked = (ask.unlike or ask.like != unmarked.like) and (unmarked.like or ask.text or ask.without)
            before = await self._traced(unmarked, False) if marked else None
            told = await asyncio.to_thread(explanation, result, before, place, names, asked.cut_off)
            self._replayed[key := uuid.uuid4().hex] = _with_cut_off(result.trace, asked.cut_off), told.agent
            yield {"outcome": told.outcome, "why": told.why, "replay": key}

        return json_lines(lines())

    def replay(self, keys: list[str]) -> str | None:
        """Of one explanation, or of two side by side. None if they are no longer kept."""
        if not all(kept := [self._replayed.get(key) for key in keys]):
            return None
        traces, agents = zip(*filter(None, kept), strict=True)
        return replay_page(traces, list(filter(None, agents)))

    async def _traced(self, ask: PageQuery, trace: bool) -> SearchResult:
        """Remembered, so that stepping through one search's hits costs one search."""
        like, options = await asyncio.to_thread(self._arguments, ask)
        if (result := self._explained.get(key := (ask.model_dump_json(), self._gallery.edition, trace))) is None:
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

    def _needs_example(self, name: str) -> bool:
        policy = resolve("explorer", self._specs["explorer"] if name == self.choices["explorer"][0] else name)
        return meets(policy, ExampleReader) and policy.needs_example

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


def _with_cut_off(trace: Trace, cut_off: float | None) -> Trace:
    return trace if cut_off is None or not trace.header else Trace(trace, replace(trace.header, cut_off=cut_off))
