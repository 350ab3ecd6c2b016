"""The errors that a user can cause. Anything else that escapes is a fault in foveate."""

from collections.abc import Iterable
from difflib import get_close_matches


class FoveateError(Exception):
    """Base of every error whose message tells the user what to change."""


class InputError(FoveateError):
    """A file, folder, box or option cannot be used."""


class NotIndexedError(InputError):
    """The index does not yet have what the search needs."""


class ModelError(FoveateError):
    """A model is unknown, wrongly set up, or cannot get its weights."""


class MissingWeightsError(ModelError):
    """They are neither cached nor supplied, and cannot be downloaded."""

    @property
    def without_other_model(self) -> str:
        """The message without its advice to use another model, which would not replace a detector."""
        return str(self).partition(". Or use")[0]


class StoreError(FoveateError):
    """The index cannot be read or written."""


class PolicyError(FoveateError):
    """A policy is unknown, wrongly set up, or broke its contract."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Word a complaint about a name, with the nearest valid one and all the others."""
    names = sorted(known)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}"
