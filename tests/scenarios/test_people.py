import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import foveate
from foveate.scenarios.data.dataset import load_dataset
from foveate.scenarios.metrics.glossary import meaning
from foveate.scenarios.metrics.maps import map_scores
from foveate.scenarios.metrics.paths import multimatch
from foveate.scenarios.spec.plan import make_plan
from tests.helpers import cli, noise

REFERENCE = json.loads((Path(__file__).parents[1] / "data/gaze-reference.json").read_text())
WAY = [(10, 10), (50, 10), (50, 50), (90, 90)]
POLICY = f"""
import foveate
class Walk:
    def __init__(self, skip: int = 0):
        self.skip = skip
    def saccade(self, view):
        way = {WAY}[len(view.fixations) + self.skip :]
        return view.aim(*way[0]) if way else None
    def recognise(self, view, fovea):
        return []
class Scan:
    '''Looks at one bar after another, and knows the target when it sees it.'''
    def start(self, view):
        import cv2
        lit = (view.field(view.size).pixels.max(axis=2) > 100).view("u1")
        self.bars = cv2.connectedComponentsWithStats(lit)[3][1:].tolist()
    def saccade(self, view):
        done = not self.bars or (view.fixations and view.fixations[-1].accepted)
        return None if done else view.aim(*self.bars.pop())
    def recognise(self, view, fovea):
        red, green, _ = fovea.pixels((1, 1), foveate.Box.around(*fovea.aim.centre, 4, 4))[0, 0]
        return [foveate.Find(fovea.aim, 1, True)] if red > green else []
"""


def test_the_map_measures_equal_those_of_pysaliency():
    values, size = np.array(REFERENCE["map"]), tuple(REFERENCE["size"])
    ours = map_scores(values, size, REFERENCE["points"], np.divide(REFERENCE["elsewhere"], size))
    assert ours == pytest.approx(REFERENCE["scores"], abs=1e-3)


def test_multimatch_equals_that_of_multimatch_gaze():
    for ours, theirs, expected in REFERENCE["multimatch"]:
        assert list(multimatch(ours, theirs, REFERENCE["size"]).values()) == pytest.approx(expected)
    assert multimatch(WAY[:2], WAY, (100, 100)) == {}


@pytest.fixture
def study(folder, tmp_path):
    """Everyone goes the same way, and reaches the target in three saccades if so many are allowed."""
    for seed in range(2):
        noise(seed, (100, 100)).save(folder / f"{seed}.png")
    rows = [
        f"{file}.png,{viewer},{rank},{x},{y},{allowed}"
        for file in (0, 1, "gone")
        for viewer, allowed in enumerate((2, 4, 12, 12))
        for rank, (x, y) in enumerate(WAY[: allowed + 1])
    ]
    (tmp_path / "people.csv").write_text("\n".join(["file,viewer,rank,x,y,allowed", *rows]))
    (tmp_path / "policy.py").write_text(POLICY)
    trials = [{"scene": f"{seed}.png", "source": "0.png", "targets": [[75, 75, 10, 10]]} for seed in range(2)]
    walk = {"task": "explore", "images": folder, "model": "classic", "explorer": f"{tmp_path}/policy.py:Walk"}
    return walk | {"truth": tmp_path / "people.csv", "trials": trials, "near": 6}


def means(configuration, *metrics):
    return [configuration["metrics"][metric]["mean"] for metric in metrics]


def test_a_search_is_set_against_people_and_the_centre(study, tmp_path, caplog):
    summary = foveate.run(study | {"sweep": {"explorer.skip": [0, 2]}}, tmp_path / "out")
    (human, hasty), (centre, people) = summary["configurations"], summary["baselines"]
    shown = "found@2", "found@4", "sequence"
    assert means(human, *shown, "gap", "multimatch_position") == [0, 1, 1, 0, 1]
    assert means(people, *shown, "cc") == [0, 1, 1, pytest.approx(1, abs=0.1)]
    assert means(hasty, "found@2", "gap") == [1, 0.25]
    assert means(centre, "information_gain", "sequence") == [pytest.approx(0, abs=1e-4), pytest.approx(0, abs=0.3)]
    assert people["curves"]["saccades"][2:4] == [[2, 0], [3, 1]]
    assert "there is no image gone.png" in caplog.text
    assert "people (baseline)" in (tmp_path / "out/report.html").read_text()
    assert "baseline" not in (tmp_path / "out/results.csv").read_text()
    assert all(meaning(metric).name for each in (human, people) for metric in each["metrics"])


