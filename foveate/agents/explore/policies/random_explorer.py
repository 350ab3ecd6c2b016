"""The control for the other explorers."""

from typing import Literal

from foveate.agents.explore.finds import Find
from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.recognisers.gabor import Gabor
from foveate.agents.explore.recognisers.usual import recognise
from foveate.agents.explore.view import View
from foveate.core.boxes import Box
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, parameters


@parameters(PolicyError)
class Random:
    """Fixates places drawn at random."""

    fixations: Count = 30
    """How many, when the user sets no budget."""
    recognition: Literal["learned", "energy", "vector"] = "learned"
    """`learned` recognises as `guided` does. The others are the paper's, and need no download."""

    @property
    def needs(self) -> tuple[str, ...]:
        return ("grid",) if self.recognition == "learned" else ()

    def saccade(self, view: View) -> Box | None:
        if len(view.fixations) >= (view.budget or self.fixations):
            return None
        return view.aim(*view.rng.uniform(0, view.size))

    def recognise(self, view: View, fovea: Fovea) -> list[Find]:
        if self.recognition == "learned":
            return recognise(view, fovea)
        return Gabor(description=self.recognition).recognise(view, fovea)
