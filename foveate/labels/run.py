"""One labelling, step by step: learn from the user's photos, and let the coordinator ration the others' objects."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from foveate.agents.classifier.trainer import Trainer
from foveate.agents.classifier.training_set import TrainingPhoto
from foveate.agents.later_tokens import LaterTokens
from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.query import Query
from foveate.agents.search.search import Limits, Round
from foveate.core.capabilities import capabilities
from foveate.core.cores import cores, quiet_blas
from foveate.core.errors import InputError
from foveate.core.labels import FinishedPhoto, Found, Labels, box_id
from foveate.core.logs import log
from foveate.core.options import checked_options
from foveate.core.results import Skipped, Stats
from foveate.core.tasks import Progress, off_loop
from foveate.imaging.example import Concept
from foveate.imaging.unreadable import UnreadableImageError
from foveate.labels.concepts import CheckedConcepts, ShownPicture
from foveate.labels.explorers import ExplorerPolicy, Explorers
from foveate.labels.learning import ConceptVectors, pictures_to_learn_from, wording
from foveate.labels.options import LabelOptions
from foveate.labels.precedence import Decided, overruled
from foveate.labels.scenes import Scene, SceneInspector, scenes_of
from foveate.labels.viewer import Viewer
from foveate.plugins.registry import require, resolve
from foveate.store.ann.filters import Filter
from foveate.store.stages import Stages

T = TypeVar("T")
BACKGROUND_PHOTOS = 24
"""So many of the folder's other photos show what is usual in it."""
FIRST_LOOKS = 60
"""A concept's budget of looks at first. The coordinator raises it for as long as they go on finding the concept."""
DEEPER = 4
"""The coordinator ranks this many agents for each look that is budgeted, so that the budget has room to grow."""


