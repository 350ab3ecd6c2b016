import csv
import json
import random
import threading
import time

import pytest

import foveate
from foveate import Box, Find
from tests.agents.explore.test_attention import field  # noqa: F401
from tests.agents.explore.test_explorers import planted
from tests.helpers import cli, noise, write_video

SCENE = noise(0, (400, 100))
PLACES = [Box(40 * place, 30, 40, 40) for place in range(8)]


class Orderly:
    """Takes the first place that nobody has claimed, and finds something at each."""

    def saccade(self, view):
        mine = [(fixation.x, fixation.y) for fixation in view.fixations]
        return next((box for box in PLACES if box.centre not in mine and not view.blackboard.is_claimed(box)), None)

    def recognise(self, view, fovea):
        return [Find(fovea.aim, 0.9, True)]


def explored(team, **options):
    return foveate.explore(SCENE, SCENE, PLACES[0], explorer=team, model="classic", trace=True, **options)


def story(found):
    return [(each.time_ms, each.agent, int(each.x // 40)) for each in found.fixations]


def test_a_team_divides_the_ground_on_one_clock():
    found = explored([Orderly] * 3)
    assert story(found) == [(200 * (place // 3 + 1), place % 3, place) for place in range(8)]
    assert sorted((hit.box.x // 40, hit.agent) for hit in found.hits) == [(place, place % 3) for place in range(8)]
    assert [(e.time_ms, e.agent) for e in found.trace if e.kind == "fixate"] == [step[:2] for step in story(found)]
    assert explored([Orderly]) == explored(Orderly)


def test_without_sharing_each_does_it_all_and_finds_count_once():
    found = explored([Orderly] * 2, share=False)
    assert (len(found.fixations), found.fixations[-1].time_ms, len(found.hits)) == (16, 1600, 8)


def test_the_blackboard_reaches_the_others_after_its_delay():
    seen = []

    class Chatty(Orderly):
        def saccade(self, view):
            board = view.blackboard
            board.post("step", len(view.fixations))
            if board.agent == 0:
                seen.append((len(board.claims), len(board.fixations), len(board.finds), board.read("step")))
            return PLACES[4 * board.agent + len(view.fixations)]

    found = explored([Chatty] * 2, share_delay_ms=300, budget=4)
    assert seen == [(0, 0, 0, []), (0, 0, 0, []), (1, 0, 0, [0]), (2, 1, 1, [0, 1])]
    assert [(e.time_ms, e.agent, e.name, e.value) for e in found.trace if e.kind == "post"][-1] == (600, 1, "step", 3)


def test_members_recognise_side_by_side_and_real_time_does_not_change_the_trace():
    meeting = threading.Barrier(2, timeout=20)

    class Dawdling(Orderly):
        def recognise(self, view, fovea):
            meeting.wait()
            time.sleep(random.random() / 200)
            view.blackboard.post("saw", len(view.blackboard.notes))
            return super().recognise(view, fovea)

    first, second = (explored([Dawdling] * 2, threads=2).trace for _ in range(2))
    assert first == second


def test_a_mixed_team_draws_its_own_numbers_from_one_seed():
    team = [{"name": "random", "recognition": "energy"}] * 2 + ["bottom-up"]
    first, again, other = (story(explored(team, budget=4, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert [step[2] for step in first if step[1] == 0] != [step[2] for step in first if step[1] == 1]


def test_a_member_that_raises_is_named_and_stops_the_others():
    steps = []

    class Endless(Orderly):
        def saccade(self, view):
            steps.append(view.blackboard.agent)
            return PLACES[0]

    class Broken(Orderly):
        def saccade(self, view):
            return PLACES[1] if len(view.fixations) < 2 else 1 / 0

    with pytest.raises(foveate.PolicyError, match=r"explorer 1 stopped the team: Broken\.saccade raised ZeroDivision"):
        explored([Endless, Broken, Endless])
    assert len(steps) <= 6


@pytest.mark.parametrize(
    ("team", "message"),
    [([], "1 to 64 explorers, not 0"), (["guided"] * 65, "not 65"), ([["guided"]], "no lists in it")],
)
def test_a_bad_team_is_named(team, message):
    with pytest.raises(foveate.PolicyError, match=message):
        explored(team)


def test_a_search_says_that_teams_are_for_exploring(classic, cat):
    with pytest.raises(foveate.PolicyError, match="A team is for `explore`"):
        classic.search(cat[0], explorer=["guided"] * 2)


def test_guided_explorers_share_a_sweep(field):  # noqa: F811
    file, boxes = field
    alone, team = (foveate.explore(file, file, boxes[0], explorer=["guided"] * size) for size in (1, 3))
    accepted = [hit.box for hit in team.hits if hit.accepted]
    assert [max(map(box.overlap, accepted)) > 0.5 for box in boxes] == [True] * len(accepted)
    assert team.fixations[-1].time_ms < alone.fixations[-1].time_ms
    assert len(team.fixations) <= 1.5 * len(alone.fixations)
    assert len({hit.agent for hit in team.hits if hit.accepted}) > 1


def test_the_command_takes_a_team_and_writes_its_trace(tmp_path):
    SCENE.save(tmp_path / "scene.png")
    options = "--explorer tde --explorer bottom-up --set explorer.field=3 --model classic --budget 2 --json"
    done = cli("explore", "scene.png", *options.split(), "--trace", "trace.jsonl", cwd=tmp_path)
    assert [each["agent"] for each in json.loads(done.stdout)["fixations"]] == [0, 1, 0, 1]
    header = json.loads((tmp_path / "trace.jsonl").read_text().splitlines()[0])
    assert header["policies"] == ["tde(field=3.0)", "bottom-up(field=3.0)"]


def test_a_scenario_sweeps_teams_and_their_delay(tmp_path):
    study = {"task": "explore", "images": {"source": "demo", "count": 4}, "model": "classic", "budget": 2}
    study["sweep"] = {
        "explorer": ["tde", ["tde", "tde", "bottom-up"]],
        "explorer.field": [3],
        "share_delay_ms": [0, 400],
    }
    summary = foveate.run(study, out := tmp_path / "out")
    assert summary["configurations"][-1]["label"] == "2 × tde + bottom-up, explorer.field=3, share_delay_ms=400"
    assert {row["agent"] for row in csv.DictReader((out / "fixations.csv").read_text("utf-8").splitlines())} == {
        "0",
        "1",
        "2",
    }
    assert (out / "figures/share_delay_ms.svg").exists()


def test_a_team_leaves_a_followed_target_to_one_member(tmp_path):
    write_video(file := tmp_path / "clip.mp4", frames := [planted([Box(40 + 4 * n, 60, 64, 64)]) for n in range(3)])
    found = foveate.explore(file, frames[0], (40, 60, 64, 64), explorer=["guided"] * 3)
    assert [(each.frame, each.agent) for each in found.fixations if each.frame] == [(1, 0), (2, 0)]
