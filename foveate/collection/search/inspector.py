"""Opening the candidates' pictures, for their agents' closer looks and explorers."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

from foveate.agents.explore.explorer import ExplorerAgent, ExplorerSetup
from foveate.agents.explore.protocols import Explorer, InstanceReader, Recogniser
from foveate.agents.explore.target import Sample, Target
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.looks import LookResult
from foveate.agents.search.query import Query
from foveate.collection.search.examples import Examples
from foveate.collection.search.hits import Candidate
from foveate.collection.search.instances import HitInstances
from foveate.collection.search.options import SearchOptions
from foveate.collection.search.pictures import objects_at, opened_hit
from foveate.collection.search.scope import Scope
from foveate.core.boxes import Box
from foveate.core.capabilities import capabilities
from foveate.core.contracts import meets
from foveate.core.detections import Detection
from foveate.core.model import Model
from foveate.core.results import Skipped
from foveate.core.tasks import off_loop
from foveate.core.trace import Event
from foveate.imaging.unreadable import UnreadableImageError
from foveate.plugins.registry import Spec, explorer_and_recogniser, needs_of

USUAL_DEPTH = 24
"""How many looks to take for a person who is waiting: a few seconds' worth on two cores."""


def usual_looks(model: Model, by_example: bool, explorer: Spec, recogniser: Spec = None) -> dict[str, int]:
    """The options for a person who sees the boxes. Words alone are only boxed, so they list the same files either way.

    There are no looks at all if the model lacks what the explorer or the recogniser needs.
    """
    plugins = explorer_and_recogniser(explorer, recogniser, "instances")
    able = all(set(needs_of(plugin)) <= capabilities(model).offers for plugin in plugins)
    return {"refine" if by_example else "tight_boxes": USUAL_DEPTH if able else 0}


class FileInspector:
    def __init__(
        self,
        scope: Scope,
        query: Query,
        examples: Examples,
        plugins: tuple[Explorer, Recogniser | None],
        options: SearchOptions,
        workers: int,
    ) -> None:
        self._scope, self._query, self._options, self._cores = scope, query, options, asyncio.Semaphore(workers)
        samples = [Sample(example.photo, example.region) for example in examples.like]
        target = Target(samples, not query.boxed, query.likeness if query.boxed else None, examples.text)
        recogniser = plugins[1]
        wants_instances = recogniser is None or (meets(recogniser, InstanceReader) and recogniser.takes_instances)
        if query.boxed and capabilities(scope.model).dense and wants_instances:
            detector = scope.detector
            target.find_instances = HitInstances(
                partial(objects_at, scope), detector, query, examples.like, examples.text
            )
        self._setup = ExplorerSetup(*plugins, scope.model, target, seed=options["seed"], threads=1, refining=True)
        self._explored: dict[ImageAgent, tuple[dict[Path, list[Detection]], int]] = {}
        self.detections: dict[ImageAgent, dict[Path, list[Detection]]] = {}
        """For each agent whose look has been delivered: what its explorer found, by file."""
        self.fixations = 0
        self.skipped: set[Skipped] = set()

    def expect(self, candidates: Sequence[Candidate]) -> None:
        """These, best first, are the ones that may look."""
        self._candidates = {candidate.agent: candidate for candidate in candidates}
        listed = candidates[: self._options["top"]]
        self._listed, self._last_listed_score = {candidate.agent for candidate in listed}, listed[-1].score

    async def look(self, agent: ImageAgent, row: int | None, now_ms: float) -> LookResult:
        """Identical files share one look, through the first of them that opens."""
        candidate = self._candidates[agent]
        for place, hit in enumerate(candidate.hits):
            try:
                return await self._look_inside(candidate._replace(hits=candidate.hits[place:]), row, now_ms)
            except UnreadableImageError as error:
                self.skipped.add(Skipped(hit.path, error.reason))
        return LookResult()

    def delivered(self, agent: ImageAgent) -> None:
        if agent in self._explored and agent not in self.detections:
            self.detections[agent], fixations = self._explored[agent]
            self.fixations += fixations

    async def _look_inside(self, candidate: Candidate, row: int | None, now_ms: float) -> LookResult:
        agent, hit, result = candidate.agent, candidate.hits[0], LookResult()
        async with self._cores:
            photo = await asyncio.to_thread(opened_hit, hit, agent.key)
            if row is not None:
                index, tokens = self._scope.home(agent.key)
                look = await off_loop(1, tokens.closer_look, index, photo, candidate.origin.member, agent.path, row)
                result = LookResult(self._query.close_likeness(look.descriptor), look.box)
        if agent in self._explored:
            return result
        # A look that shows more than the last listed hit's tokens did may bring this one into the list.
        listed = agent in self._listed or result.likeness > self._last_listed_score
        # The explorer sees a long picture whole, so its name in the trace has no tile.
        name = candidate.origin.member._replace(box=None).named(self._scope.name(hit.path))
        explorer = ExplorerAgent(self._setup, photo, name, hit.boxes or [Box(0, 0, *hit.size)], listed, start_ms=now_ms)
        events = await self._explore(explorer)
        self._explored[agent] = {hit.path: explorer.finds for hit in candidate.hits}, len(explorer.fixations)
        if explorer.finds and explorer.finds[0].verified:
            result = result._replace(verified=explorer.finds[0].score, verified_hits=len(candidate.hits))
        return result._replace(own=candidate.own, events=events)

    async def _explore(self, explorer: ExplorerAgent) -> list[Event]:
        """The explorer runs ahead of the clock, but stops at the first fixation that the clock will never reach."""
        deadline_ms, events = self._options["deadline_ms"], list[Event]()
        async with aclosing(explorer.fixate(self._cores)) as steps:
            async for step in steps:
                events += step
                if deadline_ms is not None and step[0].time_ms > deadline_ms:
                    break
        return events
