import csv
import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, nullcontext, suppress

import ir_measures
import numpy as np
import psutil
import pytest

import foveate
from foveate.scenarios.metrics.paths import sequence_likeness
from foveate.scenarios.metrics.retrieval import roc
from foveate.scenarios.spec.plan import make_plan
from tests.helpers import ROOT, cli, command, noise

STUDY = """
images: {source: demo, count: 6}
model: classic
emission: jittered
seeds: [0, 1]
sweep:
  coordinator: [first-token, "policy.py:Policy"]
"""
POLICY = """
import os, time
import numpy as np
class Policy:
    def start(self, search):
        time.sleep(float(os.environ.get("DAWDLE", 0)))
        search.wake(search.everyone())
    def hear(self, search, tokens):
        np.maximum.at(search.scores, tokens.agents, search.compare(tokens)[:, 0])
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "policy.py").write_text(POLICY)
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path / "study.yaml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "policy.py").write_text(POLICY)
    (folder / "study.yaml").write_text(STUDY)
    foveate.run(folder / "study.yaml", folder / "out")
    return folder / "out"


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def kept(out):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{out}/.foveate-run/journal.sqlite?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT count(*) FROM records").fetchone()[0]
    return 0


def test_the_summary_is_identical_across_jobs_and_after_a_kill(study, finished, tmp_path, monkeypatch):
    with monkeypatch.context() as slow:
        slow.setenv("DAWDLE", "0.2")
        with subprocess.Popen(command("run", study, "--out", tmp_path / "out", "--jobs", 2)) as process:
            while kept(tmp_path / "out") < 26 and process.poll() is None:
                time.sleep(0.02)
            process.kill()
    assert 26 <= kept(tmp_path / "out") < 48
    assert cli("run", study, "--out", tmp_path / "out", "--jobs", 2).returncode == 0
    assert (tmp_path / "out/summary.json").read_bytes() == (finished / "summary.json").read_bytes()


def test_a_finished_run_is_reused_and_its_resolved_scenario_runs(finished):
    before = {name: (finished / name).read_bytes() for name in ("summary.json", "timings.csv")}
    foveate.run(finished.parent / "study.yaml", finished)
    assert before == {name: (finished / name).read_bytes() for name in before}
    resolved, original = (make_plan(file, {}) for file in (finished / "scenario.yaml", finished.parent / "study.yaml"))
    assert [c.identities for c in resolved.configurations] == [c.identities for c in original.configurations]


def test_an_edited_policy_is_never_answered_from_stale_results(study, tmp_path):
    def quality():
        summary = foveate.run(study, tmp_path / "out", overrides={"seeds": [0], "coordinator": "policy.py:Policy"})
        return summary["configurations"][0]["metrics"]["map"]["mean"]

    before = quality()
    (tmp_path / "policy.py").write_text(
        POLICY.replace("search.compare(tokens)[:, 0]", "1 - search.compare(tokens)[:, 0]")
    )
    assert quality() < before


def test_metrics_equal_those_of_ir_measures(finished):
    measures = {"map": ir_measures.AP @ 100, "precision@1": ir_measures.P @ 1, "recall@10": ir_measures.R @ 10}
    qrels = list(ir_measures.read_trec_qrels(str(finished / "trec/qrels.txt")))
    runs = [list(ir_measures.read_trec_run(str(finished / f"trec/run-1-seed-{seed}.txt"))) for seed in (0, 1)]
    theirs = [ir_measures.calc_aggregate(measures.values(), qrels, run) for run in runs]
    ours = json.loads((finished / "summary.json").read_text())["configurations"][0]["metrics"]
    for name, measure in measures.items():
        assert ours[name]["mean"] == pytest.approx(np.mean([each[measure] for each in theirs]), abs=1e-6)
        assert ours[name]["low"] <= ours[name]["mean"] <= ours[name]["high"]


def test_seeds_differ_under_jitter_and_differences_are_paired(finished):
    by_seed = [[row["virtual_ms"] for row in rows(finished / "results.csv") if row["seed"] == seed] for seed in "01"]
    assert by_seed[0] != by_seed[1]
    summary = json.loads((finished / "summary.json").read_text())
    first, second = (each["metrics"]["map"] for each in summary["configurations"])
    gap = summary["differences"][0]["metrics"]["map"]
    assert gap["mean"] == pytest.approx(second["mean"] - first["mean"], abs=2e-6)
    unpaired = np.hypot(first["high"] - first["low"], second["high"] - second["low"])
    assert gap["high"] - gap["low"] < 0.8 * unpaired


def test_roc_and_sequence_metrics_by_hand():
    false, true = roc([True, False, True], [0.9, 0.5, 0.5], positives=4, negatives=2)
    assert (false.tolist(), true.tolist()) == ([0, 0, 0.5, 1], [0, 0.25, 0.5, 1])
    assert sequence_likeness([(0, 0), (9, 9), (5, 5)], [(1, 1), (5, 5), (0, 9), (9, 0)], (10, 10)) == 0.25


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1 / 0", "ZeroDivisionError"), ("search.scores[:] = np.nan", "NaN"), ("while True: pass", "did not finish")],
)
def test_a_failing_policy_is_named_and_finished_work_is_kept(study, tmp_path, fault, message):
    (tmp_path / "policy.py").write_text(f"{POLICY}        {fault}\n")
    with pytest.raises(foveate.PolicyError, match=rf"on scene-000\.jpg .*policy\.py:Policy.*{message}"):
        foveate.run(study, tmp_path / "out", overrides={"seeds": [0], "timeout_s": 3})
    assert kept(tmp_path / "out") == 12


def test_a_folder_of_other_files_is_not_overwritten(study, tmp_path):
    with pytest.raises(foveate.InputError, match="holds other files"):
        foveate.run(study, tmp_path)


def test_the_report_renders_offline_and_keeps_labels_as_text(folder, tmp_path, browser):
    label, name = "=<img src=x onerror=alert(1)>$a_$", "@<b>bold"
    for seed in range(4):
        noise(seed).save(folder / f"{name}{seed}.png")
    (tmp_path / "labels.csv").write_text("file,label\n" + "".join(f"{name}{n}.png,{label}{n % 2}\n" for n in range(4)))
    foveate.run(
        {"name": label, "images": folder, "truth": tmp_path / "labels.csv", "model": "classic"}, tmp_path / "out"
    )
    assert rows(tmp_path / "out/results.csv")[0].items() >= {"file": f"'{name}0.png", "group": f"'{label}0"}.items()
    page, noises = browser.new_page(), []
    page.on("console", lambda message: noises.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or noises.append(request.url))
    page.goto((tmp_path / "out/report.html").as_uri())
    assert (page.inner_text("h1"), page.locator("h3 b").count(), noises) == (label, 0, [])
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5


def test_a_scanpath_study_scores_against_gaze(demo, tmp_path):
    looks = [f"{t.file},{viewer},0,{t.box.centre[0]},{t.box.centre[1]}" for viewer, t in enumerate(demo.things[:12])]
    (tmp_path / "gaze.csv").write_text("\n".join(["file,viewer,rank,x,y", *looks]))
    study = {"task": "scanpath", "images": demo.folder, "truth": tmp_path / "gaze.csv", "model": "classic"}
    metrics = foveate.run(study, tmp_path / "out")["configurations"][0]["metrics"]
    assert (metrics["auc"]["mean"] > 0.7, metrics["nss"]["mean"] > 0.5, "sequence" in metrics) == (True,) * 3
    assert len(rows(tmp_path / "out/fixations.csv")) == 60


@pytest.mark.parametrize("file", sorted((ROOT / "scenarios").glob("*.yaml")), ids=lambda file: file.stem)
def test_every_shipped_scenario_runs(file, tmp_path):
    small = {
        "pop-out": {"images.repeats": 1},
        "labelling": {"images.count": 4, "examples": 1},
        "set-size": {"images.repeats": 1, "images.set_sizes": [2], "images.search": "colour", "budget": 2},
    }.get(file.stem, {"images.count": 3 if "explore" in file.read_text() else 6})
    quick = {} if "classic" in file.read_text() else {"model": {"name": "dinov2", "size": 112}}
    summary = foveate.run(file, tmp_path, overrides=small | quick)
    assert all(each["metrics"] for each in summary["configurations"])
    if file.stem == "pop-out":
        groups = summary["configurations"][0]["groups"]
        assert [
            groups[f"{kind} 25"]["first_on_target"]["mean"] for kind in ("colour", "orientation", "conjunction")
        ] == [1, 1, 0]


def test_the_tutorial_works_as_written(tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text()
    for name, content in re.findall(r"`([\w.]+)`:\n\n```(?:python|yaml)\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).write_text(content)
    first, replay, second, check = (line.split()[1:] for line in re.findall(r"^foveate .*", text, re.MULTILINE))

    def means(metric, command):
        summary = json.loads(cli(*command, "--json", cwd=tmp_path).stdout)
        return [each["metrics"][metric]["mean"] for each in summary["configurations"]]

    votes, usual, paper = means("map", first)
    assert votes < min(usual, paper) - 0.2
    assert cli(*replay, "--html", "bug.html", cwd=tmp_path).returncode == 0
    assert '"name": "FOAs heard", "time_ms": 50.0, "value": 0.0' in (tmp_path / "bug.html").read_text("utf-8")
    wrong, right = re.search(r"replace `(.+?)` with `(.+?)`", text).groups()
    (tmp_path / "votes.py").write_text((tmp_path / "votes.py").read_text().replace(wrong, right))
    assert means("map", second)[0] > paper
    assert cli(*check, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("text", [POLICY + "# edited", "", POLICY[:90]], ids=["saved", "emptied", "half written"])
def test_a_policy_edited_during_a_run_stops_it(study, tmp_path, text):
    def edit(done, total):
        (tmp_path / "policy.py").write_text(text)

    with pytest.raises(foveate.PolicyError, match="edited during the run"):
        foveate.run(study, tmp_path / "out", overrides={"seeds": [0]}, bars=lambda doing, unit: nullcontext(edit))


def test_a_run_does_not_replace_its_own_scenario(finished):
    scenario = next(finished.parent.rglob("scenario.yaml"))
    before = scenario.read_bytes()
    with pytest.raises(foveate.InputError, match="is an input"):
        foveate.run(scenario, scenario.parent, overrides={"seeds": [0]})
    assert scenario.read_bytes() == before


def test_workers_end_with_a_killed_run_where_getppid_never_changes(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nos.getppid = lambda parent=os.getppid(): parent")
    code = """
import os, sys
from foveate.cluster.workers import workers
with workers(1) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": tmp_path}, **pipes) as run:
        worker = psutil.Process(int(run.stdout.readline()))
        run.kill()
        with suppress(psutil.NoSuchProcess):
            for _ in range(200):
                if worker.status() == "zombie":
                    return
                time.sleep(0.1)
            worker.kill()
            pytest.fail("the worker lives on")
