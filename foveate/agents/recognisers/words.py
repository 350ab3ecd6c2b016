"""Recognising a thing by its name."""

from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field

from foveate.agents.explore.fovea import FOVEA_CONTEXT, Fovea
from foveate.agents.explore.view import View
from foveate.core.arrays import Array, unit
from foveate.core.boxes import Box
from foveate.core.calibration import MATCH
from foveate.core.detections import Detection
from foveate.core.errors import PolicyError
from foveate.core.model import Model, Picture
from foveate.core.parameters import Share, parameters
from foveate.core.scanpath import Scanpath
from foveate.imaging.members import tiles_of
from foveate.imaging.pictures import Crop
from foveate.imaging.regions import regions_of
from foveate.models.encode import encode
from foveate.models.words import query_words, word_calibration

LEVEL = 0.5
"""The default of `Words.level`, which hints use too."""
MOST_HINTS = 5
"""Each hint costs a fixation, so only the best few are given."""


@parameters(PolicyError)
class Words:
    """Encodes the fovea afresh, and boxes the tokens that look like those that best fit the target's words."""

    context: Annotated[float, Field(ge=1, le=FOVEA_CONTEXT)] = 1.6
    """The glimpse takes in this many times the aim."""
    level: Annotated[float, Field(gt=0, lt=1)] = LEVEL
    """A token belongs to the thing if its likeness is this far from the glimpse's lowest to its highest."""
    accept: Share = MATCH
    """A find with this score is accepted."""

    needs: ClassVar[tuple[str, ...]] = ("words",)

    def recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        if view.target is None:
            return []
        if view.target.text is None:
            raise PolicyError("the recogniser `words` needs words to look for. Give `text`")
        frame = fovea.centre(self.context)
        score, boxes = _read(view.model, view.target.text, fovea.part(frame), self.level)
        return [Detection(box.moved(frame.x, frame.y), score, score >= self.accept) for box in boxes[:1]]


def word_hints(model: Model, text: str, scene: Picture) -> list[Box]:
    """Where a scene's tokens are most like the words, best first."""
    parts = tiles_of(scene.size) or [Box(0, 0, *scene.size)]
    read = sorted(((*_read(model, text, Crop(scene, part), LEVEL), part) for part in parts), reverse=True)
    return [box.moved(part.x, part.y) for _, boxes, part in read for box in boxes][:MOST_HINTS]


def _read(model: Model, text: str, picture: Picture, level: float) -> tuple[float, list[Box]]:
    """The probability that the picture shows what the words say, and where it does."""
    path = encode(model, picture)
    cosines = query_words(text, model).cosines(vectors := model.vectors(path.descriptors))
    foas = cosines[int(path.has_gist) :]
    probability = float(word_calibration(model).alone.probability(cosines.max(initial=-1)))
    if path.regions is None or not len(foas) or not np.ptp(foas):
        return probability, [path.box(int(cosines.argmax()))] if len(path) else []
    shares = _belonging(path, vectors, cosines)[path.regions]
    return probability, [region.box for region in regions_of(shares >= level, shares**8, Box(0, 0, *picture.size))]


def _belonging(path: Scanpath, vectors: Array, cosines: Array) -> Array:
    """From 0 to 1 for each token. A thing's ground fits its name nearly as well, but is duller, and looks different."""
    assert path.regions is not None
    foas = slice(int(path.has_gist), None)
    fit = _stretched(cosines[foas])
    if path.saliency is not None:
        cells = path.regions.ravel()
        salient = cv2.resize(path.saliency.astype(np.float32), path.regions.shape[::-1]).ravel()
        fit *= (np.bincount(cells, salient, len(path)) / np.bincount(cells, minlength=len(path)).clip(1))[foas]
    embeddings = unit(vectors[foas] - vectors[foas].mean(axis=0))
    return np.pad(_stretched(embeddings @ (_stretched(fit) ** 6 @ embeddings)), (foas.start, 0))


def _stretched(values: Array) -> Array:
    stretched: Array = (values - values.min()) / max(np.ptp(values), 1e-12)
    return stretched
