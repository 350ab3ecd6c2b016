import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import foveate
from tests.helpers import python

NAME = "foveate/Search-v0"


@pytest.fixture(scope="module")
def given(demo, cats):
    (source, box), *others = cats.items()
    trials = [{"scene": scene.name, "source": source.name, "box": box, "targets": [own]} for scene, own in others[:2]]
    return {"images": demo.folder, "trials": trials}


@pytest.mark.parametrize("modules", ["foveate, gymnasium", "gymnasium, foveate"])
def test_it_is_registered_whichever_is_imported_first(modules):
    assert python(f"import {modules}; print(gymnasium.spec('{NAME}').name)").strip() == "Search"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{"model": "classic", "recogniser": "gabor"}, {"cells": 8}], ids=str)
def test_it_passes_the_checker(given, options):
    check_env(gymnasium.make(NAME, **given, **options, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_runs_vectorised(given, mode):
    spawned = {"context": "spawn"} if mode == "async" else {}
    envs = gymnasium.make_vec(NAME, 2, mode, spawned, **given, model="classic", budget=2)
    envs.reset(seed=0)
    steps = [envs.step(np.array([[-1, -1], [-1, 1]], np.float32)) for _ in range(2)]
    envs.close()
    assert steps[0][0]["fovea"].shape == (2, 64, 64, 3)
    assert [step[3].tolist() for step in steps] == [[False, False], [True, True]]


def test_an_action_outside_the_scene_is_clipped_and_one_that_is_no_action_is_refused(given):
    env = gymnasium.make(NAME, **given, model="classic").unwrapped
    env.reset()
    assert env.step([7, -np.inf])[0]["gaze"].tolist() == pytest.approx([1, -1])
    for action in ([np.nan, 0], 3, "left"):
        with pytest.raises(foveate.InputError, match="an action must be x and y"):
            env.step(action)


def test_a_policy_does_the_same_as_an_explorer_as_in_the_environment(given):
    def act(seen):
        return (seen["likeness"] * (1 - seen["visited"])).argmax()

    env, trial = gymnasium.make(NAME, **given, cells=32), given["trials"][0]
    seen, reward, finished, _, info = env.step(act(env.reset(options={"trial": 0})[0]))
    assert (reward, finished, info["found"]) == (1, True, 1)
    scene, source = (given["images"] / trial[part] for part in ("scene", "source"))
    found = foveate.explore(scene, source, trial["box"], explorer=foveate.Trained(act, 32), budget=1)
    size = foveate.scanpath(scene, "classic").size
    assert [found.fixations[0].x, found.fixations[0].y] == pytest.approx((seen["gaze"] + 1) / 2 * size, abs=0.01)
    assert found.hits[0].accepted
