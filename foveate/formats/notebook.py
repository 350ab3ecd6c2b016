"""Results that a notebook shows as pictures, and that can be replayed."""

from dataclasses import dataclass

from foveate.core.results import SearchResult
from foveate.formats.pages import figure, picture_of_hit, render
from foveate.formats.replay.page import Replayable

MOST_SHOWN = 24


@dataclass(frozen=True, repr=False)
class ShownResult(SearchResult, Replayable):
    def _repr_html_(self) -> str:
        shown = [(hit, figure(picture_of_hit(hit), hit.boxes, 300)) for hit in self.hits[:MOST_SHOWN]]
        return render("notebook.html", result=self, shown=shown)
