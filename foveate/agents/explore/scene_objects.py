"""The objects that have been seen in one picture of a labelling: its image agent's, and then each fixation's."""

from collections.abc import Callable, Sequence

from foveate.agents.classifier.classifier import Classifier
from foveate.core.boxes import Box, Size
from foveate.core.detections import Detection
from foveate.core.objects import Objects


class SceneObjects:
    def __init__(
        self,
        classifier: Classifier,
        labels: Sequence[str],
        overview: Sequence[Objects],
        size: Size,
        fovea_side: int,
        detect: Callable[[Box], Objects] | None,
    ) -> None:
        """Without `detect`, the things are large enough as they are, and a fixation shows nothing new."""
        self._classifier, self._labels, self._size, self._detect = classifier, labels, size, detect
        self.fovea_side = fovea_side
        """In pixels. Every fovea is a square of this side, so that things look as the classifier has learned them."""
        self.views = [classifier.score(objects) for objects in overview]
        """Each has the `boxes` of its objects, their `scores` for each concept, and their `promise(fovea_side)`."""
        self.least_promise = classifier.least_promise
        self._fixated: set[Box] = set()
        self._instances: list[Detection] | None = None

    @property
    def zooms(self) -> bool:
        return self._detect is not None

    @property
    def instances(self) -> list[Detection]:
        """From all the views so far, best first."""
        if self._instances is None:
            self._instances = self._classifier.detections(self.views, self._labels, self._size)
        return self._instances

    def fixate(self, fovea: Box) -> None:
        if self._detect and fovea not in self._fixated:
            self._fixated.add(fovea)
            self.views.append(self._classifier.score(self._detect(fovea)))
            self._instances = None
