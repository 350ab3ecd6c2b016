"""What a labelling learns from: the user's photos, a sample of the folder, and the concepts' words."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from foveate.agents.classifier.ridge import drawn
from foveate.agents.classifier.training_set import FITTING, TrainingPhoto
from foveate.agents.classifier.words import Wording
from foveate.agents.search.query import QueryParts
from foveate.core.arrays import Array, unit
from foveate.core.blame import blamed_on
from foveate.core.boxes import overlaps
from foveate.core.capabilities import capabilities
from foveate.core.contracts import meets
from foveate.core.errors import InputError, MissingWeightsError, ModelError
from foveate.core.model import Model
from foveate.core.objects import Detector, Objects, TextDetector, caption
from foveate.labels.concepts import ShownPicture
from foveate.models.words import query_words

MOST_PHOTOS = 1500
"""Of the user's. Each costs a pass, and more add little, so those with the rarest concepts are favoured."""
QUERY_EXAMPLES = 40
"""A concept wakes image agents by the mean of this many of its boxes at most."""


def pictures_to_learn_from(pictures: Sequence[ShownPicture]) -> list[ShownPicture]:
    counts = np.bincount([each.concept for picture in pictures for each in picture.boxes])
    rarity = [max((1 / counts[each.concept] for each in p.boxes), default=1 / len(pictures)) for p in pictures]
    return [pictures[place] for place in drawn(np.array(rarity), MOST_PHOTOS).tolist()]


def wording(name: str, text: str | None, detector: Detector, model: Model) -> Wording:
    """A concept without words tries its name, which is dropped unless the examples agree with it."""
    words, for_detector, for_model = caption(text or name.replace("_", " ").replace("-", " ")), None, None
    if meets(detector, TextDetector):
        with blamed_on(detector, "words", ModelError):
            for_detector = detector.words(words)
    if reader := capabilities(model).text:
        # A name may be too long for the model, and is not worth stopping for if the text network cannot be had.
        with suppress(InputError, *[] if text else [MissingWeightsError]):
            for_model = reader.words(words)
    return Wording(for_detector, for_model, is_name=text is None)


class ConceptVectors:
    """The user's boxes as the model's vectors, by which the coordinator wakes the images that may hold each concept."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._vectors: dict[tuple[int, bool], list[Array]] = {}

    def of(self, photo: TrainingPhoto) -> Array:
        """For each of its boxes, that of the objects that fit it best. It takes the photo's passes."""
        objects = Objects.joined([view for kind in photo.views() for view in kind])
        fits = (overlaps(photo.said.boxes, objects.boxes) / FITTING) ** 8
        vectors = unit(fits / fits.max(axis=1, keepdims=True, initial=1e-300) @ objects.model_vectors())
        return np.pad(vectors, ((0, 0), (0, max(self._width - vectors.shape[1], 0))))[:, : self._width]

    def add(self, photo: TrainingPhoto, vectors: Array) -> None:
        for concept, wanted, vector in zip(photo.said.concepts.tolist(), photo.said.wanted, vectors, strict=True):
            if len(side := self._vectors.setdefault((concept, bool(wanted)), [])) < QUERY_EXAMPLES:
                side.append(vector)

    def query_parts(self, concept: int, text: str | None, model: Model) -> QueryParts:
        like, unlike = (self._vectors.get((concept, wanted), []) for wanted in (True, False))
        return QueryParts([], [], query_words(text, model) if text else None, True, like, unlike)
