"""A plug-in that half meets a Protocol is told what it lacks, when it is loaded."""

import numpy as np
import pytest

import foveate
from foveate.agents.search.policies.rank_order import RankOrder
from foveate.core.capabilities import capabilities
from foveate.imaging.pictures import open_picture
from foveate.plugins.registry import resolve
from tests.helpers import Beads, beads


def having(base, **members):
    return type("Half", (base,), members)


@pytest.mark.parametrize(
    ("members", "told"),
    [
        ({"grid": lambda self, pixels: pixels}, "it has grid, so it also needs patch"),
        ({"first": Beads()}, "it has first, so it also needs describe"),
        ({"describe": lambda self, picture, path: path}, "it has describe, so it also needs first"),
        ({"look": lambda self, picture: picture}, r"look must take \(picture, box\), not \(picture\)"),
        ({"focus": lambda self, picture, box, whole: whole}, r"Replace it with thing\(picture, box\)"),
        ({"rounding": 2}, "rounding cannot be 2"),
        ({"min_score": "high"}, "min_score cannot be 'high'"),
        ({"terms": {"colour": 1}}, "terms cannot be 1"),
        ({"vectors": lambda self: None}, r"vectors must take \(descriptors\)"),
    ],
)
def test_a_model_is_told_before_any_photo_is_read(folder, members, told):
    with pytest.raises(foveate.ModelError, match=f"model Half: .*{told}"):
        foveate.Collection(folder, model=having(Beads, **members))


@pytest.mark.parametrize(
    ("members", "told"),
    [
        ({"plan_looks": lambda self, search: None}, r"plan_looks must take \(search, agents\)"),
        ({"start": lambda self: None}, r"start must take \(search\)"),
    ],
)
def test_a_coordinator_is_told_too(members, told):
    with pytest.raises(foveate.PolicyError, match=f"coordinator Half: {told}"):
        resolve("coordinator", having(RankOrder, **members))


def test_a_parameter_or_a_helper_may_share_the_name_of_a_member():
    members = {
        "patch": 16,
        "words": 256,
        "saliency": "itti",
        "focus": 0.5,
        "runtime": "onnx",
        "describe": lambda self: "",
    }
    able = capabilities(resolve("model", having(Beads, **members)))
    assert (able.dense, able.text, able.saliency, able.layered) == (None,) * 4
    assert resolve("coordinator", having(RankOrder, look_budget=5)).look_budget == 5


def test_a_wrapper_that_forwards_its_members_has_their_capabilities():
    class Wrapper:
        def __getattr__(self, name):
            return getattr(resolve("model", "dinov2-siglip2"), name)

    assert capabilities(resolve("model", Wrapper())).offers == {"cosine", "grid", "words"}


def test_a_model_with_no_grid_may_still_have_its_own_saliency():
    model = having(Beads, saliency=lambda self, pixels: pixels[..., 2].astype(np.float32))
    saliency = foveate.View(open_picture(beads("rrrb").resize((320, 240))), None, model()).saliency
    assert saliency[:, -1].min() > 200 > 20 > saliency[:, 0].max()