class LabelRun:
    """Checks its arguments as it is made, so that a mistake is refused before any work."""

    def __init__(
        self,
        folder: Path,
        stages: Stages,
        tokens: LaterTokens,
        threads: int | None,
        concepts: Sequence[Concept],
        given: Mapping[str, Any],
    ) -> None:
        self._folder, self._stages, self._tokens, self._workers = folder, stages, tokens, threads or cores()
        self._options = options = checked_options(LabelOptions, given, "label")
        if capabilities(model := stages.last.model).dense is None:
            raise InputError(f"the model {type(model).__name__} has no grid, so it cannot label. Use dinov2-siglip2")
        self._coordinator, self._emission = (resolve(kind, options[kind]) for kind in ("coordinator", "emission"))
        self._policy = ExplorerPolicy(options, model)
        for plugin in (self._coordinator, self._emission):
            require(plugin, model)
        self._given = CheckedConcepts(concepts, model)
        self._cores = asyncio.Semaphore(self._workers)
        self._inspector = SceneInspector(self._explore)
        self._skipped: dict[Path, str] = {}
        self._stats: list[Stats] = []
        self._woken: set[int] = set()
        self._done = self._fixations = 0

    async def labels(self, progress: Progress | None) -> Labels:
        self._progress = progress or (lambda done, total: None)
        self._index = await off_loop(self._workers, self._stages.for_search, self._folder, any(self._given.texts))
        self._snapshot = await off_loop(self._workers, self._index.snapshot)
        stills = await off_loop(self._workers, self._index.choose, self._snapshot, Filter(videos=False))
        self._chosen = stills.agents if stills else None
        self._stills = np.arange(len(self._snapshot)) if self._chosen is None else np.flatnonzero(self._chosen)
        self._own, finished = await asyncio.to_thread(self._users_own)
        warnings: list[str] = []
        if len(self._stills):
            with quiet_blas:
                warnings = await self._label()
        proposed = [each for work in self._inspector.explored.values() for each in work.result() if not each.confirmed]
        own = [each for boxes in self._own.values() for each in boxes]
        found = sorted([*own, *proposed], key=lambda each: (each.path, -each.score))
        classes = {name: number for number, name in enumerate(self._given.names, 1)}
        skipped = [Skipped(*each) for each in sorted(self._skipped.items())]
        for warning in warnings:
            log.warning(f"{warning[0].upper()}{warning[1:]}.")
        return Labels(self._folder, classes, found, skipped, self._totals(), finished, warnings)

    def _totals(self) -> Stats:
        """Over all the concepts. An agent or a look that served several counts once."""
        sums = Stats(*map(sum, zip(*map(astuple, self._stats), strict=True)))
        once = {"agents_woken": len(self._woken), "looks": len(self._inspector.explored)}
        return replace(sums, fixations=self._fixations, **once)

    async def _label(self) -> list[str]:
        """Returns what the user should be told."""
        pictures, names = pictures_to_learn_from(self._given.pictures), self._given.names
        self._viewer = Viewer(self._tokens, self._index, pictures, self._policy.magnification)
        vectors = ConceptVectors(len(self._snapshot.whitening(False).mean))
        trainer = await self._trainer(pictures, vectors)
        self._classifier = await off_loop(self._workers, trainer.train)
        self._explorers = await asyncio.to_thread(Explorers, self._policy, self._index.model, self._viewer, pictures)
        self._progress(0, len(self._stills))
        for concept, text in enumerate(self._given.texts):
            if len(self._inspector.members) < len(self._stills):
                parts = await off_loop(self._workers, vectors.query_parts, concept, text, self._index.model)
                query = Query(parts, self._snapshot, self._index.model, self._emission, self._options["seed"])
                await self._ration(names[concept], query)
        self._progress(self._done, self._done)
        found = {each.label for work in self._inspector.explored.values() for each in work.result()}
        examples = self._classifier.concepts.examples
        return [
            _unboxable(name) if count else _not_found(name)
            for name, count, boxed in zip(names, examples, trainer.boxed, strict=True)
            if (2 * boxed < count if count else name not in found)
        ]

    async def _trainer(self, pictures: list[ShownPicture], vectors: ConceptVectors) -> Trainer:
        """The passes are taken first, a photo on each core, so that they show as progress and can be cancelled."""
        count = len(self._given.names)
        photos = [self._viewer.training_photo(picture, count) for picture in pictures]
        others = await asyncio.to_thread(self._background)
        total = len(photos) + len(others)
        for photo, own in zip(photos, await self._each(vectors.of, photos, 0, total), strict=True):
            vectors.add(photo, own)
        background = [each for each in await self._each(self._unreviewed, others, len(photos), total) if each]
        if not (photos or background):
            raise InputError(f"no photo of {self._folder} can be read as it was indexed. Update the index")
        each_wording = partial(wording, detector=self._tokens.detector, model=self._index.model)
        wordings = await off_loop(self._workers, lambda: list(map(each_wording, self._given.names, self._given.texts)))
        return await off_loop(self._workers, Trainer, photos, background, wordings)

    async def _each(self, work: Callable[[Any], T], items: Sequence[Any], done: int, total: int) -> list[T]:
        results: dict[int, T] = {}
        waiting = iter(enumerate(items))

        async def worker() -> None:
            for place, item in waiting:
                results[place] = await off_loop(1, work, item)
                self._progress(done + len(results), total)

        self._progress(done, total)
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._workers):
                    workers.create_task(worker())
        except ExceptionGroup as errors:
            # Callers are promised foveate's own errors, and not a group of them.
            error = errors.exceptions[0]
            raise error from error.__cause__
        return [results[place] for place in range(len(items))]

    def _background(self) -> list[Scene]:
        """Those with the lowest keys, so that new photos seldom change the sample."""
        keys = sorted(self._snapshot.keys(self._stills))[: BACKGROUND_PHOTOS + 2 * len(self._given.pictures)]
        scenes = scenes_of(keys, self._index.layer.catalogue, self._folder)
        unknown = {s.digest: s for _, s in sorted(scenes.items()) if not self._given.picture_with(s.digest)}
        return list(unknown.values())[:BACKGROUND_PHOTOS]

    def _unreviewed(self, scene: Scene) -> TrainingPhoto | None:
        with suppress(UnreadableImageError):
            self._viewer.overview(photo := scene.opened())
            picture = ShownPicture(photo.name, photo.digest, photo.size)
            return self._viewer.training_photo(picture, len(self._given.names))
        return None

    async def _ration(self, label: str, query: Query) -> None:
        """The best agents emit their objects first, and the others are delayed until the budget has run out."""
        limits = Limits(self._options["seed"], looks=FIRST_LOOKS, chosen=self._chosen, most_looks=len(self._stills))
        coordinator = CoordinatorAgent(query, self._snapshot, self._coordinator, self._emission, limits, traced=False)
        depth = DEEPER * FIRST_LOOKS
        while True:
            async with aclosing(coordinator.run_round(Round(top=depth))) as ticks:
                async for _ in ticks:
                    pass
            leaders = coordinator.leaders(depth)
            scenes = scenes_of((agent.key for agent in leaders), self._index.layer.catalogue, self._folder)
            self._inspector.expect(label, scenes)
            if not (agents := [agent for agent in leaders if agent.key in scenes]):
                break
            async with aclosing(coordinator.look_closer(self._inspector, agents)) as looks:
                async for _ in looks:
                    pass
            scheduler = coordinator.look_scheduler
            assert scheduler
            if len(leaders) < depth or depth >= len(self._stills) or scheduler.budget <= scheduler.spent:
                break
            depth *= DEEPER
        self._stats.append(coordinator.stats())
        self._woken.update(agent.number for agent in coordinator.leaders(None))

    async def _explore(self, scene: Scene) -> list[Found]:
        """The user's own boxes in it, and those that they leave open."""
        shown, own, names = self._given.picture_with(scene.digest), self._own.get(scene.digest, []), self._given.names
        finished = {names[concept] for concept in shown.finished} if shown else set()
        proposed: list[Found] = []
        if len(finished) < len(names):
            try:
                async with self._cores:
                    photo = await asyncio.to_thread(scene.opened)
                    finds, fixations = await self._explorers.explore(photo, self._classifier, names)
            except UnreadableImageError as error:
                self._skipped |= dict.fromkeys(scene.paths, error.reason)
                finds, fixations = [], 0
            self._fixations += fixations
            decided = [Decided(each.label, each.box, each.accepted) for each in own]
            proposed = [
                Found(path, find.label, find.box, find.score, find.accepted, False, photo.size, scene.digest, number)
                for find in finds
                if find.label and find.label not in finished and not overruled(find.label, find.box, decided)
                for number in [box_id(scene.digest, find.label, find.box)]
                for path in scene.paths
            ]
        self._done += 1
        self._progress(self._done, len(self._stills))
        return own + proposed

    def _users_own(self) -> tuple[dict[bytes, list[Found]], list[FinishedPhoto]]:
        """The boxes that lie in the collection's own files, by content, and the files that are finished."""
        names, pictures = self._given.names, {each.digest: each for each in self._given.pictures if each.digest}
        own: dict[bytes, list[Found]] = {}
        finished: list[FinishedPhoto] = []
        for digest, files in self._index.layer.catalogue.paths(list(pictures)).items():
            picture, paths = pictures[digest], [self._folder / os.fsdecode(file) for file in files]
            boxes = {(names[concept], box): wanted for concept, box, wanted in picture.boxes}
            own[digest] = [
                Found(path, label, box, float(wanted), wanted, True, picture.size, digest, box_id(digest, label, box))
                for (label, box), wanted in boxes.items()
                for path in paths
            ]
            if len(picture.finished) == len(names):
                finished += [FinishedPhoto(path, picture.size, digest) for path in paths]
        return own, sorted(finished)


def _unboxable(name: str) -> str:
    return (
        f"the detector has no box on most examples of {name!r}, so it will find few more. Box whole things with "
        "a clear outline, and not a part, a texture or a long thin line; or try another detector"
    )


def _not_found(name: str) -> str:
    return f"nothing was found for the words of {name!r}. Try an everyday noun, or box a few examples"
