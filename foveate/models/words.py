"""Queries in words: checking them, and embedding them."""

from foveate.core.blame import blamed_on, name_of
from foveate.core.calibration import Curve, ScoreLine, WordCalibration
from foveate.core.capabilities import capabilities
from foveate.core.errors import InputError, ModelError
from foveate.core.model import Model, TextModel
from foveate.core.vocabulary import QueryWords

MOST_LETTERS = 2000
"""Far more than any model reads, so a longer text is refused before it is split into pieces."""
UNCALIBRATED = WordCalibration(ScoreLine(0.7, 1.75, 0.08), ScoreLine(0, 3.3, 0.2), alone=Curve(0.07, 75))
"""For a model that has none. It suits cosines like SigLIP's own, where 0.05 is nothing and 0.12 is a match."""


def word_calibration(model: Model) -> WordCalibration:
    return capabilities(model).settings.word_calibration or UNCALIBRATED


def text_model(model: Model) -> TextModel:
    if (text := capabilities(model).text) is None:
        raise InputError(f"the model {name_of(model)} knows no words. Use dinov2-siglip2, or give an example")
    return text


def query_words(text: str, model: Model) -> QueryWords:
    with blamed_on(model, "words", ModelError):
        return word_calibration(model).read(text_model(model).words(text))


def checked_words(text: object, model: Model) -> str:
    if not isinstance(text, str) or not any(letter.isalnum() for letter in text):
        raise InputError(f'say in words what to look for, such as "a red bicycle", not {text!r}')
    if len(text) > MOST_LETTERS:
        raise InputError("the words are too long: the model reads about 45. Use fewer")
    text_model(model)
    return text
