"""One search of several collections, each with its own index: in this process, or with each in a Ray actor."""

import threading
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack, cast

from cachetools import LRUCache

from foveate.cluster.actors import Actor, LostActorError
from foveate.cluster.connection import connected, send_by_value
from foveate.collection.collection import Collection
from foveate.collection.search.options import SearchOptions
from foveate.collection.search.request import SearchRequest
from foveate.collection.search.run import search_results
from foveate.collection.search.scope import Part
from foveate.core.boxes import BoxLike
from foveate.core.capabilities import capabilities
from foveate.core.errors import InputError, StoreError
from foveate.core.logs import log
from foveate.core.results import Skipped
from foveate.core.tasks import last_of, wait_for
from foveate.formats.notebook import ShownResult
from foveate.imaging.example import QueryLike
from foveate.store.ann.filters import Filter
from foveate.store.shard import Shard
from foveate.store.stages import Readiness

SEARCHES_AT_ONCE = 256


def search_together(
    collections: Sequence[Collection],
    query: QueryLike = (),
    box: BoxLike | None = None,
    **options: Unpack[SearchOptions],
) -> ShownResult:
    """As `Collection.search` would in one collection that held them all."""
    return _search([each.part for each in comparable(collections)], collections[0].threads, query, box, options)


class Shards:
    """Collections whose vector indexes are each held and scanned by a Ray actor. `ray` is as in `Collection.update`."""

    def __init__(self, collections: Sequence[Collection], ray: str = "local") -> None:
        self.collections = comparable(collections)
        with ExitStack() as stack:
            stack.enter_context(connected(ray))
            send_by_value(model := self.collections[0].model)
            self._actors = [Actor(partial(_Server, each.folder, each.index, model)) for each in self.collections]
            for actor in self._actors:
                stack.callback(actor.stop)
            self._open = stack.pop_all()

    def search(
        self, query: QueryLike = (), box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> ShownResult:
        """A shard that dies is left out, and named in `result.missing`. The next search starts it again."""
        if not self._actors:
            raise InputError("these shards have been closed")
        living, missing = dict(zip(self._actors, self.collections, strict=True)), []
        for actor in living:
            actor.start()
        while living:
            hosts = list(map(_RemoteHost, living))
            parts = [each.part._replace(host=host) for host, each in zip(hosts, living.values(), strict=True)]
            try:
                result = _search(parts, self.collections[0].threads, query, box, options)
            except LostActorError as error:
                missing.append(lost := Skipped(living.pop(error.actor).folder, str(error)))
                log.warning(f"{lost.path} is left out of this search: {lost.reason}.")
            else:
                return replace(result, missing=missing, truncated=result.truncated or bool(missing))
            finally:
                for host in hosts:
                    host.release()
        raise InputError(f"every shard is lost: {'; '.join(f'{path}: {reason}' for path, reason in missing)}")

    def close(self) -> None:
        self._actors = []
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def comparable(collections: Sequence[Collection]) -> list[Collection]:
    if not collections:
        raise InputError("name a collection to search")
    first, *others = collections
    for other in others:
        if other.part.stages.last.layer.identity != first.part.stages.last.layer.identity:
            raise InputError(f"{first.folder} and {other.folder} have different models. Give them the same `model`")
        if (
            capabilities(first.model).settings.space is None
            and capabilities(first.model).settings.whitening is not None
        ):
            raise InputError(
                f"{type(first.model).__name__} is whitened anew for each collection, so scores from two cannot be "
                "compared. Search them one at a time"
            )
    return list(collections)


def _search(
    parts: Sequence[Part], threads: int | None, query: QueryLike, box: BoxLike | None, options: SearchOptions
) -> ShownResult:
    return wait_for(last_of(search_results(SearchRequest(parts, query, box, options), threads, streaming=False)))


class _Server:
    """In the actor. A search keeps to the moment at which it began, under a ticket."""

    def __init__(self, folder: Path, index: Path, model: object) -> None:
        self._host = Collection(folder, index, model).part.host
        self._shards: LRUCache[str, Shard] = LRUCache(SEARCHES_AT_ONCE)
        self._mutex = threading.Lock()

    def readiness(self) -> Readiness:
        return self._host.readiness()

    def open(self, stage: int, wanted: Filter) -> str:
        shard, ticket = self._host.shard(stage, wanted), uuid.uuid4().hex
        with self._mutex:
            self._shards[ticket] = shard
        return ticket

    def release(self, ticket: str) -> None:
        with self._mutex:
            self._shards.pop(ticket, None)

    def ask(self, ticket: str, method: str, *arguments: Any) -> Any:
        with self._mutex:
            shard = self._shards.get(ticket)
        if shard is None:
            raise StoreError("a shard was restarted or overrun in the middle of this search. Try again")
        return getattr(shard, method)(*arguments)


class _RemoteHost:
    def __init__(self, actor: Actor) -> None:
        self._actor, self._ticket = actor, None

    def readiness(self) -> Any:
        return self._actor.call("readiness")

    def shard(self, stage: int, wanted: Filter) -> Shard:
        self._ticket = ticket = self._actor.call("open", stage, wanted)
        return cast(Shard, _RemoteShard(self._actor, ticket))

    def release(self) -> None:
        if self._ticket:
            with suppress(LostActorError):
                self._actor.call("release", self._ticket)


class _RemoteShard:
    def __init__(self, actor: Actor, ticket: str) -> None:
        self._ask = partial(actor.call, "ask", ticket)

    def __getattr__(self, method: str) -> Any:
        return partial(self._ask, method)
