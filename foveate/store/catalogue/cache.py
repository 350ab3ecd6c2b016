"""Keeping what is worked out for a picture after it has been indexed."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from cachetools import LRUCache

from foveate.store.catalogue.database import KEY, UnwritableIndexError
from foveate.store.catalogue.layer import Layer
from foveate.store.codec.derived import Codec
from foveate.store.codec.rows import Encoding

T = TypeVar("T")
MEMORY_BYTES = 160 << 20
"""For the pictures that the index does not hold, and for an index that cannot be written.

It holds the objects of as many photos as a labelling learns from, which may all be in another folder.
"""
ROW_OVERHEAD_BYTES = 1000


class Cache(Generic[T]):
    """Values of one type, by key. A key starts with that of a member, and is pruned with that member."""

    def __init__(self, codec: Codec[T], indexed: Layer, version: int, settings: str) -> None:
        """`indexed` tells which members the index holds. Another version or other settings make another cache."""
        identity = json.dumps({"name": codec.name, "version": version, "settings": settings})
        self._codec, self._indexed = codec, indexed
        self._layer = Layer(indexed.catalogue, identity, origin=codec.name)
        self._memory: LRUCache[bytes, Encoding] = LRUCache(MEMORY_BYTES, _size)
        self._mutex = threading.Lock()

    def get(self, key: bytes | None, make: Callable[[], T]) -> T:
        """A new value is decoded from its row too, so that no result depends on what was kept. None keeps nothing."""
        row = self._kept(key) if key else None
        if row is None:
            row = self._codec.encode(make())
            if key:
                self._keep(key, row)
        try:
            return self._codec.decode(row)
        except (ValueError, TypeError) as error:
            raise self._layer.database.damaged(error) from error

    def _kept(self, key: bytes) -> Encoding | None:
        with self._mutex:
            row = self._memory.get(key)
        return row or self._layer.row(key)

    def _keep(self, key: bytes, row: Encoding) -> None:
        if self._indexed.has(key[: KEY.itemsize]):
            with suppress(UnwritableIndexError):
                self._layer.keep(key, row)
                return
        with self._mutex:
            self._memory[key] = row


def _size(row: Encoding) -> int:
    return min(len(row.descriptors) + ROW_OVERHEAD_BYTES, MEMORY_BYTES)
