"""How the cosines between words and an image's tokens are read. They are small: 0.05 is nothing, and 0.12 a match."""

from foveate.core.arrays import Array
from foveate.core.errors import InputError
from foveate.core.model import Model

LONGEST = 2000
PICTURE_SHARE, WORDS_IN_A_FOA, FOA_BASE = 0.7, 1.75, 0.08
CLOSE_LOOK, CLOSE_WORDS, CLOSE_WORDS_BASE = 0.5, 3.0, 0.15
FOA_WEIGHT = 1.2
"""Of the best FOA's cosine, against 1 for the gist's."""
AGREEMENT = 0.3
ENOUGH = 0.19
"""Nine times in ten, no image reaches this sum in a folder of 800 that lacks the thing."""


def likeness_with_words(by_look: Array, by_words: Array) -> Array:
    """From the cosines with a query's look and with its words: a straight line, that gives scores like a box's."""
    return PICTURE_SHARE * by_look + WORDS_IN_A_FOA * by_words + FOA_BASE


def close_likeness_with_words(by_look: float, by_words: float) -> float:
    """The same for a closer look, in which words are surer of what they see."""
    return CLOSE_LOOK * by_look + CLOSE_WORDS * by_words + CLOSE_WORDS_BASE


def word_evidence(best_foa: float, gist: float) -> float:
    """From 1 up, the image shows what the words say."""
    return (FOA_WEIGHT * best_foa + gist) / ENOUGH


def word_agreement(likeness: float) -> float:
    """A small, common thing is faint in words, but its instances look alike. Chance matches do not."""
    return AGREEMENT * max(likeness, 0) / ENOUGH


def checked_words(text: object, model: Model) -> str:
    if not isinstance(text, str) or not any(letter.isalnum() for letter in text):
        raise InputError(f'say in English words what to look for, such as "a red bicycle", not {text!r}')
    if len(text) > LONGEST:
        raise InputError("the words are too long: the model reads about 45. Use fewer")
    if not hasattr(model, "words"):
        raise InputError(f"the model {type(model).__name__} knows no words. Use dinov2-siglip, or give an example")
    return text
