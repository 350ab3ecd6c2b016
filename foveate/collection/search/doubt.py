"""Where stored tokens leave it in doubt whether a picture shows what the words say, the detector settles it."""

import asyncio
from collections.abc import Sequence

import numpy as np

from foveate.agents.search.image_agent import ImageAgent
from foveate.agents.search.looks import LookResult
from foveate.collection.search.hits import Candidate
from foveate.collection.search.pictures import objects_at, opened_hit
from foveate.collection.search.scope import Scope
from foveate.core.arrays import Array
from foveate.core.blame import blamed_on
from foveate.core.calibration import MATCH, Curve, ScoreLine
from foveate.core.contracts import meets
from foveate.core.errors import MissingWeightsError, ModelError
from foveate.core.logs import log
from foveate.core.objects import Detector, TextDetector, caption
from foveate.core.tasks import off_loop
from foveate.core.vocabulary import QueryWords
from foveate.imaging.unreadable import UnreadableImageError

LEAST_DOUBTFUL, MOST_DOUBTFUL = 0.1, 0.85
"""Outside these probabilities a look would seldom change whether a hit is a match."""
SETTLING_LOOKS = 20
"""The most in one search. They take about twice as long as boxing ten hits does."""


def doubtful(candidates: Sequence[Candidate], curve: Curve) -> list[Candidate]:
    """The nearest to the cut-off first, with the matches ahead of the others, since the user would see a wrong one."""
    low, cut_off, high = map(curve.score, (LEAST_DOUBTFUL, MATCH, MOST_DOUBTFUL))
    unsure = [each for each in candidates if low <= each.score <= high]
    return sorted(unsure, key=lambda each: abs(each.score - cut_off) * (1 if each.score >= cut_off else 2))


def detector_words(text: str, words: QueryWords) -> list[str]:
    """The detector reads only English, so it is also given the English noun that means the same."""
    readable = text.isascii() and not words.foreign
    return [caption(each) for each in dict.fromkeys([text if readable else None, words.noun]) if each]


def embedded(words: Sequence[str], detector: Detector) -> Array | None:
    """None if the detector cannot help."""
    if not (words and meets(detector, TextDetector)):
        return None
    try:
        with blamed_on(detector, "words", ModelError):
            return np.array([detector.words(each) for each in words])
    except MissingWeightsError as error:
        log.warning(f"Doubtful matches are not checked: {error.without_other_model}.")
        return None


class DoubtInspector:
    def __init__(
        self, scope: Scope, candidates: Sequence[Candidate], names: Array, settled: ScoreLine, workers: int
    ) -> None:
        self._scope, self._names, self._settled, self._cores = scope, names, settled, asyncio.Semaphore(workers)
        self._candidates = {candidate.agent: candidate for candidate in candidates}

    async def look(self, agent: ImageAgent, row: int | None, now_ms: float) -> LookResult:
        async with self._cores:
            return await off_loop(1, self._look, self._candidates[agent])

    def delivered(self, agent: ImageAgent) -> None:
        """A look changes only a score, which the coordinator keeps."""

    def _look(self, candidate: Candidate) -> LookResult:
        """A picture that cannot be opened keeps its score."""
        for hit in candidate.hits:
            try:
                objects = objects_at(self._scope, opened_hit(hit, candidate.agent.key), hit.boxes)
            except UnreadableImageError:
                continue
            if len(logits := objects.logits(self._names)):
                return LookResult(float(self._settled(hit.score, logits.max()).clip(0, 1)))
        return LookResult(candidate.score)
