"""What a dataset's files say, in one form for all tools, and the same once it is tied to a folder's images."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foveate.core.boxes import Box, Size
from foveate.core.errors import InputError
from foveate.core.labels import ACCEPTED
from foveate.formats.names import folded

MOST_ODD = 0.1
"""The share of a dataset's boxes that may be unusable."""


class Annotation(NamedTuple):
    label: str
    box: Box | None = None
    image: str | None = None
    """Its name in the folder, or the full path of one outside. None beside words alone."""
    wanted: bool = True
    text: str | None = None
    score: float | None = None
    """Given if a model proposed it, and nobody has confirmed it."""
    id: int | None = None
    """Given if it comes from foveate's own export."""


class NoBoxError(InputError):
    """A sound annotation of a kind that is no box round one thing. Its message names the kind, in the plural."""


class Shape(NamedTuple):
    place: str
    """Where it is written, for messages."""
    read: Callable[[Size], Annotation]
    """It is given the picture's size. Reading is put off so that one bad shape costs only itself."""


@dataclass
class Entry:
    """What a dataset says of one picture."""

    file: Path
    names: Sequence[str]
    """The picture's path as it is written, and then any other that it may have. `a.*` is an image of any suffix."""
    homes: Sequence[Path] = ()
    """The folders in which the dataset would keep its own copy of the picture."""
    size: Sequence[Any] | None = None
    """The width and height that the dataset states."""
    shapes: list[Shape] = field(default_factory=list)
    sha256: str | None = None
    """The start of the photo's hash, if foveate wrote the dataset."""
    image: str | None = None
    """As an `Annotation`'s, if the reader knows it already."""
    subset: str = ""
    """The subfolder that a bare name is likeliest to lie in. By default it is the one that `file` lies in."""
    finished: bool = True
    """Whether its shapes are all there is in the picture. They are in a dataset, but not in a list of examples."""


@dataclass
class Dataset:
    entries: list[Entry] = field(default_factory=list)
    classes: dict[str, object] = field(default_factory=dict)
    """In order, each with its id if it has one. Some may have no box."""
    words: list[Annotation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def declare(self, file: Path, classes: Iterable[tuple[str, object]]) -> None:
        """Add a file's own list of classes."""
        listed = list(classes)
        for name, count in Counter(folded(name) for name, _ in listed).most_common(1):
            if count > 1:
                raise InputError(f"{file} has {count} classes named {name!r}. Give each a name of its own")
        for name, number in listed:
            self.classes.setdefault(name, number)


@dataclass
class Annotations:
    items: list[Annotation] = field(default_factory=list)
    classes: dict[str, object] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    """What was left out, and why."""
    finished: list[str] = field(default_factory=list)
    """The images whose items are all there is in them, of these classes."""

    def without(self, odd: list[str], total: int) -> "Annotations":
        """A stray box is left out and named. Many show that the whole file means something else."""
        if len(odd) > max(1, MOST_ODD * total) or len(odd) == total > 0:
            raise InputError(f"{odd[0]}. {len(odd)} of its {total} boxes cannot be used")
        self.unmatched += [f"{cause}. It is left out" for cause in odd]
        return self


@contextmanager
def well_formed(complaint: str) -> Iterator[None]:
    """Readers index into parsed JSON and XML as its format promises. This words whatever breaks that promise."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{complaint}: the key {error} is missing") from None
    except (TypeError, AttributeError, ValueError, IndexError) as error:
        raise InputError(f"{complaint}: a value is of the wrong kind ({error})") from None


def doubted(confidence: float) -> float | None:
    """As an `Annotation`'s score: a detector's box is confirmed only if the detector itself would accept it."""
    return max(confidence, 0) if confidence < ACCEPTED else None


def is_crowd(annotation: Mapping[str, Any]) -> bool:
    """A crowd is a region of many things, so it is neither an example nor a thing to find."""
    return str(annotation.get("iscrowd")).lower() in ("1", "1.0", "true", "yes")
