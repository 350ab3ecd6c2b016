"""Which members show a thing that the user wants kept out. It is a filter, so it reads tokens and wakes no agent."""

from collections.abc import Mapping, Sequence

from foveate.agents.search.image_agent import ImageAgent
from foveate.collection.search.origins import Origin
from foveate.collection.search.scope import Scope
from foveate.core.scanpath import Scanpath
from foveate.core.vocabulary import QueryWords
from foveate.imaging.members import tiles_of
from foveate.models.words import word_calibration

KEPT_OUT = 0.25
"""A picture is kept out from this probability of showing such a thing. To lose a hit is the lesser harm."""


class Exclusion:
    def __init__(self, scope: Scope, unwanted: Sequence[QueryWords]) -> None:
        self._scope, self._unwanted = scope, unwanted
        self._least_cosine = word_calibration(scope.model).alone.score(KEPT_OUT)
        self._shows: dict[bytes, bool] = {}

    def agents(self, origins: Mapping[ImageAgent, Origin]) -> set[ImageAgent]:
        """Any tile keeps out its whole picture, and a frame only itself."""
        self._shows |= {agent.key: self._shown_in(agent.path) for agent in origins if agent.key not in self._shows}
        return {agent for agent, origin in origins.items() if self.members(self._parts_of(agent, origin))}

    def members(self, keys: Sequence[bytes]) -> set[bytes]:
        if new := [key for key in keys if key not in self._shows]:
            numbers = self._scope.numbers(new)
            self._shows |= dict.fromkeys(new, False)
            if (numbers >= 0).any():
                loaded, paths, _ = self._scope.load(numbers[numbers >= 0])
                self._shows |= dict(zip(loaded, map(self._shown_in, paths), strict=True))
        return {key for key in keys if self._shows[key]}

    def _parts_of(self, agent: ImageAgent, origin: Origin) -> list[bytes]:
        if origin.frames or not tiles_of(origin.size):
            return [agent.key]
        return self._scope.catalogue(agent.key).member_keys(origin.digest)

    def _shown_in(self, path: Scanpath) -> bool:
        vectors = self._scope.model.vectors(path.descriptors[int(path.has_gist and len(path) > 1) :])
        return any(words.cosines(vectors).max(initial=-1) >= self._least_cosine for words in self._unwanted)
