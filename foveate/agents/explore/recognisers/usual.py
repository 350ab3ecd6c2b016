"""The recogniser that is used when none is named."""

from foveate.agents.explore.finds import Find
from foveate.agents.explore.fovea import Fovea
from foveate.agents.explore.recognisers.keypoints import Keypoints
from foveate.agents.explore.recognisers.layout import Layout
from foveate.agents.explore.view import View

_IN_A_HIT, _ELSEWHERE = Keypoints(), Layout()


def recognise(view: View, fovea: Fovea) -> list[Find]:
    """What `keypoints` finds in a search's hit, and `layout` anywhere else."""
    return (_IN_A_HIT if view.refining else _ELSEWHERE).recognise(view, fovea)
