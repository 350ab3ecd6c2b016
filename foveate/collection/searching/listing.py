"""From the coordinator's ranking of agents to the user's list of files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from foveate.agents.search.coordinator import CoordinatorAgent, Standing
from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.search import Limits
from foveate.collection.searching.examples import Examples
from foveate.core.boxes import Box
from foveate.core.results import Hit
from foveate.store.catalogue import Catalogue, Source

ANOTHER_TILE = 0.85
Copies = Sequence[Hit]
"""The hits of identical files, which share one agent."""


class Listing:
    def __init__(self, folder: Path, catalogue: Catalogue, examples: Examples) -> None:
        self._folder, self._catalogue, self._examples = folder, catalogue, examples
        self._sources: dict[bytes, Source | None] = {}
        self._files: dict[bytes, list[Path]] = {}
        self._own: set[Path] = set()
        self._given: dict[Path, list[Box]] = {}

    def candidates(self, coordinator: CoordinatorAgent, limits: Limits) -> tuple[list[Copies], int]:
        """Best first: what may be listed, and what explorers may yet raise into the list.

        Also how many more of the agents were tiles of a file that is listed already.
        """
        leaders, marked = coordinator.leaders(limits.top), self._examples.marked
        self._look_up(leaders if marked else [])

        def stays(rank: int, agent: ImageAgent) -> bool:
            source = self._sources.get(agent.key)
            passes = limits.min_score is None or coordinator.score(agent) >= limits.min_score
            return passes or rank < limits.least or bool(source and source.digest in marked)

        leaders = [agent for rank, agent in enumerate(leaders) if stays(rank, agent)]
        self._look_up(leaders)
        members: dict[bytes, list[tuple[Standing, Source]]] = {}
        for standing in coordinator.standings(leaders):
            if (source := self._sources[standing.agent.key]) and source.digest not in self._examples.rejected:
                members.setdefault(source.digest, []).append((standing, source))
        return [self._hits(each) for each in members.values()], sum(len(each) - 1 for each in members.values())

    def others(self, coordinator: CoordinatorAgent) -> tuple[list[float], float]:
        """The best few scores, and the best evidence, from files that hold none of the examples."""

        def is_other(agent: ImageAgent) -> bool:
            self._look_up([agent])
            return bool((source := self._sources[agent.key]) and source.digest not in self._examples.own)

        return coordinator.witnesses(is_other)

    def files(self, agents: Sequence[ImageAgent]) -> list[Path]:
        self._look_up(agents)
        return list(dict.fromkeys(file for agent in agents for file in self._files[agent.key]))

    def is_own(self, hit: Hit) -> bool:
        return hit.path in self._own

    def marked_up(self, hits: Iterable[Hit], cut_off: float) -> list[Hit]:
        """The user's own examples are never weak, and keep the boxes that they were given."""
        told = (replace(hit, weak=True) if hit.score < cut_off and not hit.example else hit for hit in hits)
        return [_with_boxes(hit, given) if (given := self._given.get(hit.path)) else hit for hit in told]

    def _hits(self, members: list[tuple[Standing, Source]]) -> Copies:
        """A file scores as its best member does. Other tiles that nearly match it add their boxes."""
        best, source = members[0]
        boxes: list[Box] = []
        for standing, (member, *_) in members:
            if standing is best or (member.box and standing.score >= ANOTHER_TILE * best.score):
                placed = [box.moved(*member.box[:2]) if member.box else box for box in standing.boxes]
                boxes += [box for box in placed if not any(box.shared_area(other) > box.area / 2 for other in boxes)]
        size = self._catalogue.whole_size(source.digest) if source.member.box else best.agent.path.size
        files, given = self._files[best.agent.key], self._examples.marked.get(source.digest)
        self._own.update(files if source.digest in self._examples.own else [])
        self._given |= dict.fromkeys(files, given) if given else {}
        hit = Hit(
            files[0],
            best.score,
            size,
            tuple(boxes),
            similar=best.agent.similar,
            foas_heard=best.foas_heard,
            example=given is not None,
        )
        return [hit, *(replace(hit, path=file) for file in files[1:])]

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
