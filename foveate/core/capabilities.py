"""What a model can do, worked out once, when it is loaded."""

import threading
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from foveate.core.blame import name_of
from foveate.core.calibration import Calibration, WordCalibration
from foveate.core.contracts import as_protocol
from foveate.core.errors import InputError, ModelError
from foveate.core.model import (
    BoxDescriber,
    BoxModel,
    BoxNamer,
    CloserLookModel,
    DenseModel,
    LayeredModel,
    Model,
    SaliencyModel,
    Term,
    TextModel,
    TimedModel,
)
from foveate.core.parameters import complaint
from foveate.core.runtime import Runtime
from foveate.core.space import Space

REMEMBERED_MODELS = 32


class ModelSettings(BaseModel):
    """The attributes that a model may have, with the values that hold if it does not."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    terms: Mapping[str, Term] = {}
    """Named similarities, beside the `cosine` of its vectors that every model has."""
    whitening: Annotated[float, Field(ge=0)] | None = None
    """From 0 to about 0.5: how far a collection evens out the vectors' variance once it has centred them."""
    space: InstanceOf[Space] | None = None
    """A fixed whitening instead, so that scores mean the same in every collection."""
    min_score: float = 0.5
    """The score above which an image counts as a match, if there is no `calibration`."""
    calibration: InstanceOf[Calibration] | None = None
    """How its scores become probabilities."""
    rounding: Annotated[float, Field(gt=0, le=1)] | None = None
    """About 0.5 lets the store keep only each descriptor's direction, in about two bits a value."""
    word_calibration: InstanceOf[WordCalibration] | None = None
    """How its cosines with words become scores. Without it, they are read as SigLIP's."""
    network_runtime: InstanceOf[Runtime] = Runtime()
    """How the networks that work beside it are run, such as the default detector."""


class Capabilities(NamedTuple):
    """After `settings`, each field is the model itself if it meets that Protocol, and None if it does not."""

    model: Model
    settings: ModelSettings
    dense: DenseModel | None
    box: BoxModel | None
    box_describer: BoxDescriber | None
    closer_look: CloserLookModel | None
    saliency: SaliencyModel | None
    text: TextModel | None
    layered: LayeredModel | None
    timed: TimedModel | None
    namer: BoxNamer | None

    @property
    def offers(self) -> set[str]:
        """The names that a policy may list in its `needs`."""
        optional = {"grid": self.dense, "words": self.text}
        return {"cosine", *self.settings.terms, *(name for name, model in optional.items() if model is not None)}

    @property
    def stages(self) -> list[Model]:
        """The model that each of its stored layers completes, in turn."""
        return [self.model] if self.layered is None else [self.layered.first, self.model]


# A model need not be hashable, so it is filed by its id. The entry holds the model, so that the id cannot be reused.
_known: LRUCache[int, Capabilities] = LRUCache(REMEMBERED_MODELS)
_mutex = threading.Lock()


def capabilities(model: Model) -> Capabilities:
    with _mutex:
        known = _known.get(id(model))
    return known or load_capabilities(model)


def load_capabilities(model: Model) -> Capabilities:
    """Refuses a model that half meets a Protocol, or whose settings are out of range."""
    try:
        if callable(getattr(model, "focus", None)):
            # Ignoring it would silently change what such a model finds.
            raise InputError("focus is no longer called. Replace it with thing(picture, box)")
        stated = {name: getattr(model, name, None) for name in ModelSettings.model_fields}
        found = Capabilities(
            model,
            ModelSettings.model_validate({name: value for name, value in stated.items() if value is not None}),
            as_protocol(model, DenseModel),
            as_protocol(model, BoxModel),
            as_protocol(model, BoxDescriber),
            as_protocol(model, CloserLookModel),
            as_protocol(model, SaliencyModel),
            as_protocol(model, TextModel),
            as_protocol(model, LayeredModel),
            as_protocol(model, TimedModel),
            as_protocol(model, BoxNamer),
        )
    except (InputError, ValidationError) as error:
        cause = complaint(error, []) if isinstance(error, ValidationError) else error
        raise ModelError(f"model {name_of(model)}: {cause}") from None
    with _mutex:
        _known[id(model)] = found
    return found
