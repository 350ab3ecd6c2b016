"""Results that a notebook shows as pictures."""

from dataclasses import dataclass

from foveate.core.results import SearchResult
from foveate.formats.pages import figure, picture_of_hit, render

MOST_SHOWN = 24


@dataclass(frozen=True, repr=False)
class ShownResult(SearchResult):
    def _repr_html_(self) -> str:
        shown = [(hit, figure(picture_of_hit(hit), hit.boxes, 300)) for hit in self.hits[:MOST_SHOWN]]
        return render("notebook.html", result=self, shown=shown)
