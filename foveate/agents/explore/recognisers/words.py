"""Recognising a thing by its name."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from foveate.agents.explore.finds import Find
from foveate.agents.explore.fovea import FOVEA_CONTEXT, Fovea
from foveate.agents.explore.view import View
from foveate.core.boxes import Box
from foveate.core.errors import PolicyError
from foveate.core.model import Model, Picture
from foveate.core.parameters import Share, parameters
from foveate.core.words import word_evidence
from foveate.imaging.members import tiles_of
from foveate.imaging.pictures import Crop
from foveate.imaging.regions import regions_of
from foveate.models.encoding import encode

LEVEL = 0.6
MOST_HINTS = 5


@parameters(PolicyError)
class Words:
    """Encodes the fovea afresh, and boxes the tokens that are most like the target's words."""

    context: Annotated[float, Field(ge=1, le=FOVEA_CONTEXT)] = 1.6
    """The look takes in this many times the aim."""
    level: Annotated[float, Field(gt=0, lt=1)] = LEVEL
    """A token belongs to the thing if its cosine is this far from the look's lowest to its highest."""
    accept: Share = 0.42
    """A find with this score is accepted."""

    needs: ClassVar[tuple[str, ...]] = ("words",)

    def recognise(self, view: View, fovea: Fovea) -> list[Find]:
        if view.target is None:
            return []
        if view.target.text is None:
            raise PolicyError("the recogniser `words` needs words to look for. Give `text`")
        frame = fovea.centre(self.context)
        evidence, boxes = _read(view.model, view.target.text, fovea.part(frame), self.level)
        score = float(np.clip(evidence / 2, 0, 1))
        return [Find(box.moved(frame.x, frame.y), score, score >= self.accept) for box in boxes[:1]]


def word_hints(model: Model, text: str, scene: Picture) -> list[Box]:
    """Where a scene's tokens are most like the words, best first."""
    parts = tiles_of(scene.size) or [Box(0, 0, *scene.size)]
    read = sorted(((*_read(model, text, Crop(scene, part), LEVEL), part) for part in parts), reverse=True)
    return [box.moved(part.x, part.y) for _, boxes, part in read for box in boxes][:MOST_HINTS]


def _read(model: Any, text: str, picture: Picture, level: float) -> tuple[float, list[Box]]:
    path = encode(model, picture)
    cosines = model.vectors(path.descriptors) @ model.words(text)
    gist, foas = np.split(cosines, [int(path.has_gist)])
    evidence = word_evidence(foas.max(initial=0), gist.sum())
    if path.regions is None or not len(foas) or not np.ptp(foas):
        return evidence, [path.box(int(cosines.argmax()))] if len(path) else []
    shares = (cosines[path.regions] - foas.min()) / np.ptp(foas)
    return evidence, [region.box for region in regions_of(shares >= level, shares**8, Box(0, 0, *picture.size))]