def test_the_gap_is_taken_at_the_depths_that_every_budget_allows(study, tmp_path):
    summary = foveate.run(study | {"sweep": {"budget": [3, 13], "explorer.skip": [2]}}, tmp_path / "out")
    assert [means(each, "gap") for each in summary["configurations"]] == [[1], [1]]


@pytest.mark.parametrize(
    ("cells", "outcome"), [(("4", ""), [4]), (("4", "8"), "two values of `allowed`"), (("2.5", ""), "whole number")]
)
def test_a_viewer_has_one_allowance(study, cells, outcome):
    study["truth"].write_text("file,viewer,x,y,Max saccades\n" + "".join(f"0.png,a,5,5,{cell}\n" for cell in cells))
    with pytest.raises(foveate.InputError, match=outcome) if isinstance(outcome, str) else nullcontext():
        assert load_dataset(make_plan(study, {})).truth.allowed == {"0.png": outcome}


def test_an_explorer_is_set_against_free_viewing(study, tmp_path):
    del study["trials"]
    summary = foveate.run(study, tmp_path / "out")
    assert means(summary["configurations"][0], "sequence", "auc") == [1, pytest.approx(1, abs=0.02)]
    assert len(summary["baselines"]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda trials: trials[0].update(start=[101, 5]), "trial 1: the start 101,5 lies outside 0.png"),
        (lambda trials: trials.append(trials[0]), "several trials use 0.png"),
    ],
)
def test_trials_that_do_not_fit_are_named(study, tmp_path, change, message):
    change(study["trials"])
    with pytest.raises(foveate.InputError, match=message):
        foveate.run(study, tmp_path / "out")


def test_a_serial_search_has_twice_the_slope_without_a_target(tmp_path):
    (tmp_path / "policy.py").write_text(POLICY)
    (tmp_path / "a.yaml").write_text(
        "name: 100% \\bad_name\ntask: explore\nmodel: classic\nexplorer: policy.py:Scan\n"
        "images: {source: displays, search: colour, set_sizes: [2, 12], repeats: 10, absent: true}"
    )
    done = cli("run", tmp_path / "a.yaml", "--out", out := tmp_path / "out", "--jobs", 2)
    assert (done.returncode, "leaked" in done.stderr, "Warning" in done.stderr) == (0, False, False)
    (scan,) = json.loads((out / "summary.json").read_text())["configurations"]
    present, absent = (scan["slopes"][name]["ms_per_item"] for name in ("colour", "colour absent"))
    assert (scan["label"], absent["mean"], means(scan, "false_alarm")) == ("policy.py:Scan", 200, [0])
    assert present["low"] < 100 < present["high"] < 200
    assert (out / "figures/reaction-ms.pdf").read_bytes().startswith(b"%PDF")
    assert r"100\% \textbackslash{}bad\_name" in (out / "table.tex").read_text()


def test_a_short_list_is_scored_and_named_as_one(folder, tmp_path):
    for seed in range(2):
        for copy in range(6):
            (folder / str(seed)).mkdir(exist_ok=True)
            noise(seed, (96 + copy, 64)).save(folder / f"{seed}/{copy}.png")
    study = {"images": folder, "truth": "folders", "model": "classic", "top": 2}
    summary = foveate.run(study | {"sweep": {"coordinator": ["exhaustive", "rank-order"]}}, tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert means(summary["configurations"][0], "map") == [1]
    assert "Mean average precision, in the first 2 hits: the same in every case" in page
    assert ("There is no ROC curve" in page, (tmp_path / "out/figures/roc.svg").exists()) == (True, False)
