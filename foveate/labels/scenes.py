"""The photos that a labelling looks inside. Each is explored once, for all the concepts, whichever one woke it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.looks import LookResult
from foveate.core.labels import Found
from foveate.imaging.pictures import Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.store.catalogue.catalogue import Catalogue


class Scene(NamedTuple):
    """Identical files."""

    digest: bytes
    paths: list[Path]

    def opened(self) -> Photo:
        """Any of the files will do."""
        for path in self.paths:
            try:
                if (photo := open_picture(path)).digest == self.digest:
                    return photo
                problem = UnreadableImageError(str(path), "it has changed since it was indexed")
            except UnreadableImageError as error:
                problem = error
        raise problem


def scenes_of(keys: Iterable[bytes], catalogue: Catalogue, folder: Path) -> dict[bytes, Scene]:
    """By the keys of their members."""
    sources = catalogue.sources(list(keys)).items()
    return {key: Scene(each.digest, [folder / os.fsdecode(path) for path in each.paths]) for key, each in sources}


class SceneInspector:
    """To the coordinator, an agent's look is verified if its picture turns out to hold the concept."""

    def __init__(self, explore: Callable[[Scene], Awaitable[list[Found]]]) -> None:
        self._explore = explore
        self.explored: dict[bytes, asyncio.Future[list[Found]]] = {}
        self.members: set[bytes] = set()
        """The keys of the agents that have looked."""

    def expect(self, label: str, scenes: dict[bytes, Scene]) -> None:
        self._label, self._scenes = label, scenes

    async def look(self, agent: ImageAgent, row: int | None, now_ms: float) -> LookResult:
        self.members.add(agent.key)
        if (scene := self._scenes[agent.key]).digest not in self.explored:
            self.explored[scene.digest] = asyncio.ensure_future(self._explore(scene))
        found = await self.explored[scene.digest]
        best = max((each.score for each in found if each.label == self._label and each.accepted), default=0)
        return LookResult(verified=best, verified_hits=int(best > 0))

    def delivered(self, agent: ImageAgent) -> None:
        """Nothing is reported until the end."""
