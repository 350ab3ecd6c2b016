"""A policy that was trained in `foveate/Search-v0`, as an explorer."""

from collections.abc import Callable
from typing import Any

from foveate.agents.explore.observer import Observation, Observer
from foveate.agents.explore.view import View
from foveate.core.boxes import Box


class Trained:
    """`act` goes from an observation to an action. `cells` and the model must be those of the environment."""

    needs_example = True

    def __init__(self, act: Callable[[Observation], Any], cells: int | None = None, fixations: int = 10) -> None:
        self.act, self.cells, self.fixations = act, cells, fixations

    def start(self, view: View) -> None:
        self.observer = Observer(view) if view.target else None

    def saccade(self, view: View) -> Box | None:
        if not self.observer or len(view.fixations) >= (view.budget or self.fixations):
            return None
        return self.observer.aim(view, self.act(self.observer.observation(view)), self.cells)
