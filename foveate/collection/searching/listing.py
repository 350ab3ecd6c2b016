"""From the coordinator's ranking of agents to the user's list of files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foveate.agents.search.coordinator import CoordinatorAgent
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.search import Limits
from foveate.collection.searching.examples import Examples
from foveate.core.boxes import Box
from foveate.core.results import Hit
from foveate.store.catalogue import Catalogue, Source

Copies = Sequence[Hit]
"""The hits of identical files, which share one agent."""


class Listing:
    def __init__(self, folder: Path, catalogue: Catalogue, examples: Examples) -> None:
        self._folder, self._catalogue, self._examples = folder, catalogue, examples
        self._sources: dict[bytes, Source | None] = {}
        self._files: dict[bytes, list[Path]] = {}
        self._given: dict[Path, list[Box]] = {}

    def candidates(self, coordinator: CoordinatorAgent, limits: Limits) -> list[Copies]:
        """Best first: what may be listed, and what explorers may yet raise into the list."""
        leaders, marked = coordinator.leaders(limits.top), self._examples.marked
        self._look_up(leaders if marked else [])

        def stays(rank: int, agent: ImageAgent) -> bool:
            source = self._sources.get(agent.key)
            passes = limits.min_score is None or coordinator.score(agent) >= limits.min_score
            return passes or rank < limits.least or bool(source and source.digest in marked)

        leaders = [agent for rank, agent in enumerate(leaders) if stays(rank, agent)]
        self._look_up(leaders)
        found: list[Copies] = []
        for agent, score, foas_heard, boxes in coordinator.standings(leaders):
            if (source := self._sources[agent.key]) and source.digest not in self._examples.rejected:
                files, example = self._files[agent.key], source.digest in marked
                self._given |= dict.fromkeys(files, marked[source.digest]) if example else {}
                hit = Hit(
                    files[0],
                    score,
                    agent.path.size,
                    boxes,
                    similar=agent.similar,
                    foas_heard=foas_heard,
                    example=example,
                )
                found.append([hit, *(replace(hit, path=file) for file in files[1:])])
        return found

    def files(self, agents: Sequence[ImageAgent]) -> list[Path]:
        self._look_up(agents)
        return [file for agent in agents for file in self._files[agent.key]]

    def cut(self, hits: Sequence[Hit], top: int | None, floor: float, spare_examples: bool) -> list[Hit]:
        """The user's own examples keep the boxes that they were given."""
        kept = [hit for hit in hits if hit.score >= floor or (hit.example and spare_examples)][:top]
        return [_with_boxes(hit, given) if (given := self._given.get(hit.path)) else hit for hit in kept]

    def _look_up(self, agents: Sequence[ImageAgent]) -> None:
        """An agent whose file has just been deleted has none."""
        new = [agent.key for agent in agents if agent.key not in self._sources]
        self._sources |= dict.fromkeys(new) | self._catalogue.sources(new)
        for key in new:
            source = self._sources[key]
            self._files[key] = [self._folder / os.fsdecode(path) for path in source.paths] if source else []


def _with_boxes(hit: Hit, given: list[Box]) -> Hit:
    others = [box for box in hit.boxes if not any(box.holds(*own.centre) or own.holds(*box.centre) for own in given)]
    return replace(hit, boxes=(*given, *others))
