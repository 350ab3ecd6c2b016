"""The passes that a labelling takes over a photo, and the scale of its zooms."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from foveate.agents.classifier.training_set import Annotated, TrainingPhoto, Views
from foveate.agents.explore.policies.zoom import USUAL_SPAN
from foveate.agents.explore.zoom_map import foveas_on
from foveate.agents.later_tokens import LaterTokens
from foveate.core.arrays import Array
from foveate.core.boxes import Box, Size
from foveate.core.objects import FOVEA_SHARE, Objects
from foveate.imaging.members import tiles_of
from foveate.imaging.pictures import Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError
from foveate.labels.concepts import ShownPicture
from foveate.store.ann.vector_index import VectorIndex

MOST_ZOOMS = 8
"""Into one of the user's photos, to learn from. They are the foveas that show most of its small boxes."""
LEAST_FOVEA = 32
"""In pixels. A smaller one would show nothing but a blur."""


class Viewer:
    def __init__(
        self,
        tokens: LaterTokens,
        index: VectorIndex,
        pictures: Sequence[ShownPicture],
        magnify: Callable[[Array], float],
    ) -> None:
        """`magnify` is the explorer's choice of scale."""
        self._detect = partial(tokens.uncut_objects, index)
        self._cells = tokens.detector.side / tokens.detector.patch
        spans: dict[int, list[float]] = {}
        for picture in pictures:
            for concept, box, _ in (each for each in picture.boxes if each.wanted):
                spans.setdefault(concept, []).append(self.span(box, picture.size))
        self._magnification = magnify(np.array([np.median(each) for each in spans.values()]))
        self.zooms = self._magnification > 1

    def span(self, box: Box, size: Size) -> float:
        """How many of the detector's cells wide a box is in the overview."""
        return float(box.area**0.5 * self._cells / _seen_side(size))

    def fovea_side(self, size: Size) -> int:
        return max(round(_seen_side(size) * FOVEA_SHARE / self._magnification), LEAST_FOVEA)

    def overview(self, photo: Photo) -> list[Objects]:
        return [self._detect(photo, frame, False) for frame in (None, *tiles_of(photo.size))]

    def zoom(self, photo: Photo, fovea: Box) -> Objects:
        return self._detect(photo, fovea, True)

    def training_photo(self, picture: ShownPicture, concepts: int) -> TrainingPhoto:
        small = [
            self.zooms and wanted and self.span(box, picture.size) < USUAL_SPAN for _, box, wanted in picture.boxes
        ]
        said = Annotated(
            boxes=np.array([each.box for each in picture.boxes], float).reshape(-1, 4),
            concepts=np.array([each.concept for each in picture.boxes], int),
            wanted=np.array([each.wanted for each in picture.boxes], bool),
            small=np.array(small, bool),
            finished=np.isin(np.arange(concepts), list(picture.finished)),
            fovea_side=self.fovea_side(picture.size),
        )
        foveas = foveas_on(said.boxes[said.small], picture.size, said.fovea_side, MOST_ZOOMS)

        def views() -> Views:
            if (photo := open_picture(picture.image)).digest != picture.digest:
                raise UnreadableImageError(photo.name, "it has changed during the labelling")
            return Views(self.overview(photo), [self.zoom(photo, fovea) for fovea in foveas])

        # A picture that is no file has no key to keep its objects under.
        return TrainingPhoto(said, views if picture.digest else cache(views))


def _seen_side(size: Size) -> float:
    """The long side of what the detector sees at once: the picture, or a tile of a long one."""
    return max(tiles[0][2:] if (tiles := tiles_of(size)) else size)
