"""A folder of images and its index."""

import asyncio
import hashlib
import os
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Self, Unpack

from filelock import Timeout

from foveate.core.cores import cores
from foveate.core.errors import InputError
from foveate.core.logs import log
from foveate.core.places import cache_folder, full_path
from foveate.core.tokens import Scanpath
from foveate.imaging.pictures import ImageLike, open_picture
from foveate.library.blocking import last_of, wait_for
from foveate.library.cluster import cluster_encoder
from foveate.library.indexing import Encoder, Progress, Update, UpdateReport
from foveate.library.results import SearchResult
from foveate.library.searching import BoxLike, QueryLike, Request, Searchable, SearchOptions, whole_number
from foveate.library.seeing import encode_files, see, stored_scanpath
from foveate.library.walking import image_files
from foveate.plugins.identity import identity
from foveate.plugins.registry import Spec, resolve
from foveate.store.catalogue import Catalogue
from foveate.store.database import Database, UnwritableIndexError
from foveate.store.groups import Groups


class Collection:
    """Searches the images under `folder`. One Collection is safe across tasks and threads.

    The index lives in `index`, or else in the user's cache folder. `threads` limits the cores that are used.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        index: str | os.PathLike[str] | None = None,
        model: Spec = "dinov2",
        threads: int | None = None,
    ) -> None:
        self.folder = full_path(folder)
        if not os.path.isdir(self.folder):
            raise InputError(
                f"{folder} is not a folder" if os.path.exists(self.folder) else f"there is no folder {folder}"
            )
        self.model = resolve("model", model)
        self.threads = None if threads is None else whole_number("threads", threads, 1)
        named = cache_folder() / "indexes" / hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:20]
        self.index = full_path(named if index is None else index)
        among_photos = self.index.is_relative_to(self.folder) and os.path.isdir(self.index)
        if self.index == self.folder or (among_photos and image_files(self.index)):
            raise InputError(f"the index needs a folder of its own, and {self.index} is one of the photos'")
        self._catalogue = Catalogue(Database(self.index), identity("model", self.model))
        self._groups = Groups(self._catalogue, self.model)

    def update(self, progress: Progress | None = None, ray: str | None = None, refit: bool = False) -> UpdateReport:
        """Encode what is new or changed. `ray` is `local`, or the address of a Ray cluster to encode on.

        A large collection refits its groups only after many changes. `refit` does so after any, so that
        results depend on the images alone and not on the order in which they came.
        """
        return self._update(progress, ray, refit, threading.Event())

    async def aupdate(
        self, progress: Progress | None = None, ray: str | None = None, refit: bool = False
    ) -> UpdateReport:
        """As `update`. `progress` is called from another thread. Cancelling keeps what is done."""
        stop = threading.Event()
        work = asyncio.ensure_future(asyncio.to_thread(self._update, progress, ray, refit, stop))
        try:
            return await asyncio.shield(work)
        finally:
            stop.set()
            await asyncio.wait([work])

    def search(self, query: QueryLike, box: BoxLike | None = None, **options: Unpack[SearchOptions]) -> SearchResult:
        """Find the images most like `query`, or most like the thing in its `box`."""
        return wait_for(last_of(self._request(query, box, options).run(streaming=False)))

    async def asearch(
        self, query: QueryLike, box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> SearchResult:
        request = await asyncio.to_thread(self._request, query, box, options)
        return await last_of(request.run(streaming=False))

    async def stream(
        self, query: QueryLike, box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> AsyncGenerator[SearchResult, None]:
        """Ever better results. The last is what `search` returns."""
        request = await asyncio.to_thread(self._request, query, box, options)
        async with aclosing(request.run(streaming=True)) as results:
            async for result in results:
                yield result

    def check(self, query: QueryLike, box: BoxLike | None = None, **options: Unpack[SearchOptions]) -> None:
        """Raise whatever `search` would over these arguments, before a long update rather than after it."""
        self._request(query, box, options)

    def scanpath(self, image: ImageLike) -> Scanpath:
        """The stored scanpath, which has no saliency map, or else a fresh one."""
        photo = open_picture(image)
        return stored_scanpath(self._catalogue, photo) or see(self.model, photo)

    def images(self) -> list[Path]:
        """The files that a search can find, in order."""
        return list(self.contents())

    def contents(self) -> dict[Path, bytes]:
        """The same files, each with the SHA-256 of its content."""
        own = self._catalogue.images() if self._catalogue.indexed_folder() == self.folder else []
        return {self.folder / os.fsdecode(path): digest for path, digest in own}

    def prune(self, confirm: Callable[[int, int], bool] | None = None) -> int:
        """Delete the encodings of files that were missing at the last update. Returns how many.

        If that is most of them, as when a drive is unplugged, `confirm` is first told how many of how many.
        """
        with self._alone(threading.Event()):
            if self._catalogue.last_folder() not in (None, self.folder):
                raise InputError(f"this index was last updated from {self._catalogue.last_folder()}, not {self.folder}")
            gone, total = self._catalogue.prunable()
            return 0 if confirm and 2 * gone > total and not confirm(gone, total) else self._catalogue.prune()

    def close(self) -> None:
        self._catalogue.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _request(self, query: QueryLike, box: BoxLike | None, options: SearchOptions) -> Request:
        source = Searchable(self.folder, self.model, self._catalogue, self._groups, self.threads)
        return Request(source, query, box, options)

    def _update(self, progress: Progress | None, ray: str | None, refit: bool, stop: threading.Event) -> UpdateReport:
        local = Encoder(partial(encode_files, self.model), self.threads or cores())
        with cluster_encoder(ray, self.model) if ray else nullcontext(local) as encoder, self._alone(stop):
            if stop.is_set():
                return UpdateReport()
            report = Update(self.folder, self._catalogue, encoder, stop).run(progress)
            if not stop.is_set():
                self._groups.settle(refit)
            return report

    @contextmanager
    def _alone(self, stop: threading.Event) -> Iterator[None]:
        """A second indexer waits for the first, and then finds little left to do."""
        lock, waited = self._catalogue.database.lock("update"), False
        # Where the lock cannot be written, nor can anything else, and an update may find nothing to write.
        with suppress(UnwritableIndexError), self._catalogue.database.explained():
            while not lock.is_locked and not stop.is_set():
                try:
                    lock.acquire(timeout=0.5)
                except Timeout:
                    if not waited:
                        log.warning("Waiting for another update of this index to finish.")
                    waited = True
        try:
            yield
        finally:
            lock.release()
