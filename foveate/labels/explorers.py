"""The explorers' part in a labelling: they choose the scale of the zooms, and where in each photo to take them."""

import math
from collections.abc import Sequence
from functools import partial

from foveate.agents.classifier.classifier import Classifier
from foveate.agents.explore.explorer import ExplorerAgent, ExplorerSetup
from foveate.agents.explore.policies.zoom import magnification_for
from foveate.agents.explore.protocols import InstanceReader, Recogniser, Zoomer
from foveate.agents.explore.scene_objects import SceneObjects
from foveate.agents.explore.target import Sample, Target
from foveate.agents.explore.zoom_map import tiling_count
from foveate.agents.recognisers.instances import Instances
from foveate.core.arrays import Array
from foveate.core.blame import blamed_on, name_of
from foveate.core.contracts import meets
from foveate.core.detections import Detection
from foveate.core.errors import PolicyError
from foveate.core.model import Model
from foveate.core.tasks import off_loop
from foveate.imaging.pictures import Photo, open_picture
from foveate.labels.concepts import ShownPicture
from foveate.labels.options import LabelOptions
from foveate.labels.viewer import Viewer
from foveate.plugins.registry import require, resolve

MOST_FIXATIONS = 120
"""In one photo, if the user sets no budget. Each costs a pass."""
SPARE_FIXATIONS = 1.5
"""Without a budget, an explorer may also take no more than this many times the foveas that would tile the photo."""


class ExplorerPolicy:
    """The one that the user has named, checked before any work."""

    def __init__(self, options: LabelOptions, model: Model) -> None:
        self.budget, self.seed = options["budget"], options["seed"]
        self.plugin = policy = resolve("explorer", options["explorer"])
        require(policy, model)
        self.chooses = meets(policy, Recogniser) and meets(policy, InstanceReader) and policy.takes_instances
        """Whether the policy is its own recogniser, and picks among the instances. The result is then what it finds."""

    def magnification(self, spans: Array) -> float:
        if not meets(self.plugin, Zoomer):
            return 1 if self.chooses else magnification_for(spans)
        with blamed_on(self.plugin, "magnification"):
            chosen = float(self.plugin.magnification(spans))
        if not 1 <= chosen < math.inf:
            raise PolicyError(f"{name_of(self.plugin)}.magnification must return a number from 1 up, not {chosen}")
        return chosen


class Explorers:
    def __init__(self, policy: ExplorerPolicy, model: Model, viewer: Viewer, pictures: Sequence[ShownPicture]) -> None:
        """A policy that wants a picture of its target gets a usual one of the things that need a zoom."""
        boxes = [(viewer.span(box, p.size), p, box) for p in pictures for _, box, wanted in p.boxes if wanted]
        boxes.sort(key=lambda each: each[0])
        usual = boxes[len(boxes) // 4 :][:1] if viewer.zooms or policy.chooses else []
        self._policy, self._model, self._viewer = policy, model, viewer
        self._target = Target([Sample(open_picture(picture.image), box) for _, picture, box in usual])

    async def explore(self, photo: Photo, classifier: Classifier, labels: list[str]) -> tuple[list[Detection], int]:
        """The detections in a photo, and how many fixations they took."""
        viewer, policy = self._viewer, self._policy
        side, budget = viewer.fovea_side(photo.size), policy.budget
        zoom = partial(viewer.zoom, photo) if viewer.zooms else None
        overview = await off_loop(1, viewer.overview, photo)
        objects = await off_loop(1, SceneObjects, classifier, labels, overview, photo.size, side, zoom)
        fixations = 0
        if viewer.zooms and budget is None:
            budget = min(math.ceil(SPARE_FIXATIONS * tiling_count(photo.size, side)), MOST_FIXATIONS)
        if viewer.zooms or policy.chooses:
            recogniser = None if policy.chooses else Instances()
            seed = policy.seed << 32 | int.from_bytes((photo.digest or b"")[:4])
            setup = ExplorerSetup(
                policy.plugin, recogniser, self._model, self._target, budget, seed, 1, refining=True, objects=objects
            )
            explorer = ExplorerAgent(setup, photo, photo.name)
            async for _ in explorer.fixate():
                fixations += 1
            if policy.chooses:
                return explorer.finds, fixations
        return await off_loop(1, lambda: objects.instances), fixations
