"""The two kinds of plug-in that explore. Either may list what it `needs` of the model, such as `grid`."""

from collections.abc import Awaitable
from typing import Protocol, runtime_checkable

from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.view import View
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.detections import Detection


@runtime_checkable
class Explorer(Protocol):
    """Each scene gets a shallow copy, so a `Starter` may keep state on `self`. Methods may be `async`.

    One that has a recogniser's method is its own recogniser, unless the user names another.
    """

    def saccade(self, view: View) -> Box | Awaitable[Box | None] | None:
        """Where to look next, as the box that the target would fill. None stops."""


class Starter(Protocol):
    def start(self, view: View) -> Awaitable[None] | None:
        """Called before an explorer's first fixation."""


class Finisher(Protocol):
    def finish(self, view: View) -> Awaitable[None] | None:
        """Called after its last."""


class Zoomer(Protocol):
    """Without this, an explorer labels at the scale that `guided` would choose."""

    def magnification(self, spans: Array) -> float:
        """How many times larger a fovea should show things than the whole picture does. With 1 it does not zoom.

        `spans` says how many of the detector's cells wide each concept's examples usually are, in the whole picture.
        """


class ExampleReader(Protocol):
    needs_example: bool
    """Whether an explorer needs a picture of its target. The page does not offer such a one for words alone."""


class InstanceReader(Protocol):
    takes_instances: bool
    """Whether a recogniser reads `view.instances`. One that does not is spared their cost."""


class ClassifierReader(Protocol):
    takes_lessons: bool
    """Whether a recogniser judges by `view.lessons`, the classifier that a sweep learns."""


@runtime_checkable
class Recogniser(Protocol):
    """One serves every scene, from several threads, so it keeps what it learns in `view.target.learn`."""

    def recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        """The candidates that are centred within the fovea."""
