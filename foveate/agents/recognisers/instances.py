"""A tight box on each instance in a search's hit, or in a labelling."""

from typing import ClassVar

from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.view import View
from foveate.agents.recognisers.keypoints import Keypoints
from foveate.core.detections import Detection
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, parameters


@parameters(PolicyError)
class Instances(Keypoints):
    """Verifies as `keypoints` does, and takes other boxes from `view.instances`. Outside a search it is `keypoints`."""

    checked: Count = 3
    """Keypoints are matched at this many fixations in a scene."""

    takes_instances: ClassVar[bool] = True

    def recognise(self, view: View, fovea: Fovea) -> list[Detection]:
        if not (view.refining and view.target and (view.objects or view.target.find_instances)):
            return super().recognise(view, fovea)
        checking = not view.objects and view.target.samples and len(view.fixations) < self.checked
        verified = self._same_item(view.target, view, fovea) if checking else []
        known = {(find.label, find.box) for find in view.finds}
        here = (find for find in view.instances if fovea.box.holds(*find.box.centre))
        return [*verified, *(find for find in here if (find.label, find.box) not in known)]
