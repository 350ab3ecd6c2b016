"""A folder of images and its index."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, Unpack

from filelock import Timeout

from foveate.agents.later_tokens import LaterTokens
from foveate.collection.index.encoders import encoders
from foveate.collection.index.model_choice import model_for
from foveate.collection.index.update import Update, UpdateReport
from foveate.collection.search.examples import scanpath_of
from foveate.collection.search.filters import Within, checked_exclude
from foveate.collection.search.options import SearchOptions
from foveate.collection.search.request import SearchRequest
from foveate.collection.search.run import search_results
from foveate.collection.search.scope import Part
from foveate.core.boxes import BoxLike
from foveate.core.capabilities import capabilities
from foveate.core.cores import cores
from foveate.core.errors import InputError, MissingWeightsError
from foveate.core.labels import Labels
from foveate.core.logs import log
from foveate.core.model import Model
from foveate.core.objects import Detector
from foveate.core.options import Counting, checked
from foveate.core.places import cache_folder, folder_key, full_path
from foveate.core.scanpath import Scanpath
from foveate.core.tasks import Progress, last_of, wait_for
from foveate.duplicates.files import ComparedFile
from foveate.duplicates.finder import DuplicateFinder, spare_groups
from foveate.formats.notebook import ShownResult
from foveate.imaging.example import Concept, QueryLike
from foveate.imaging.pictures import ImageLike, open_picture
from foveate.imaging.video.reader import is_video
from foveate.imaging.walk import image_files
from foveate.labels.options import LabelOptions
from foveate.labels.run import LabelRun
from foveate.plugins.identity import identity, origin
from foveate.plugins.registry import Spec, resolve_detector
from foveate.store.catalogue.catalogue import Catalogue
from foveate.store.catalogue.database import Database, UnwritableIndexError
from foveate.store.catalogue.file_list import FileList
from foveate.store.catalogue.prune import prune
from foveate.store.catalogue.shrink import shrink
from foveate.store.shard import LocalHost
from foveate.store.stages import Stages


class Collection:
    """Searches the images and videos under `folder`. One Collection is safe across tasks and threads.

    The index lives in `index`, or else in the user's cache folder. `threads` limits the cores that are used.
    `model` is by default the one that the index has, or else `dinov2-siglip2`.
    `exclude` names the subfolders or patterns that updates leave out. The index remembers them until others are given.
    `detector` boxes the objects. By default it is OWL-ViT, with the model's own `weights`, `precision` and `device`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        index: str | os.PathLike[str] | None = None,
        model: Spec = None,
        threads: int | None = None,
        videos: bool = True,
        exclude: Within = None,
        detector: Spec = None,
    ) -> None:
        self.folder = full_path(folder)
        if not os.path.isdir(self.folder):
            raise InputError(
                f"{folder} is not a folder" if os.path.exists(self.folder) else f"there is no folder {folder}"
            )
        self.threads: int | None = checked(Counting | None, threads, "threads")
        self.videos: bool = checked(bool, videos, "videos")
        self._exclude = None if exclude is None else checked_exclude(exclude, self.folder)
        named = cache_folder() / "indexes" / folder_key(self.folder)
        self.index = full_path(named if index is None else index)
        among_photos = self.index.is_relative_to(self.folder) and os.path.isdir(self.index)
        if self.index == self.folder or (among_photos and image_files(self.index)):
            raise InputError(f"the index needs a folder of its own, and {self.index} is one of the photos'")
        self._database = Database(self.index)
        self.model: Model = model_for(model, self._database)
        self.detector: Detector = resolve_detector(detector, self.model)
        models = [(each, identity("model", each), origin(each)) for each in capabilities(self.model).stages]
        self._stages = Stages(Catalogue(self._database), models, self.threads or cores())
        self._layer = self._stages.first.layer
        later_tokens = LaterTokens(self._stages, self.detector, identity("detector", self.detector))
        self.part = Part(self.folder, self._stages, later_tokens, LocalHost(self.folder, self._stages), self.videos)
        """What a search needs of it, alone or with others."""
        self.files = FileList(self.folder, self._layer, self.videos)

    @property
    def exclude(self) -> list[str]:
        """The patterns that the next update will leave out."""
        return self._layer.catalogue.exclude() if self._exclude is None else self._exclude

    def update(self, progress: Progress | None = None, ray: str | None = None, refit: bool = False) -> UpdateReport:
        """Encode what is new or changed. `ray` is `local`, or the address of a Ray cluster to encode on.

        A large collection refits its vector index only after many changes. `refit` does so after any, so that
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

    def search(
        self, query: QueryLike = (), box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> ShownResult:
        """Find the images most like `query`, or the thing in its `box`, or what `text` says."""
        request = SearchRequest([self.part], query, box, options)
        return wait_for(last_of(search_results(request, self.threads, streaming=False)))

    async def asearch(
        self, query: QueryLike = (), box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> ShownResult:
        request = await asyncio.to_thread(SearchRequest, [self.part], query, box, options)
        return await last_of(search_results(request, self.threads, streaming=False))

    async def stream(
        self, query: QueryLike = (), box: BoxLike | None = None, **options: Unpack[SearchOptions]
    ) -> AsyncGenerator[ShownResult, None]:
        """Ever better results. The last is what `search` returns."""
        request = await asyncio.to_thread(SearchRequest, [self.part], query, box, options)
        async with aclosing(search_results(request, self.threads, streaming=True)) as results:
            async for result in results:
                yield result

    def check(self, query: QueryLike = (), box: BoxLike | None = None, **options: Unpack[SearchOptions]) -> None:
        """Raise whatever `search` would over these arguments, before a long update rather than after it."""
        SearchRequest([self.part], query, box, options)

    def label(
        self, concepts: Sequence[Concept], progress: Progress | None = None, **options: Unpack[LabelOptions]
    ) -> Labels:
        """Box every instance of each concept. `progress` counts the photos that it learns from, and then the others."""
        return wait_for(self.alabel(concepts, progress, **options))

    async def alabel(
        self, concepts: Sequence[Concept], progress: Progress | None = None, **options: Unpack[LabelOptions]
    ) -> Labels:
        """Cancelling keeps the objects that have been detected."""
        run = await asyncio.to_thread(
            LabelRun, self.folder, self._stages, self.part.later_tokens, self.threads, concepts, options
        )
        return await run.labels(progress)

    def duplicates(self, progress: Progress | None = None) -> list[list[Path]]:
        """Groups whose first file holds all that the others show, at least as well. Nothing is deleted."""
        return spare_groups(self.compare_files(progress))

    def compare_files(self, progress: Progress | None = None) -> list[list[ComparedFile]]:
        """The duplicates with their reasons, and with the files that are only related to them, such as edits."""
        finder = DuplicateFinder(self.folder, self._stages.for_search(self.folder, False), self.videos)
        return finder.groups(self.threads or cores(), progress or (lambda done, total: None))

    def scanpath(self, image: ImageLike) -> Scanpath:
        """The stored scanpath, which has no saliency map, or else a fresh one."""
        return scanpath_of(open_picture(image), self._stages.last.layer, self.model)

    def images(self) -> list[Path]:
        """The files that a search can find, in order."""
        return list(self.contents())

    def contents(self) -> dict[Path, bytes]:
        """The same files, each with the SHA-256 of its content."""
        own = self._layer.images() if self._layer.covers(self.folder) else {}
        files = {self.folder / os.fsdecode(path): digest for path, digest in own.items()}
        return files if self.videos else {path: digest for path, digest in files.items() if not is_video(path)}

    def lacking(self) -> int:
        """How many images, tiles and frames still lack the model's last layer."""
        return self._stages.lacking()

    def prune(self, confirm: Callable[[int, int], bool] | None = None) -> int:
        """Delete the encodings of files that were missing at the last update, and of edited models. Returns how many.

        If that is most of them, as when a drive is unplugged, `confirm` is first told how many of how many.
        """
        with self._alone(threading.Event()):
            if (last := self._layer.catalogue.folder()) not in (None, self.folder):
                raise InputError(f"this index was last updated from {last}, not {self.folder}")
            for stage in self._stages.all:
                if stage.layer.exists():
                    stage.layer.begin()
            return prune(self._database, confirm)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _update(self, progress: Progress | None, ray: str | None, refit: bool, stop: threading.Event) -> UpdateReport:
        with encoders(self.threads, ray) as encoder_of, self._alone(stop):
            report, encoded, done = UpdateReport(), set(), self._stages.first
            listing = None
            self._layer.catalogue.set_exclude(self.exclude)
            # An update that stops in the first layer must not leave the index looking as if that were its model.
            if not self._stages.last.layer.exists():
                self._stages.last.layer.begin()
            for stage in self._stages.all:
                if stop.is_set():
                    break
                shrink(stage.layer, stop)
                if listing and stage.layer.exists() and not self.lacking():
                    # Nothing has changed, and this layer has all that the first has.
                    stage.layer.begin()
                    done = stage
                    continue
                keep_up = partial(self._stages.keep_up, stage)
                update = Update(self.folder, stage.layer, encoder_of(stage.model), stop, self.videos, keep_up)
                try:
                    passed, listing = update.run(progress, listing), update.fresh_listing
                except MissingWeightsError as error:
                    if stage is self._stages.first:
                        raise
                    report.incomplete = str(error)
                    log.warning(f"Words cannot be searched yet, and pictures are found less well: {error}.")
                    break
                encoded |= update.encoded
                report = replace(passed if stage is done else report, encoded=len(encoded), skipped=passed.skipped)
                done = stage
            if not stop.is_set():
                self._stages.settle(done, refit)
            return report

    @contextmanager
    def _alone(self, stop: threading.Event) -> Iterator[None]:
        """A second indexer waits for the first, and then finds little left to do."""
        lock, waited = self._database.lock("update"), False
        # Where the lock cannot be written, nor can anything else, and an update may find nothing to write.
        with suppress(UnwritableIndexError), self._database.explained():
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
