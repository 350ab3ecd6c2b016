import json

import pytest

import foveate
from foveate.scenarios.data.dataset import load_dataset
from foveate.scenarios.report.outputs import _resolved
from foveate.scenarios.spec.plan import make_plan
from foveate.scenarios.spec.schema import Scenario
from tests.helpers import ROOT, cli, noise

BOMB = (
    "images: demo\nname: [&a0 [x, x, x, x, x, x, x, x], "
    + "".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 8)}], " for n in range(12))
    + "]"
)
CLEAN = "file,label\nsub/a.png,no\nb.png,no\nc.png,yes\nd.png,yes\n"


def plan(tmp_path, text, **overrides):
    (tmp_path / "study.yaml").write_text(text)
    return make_plan(tmp_path / "study.yaml", overrides)


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "2024-01-05/sub").mkdir(parents=True)
    for seed, name in enumerate(["sub/a", "b", "c", "d"]):
        noise(seed).save(tmp_path / f"2024-01-05/{name}.png")

    def load(table, more=""):
        (tmp_path / "labels.csv").write_bytes(table.encode())
        return load_dataset(plan(tmp_path, f"images: 2024-01-05\ntruth: labels.csv\n{more}"))

    return load


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("images: demo\ncoordnator: exhaustive", 2, "Did you mean 'coordinator'"),
        ("images: demo\n\ncoordinator: exhastive", 3, "Did you mean 'exhaustive'"),
        ("images: demo\ntask: serch", 2, "Did you mean 'search'"),
        ("images: demo\nmodel:\n  name: classic\n  fovea: 0", 4, "fovea cannot be 0"),
        ("images: demo\nmodel: classic\nsweep:\n  model.fovea:\n    - 0.1\n    - 7", 6, "fovea cannot be 7"),
        ("images: demo\nsweep:\n  modle.size: [224]", 3, "Did you mean 'model'"),
        ("images: demo\nsweep:\n  coordinator: [exhaustive, ip-match]", 3, "needs colour"),
        ("images: demo\ncoordinator: [exhaustive, rank-order]", 2, "use `sweep`"),
        ("images: demo\ntop: 5\ntop: 6", 3, "already given on line 2"),
        ("images: demo\ntop: many", 2, "top cannot be 'many'"),
        ("images: demo\nbudget: 3", 2, "no meaning in the task search"),
        ("images: demo\nname: !!python/object/apply:os.getcwd []", 2, "tag .* is not allowed"),
        ("images: demo\n\tname: x", 2, "cannot start any token"),
        ("images:\n  source: demo\n  cont: 3", 3, "Did you mean 'count'"),
        ("images: nowhere", 1, "there is no folder"),
        ("name: x", 1, "`images` is missing"),
        ("images: demo\nqueries:\n  - scene-000.jpg", 3, "give scene-000.jpg a label"),
        ("images: demo\nqueries:\n  - {file: scene-000.jpg, label: cot}", 3, "Did you mean 'cat'"),
        (BOMB, 2, "expands to more than"),
        ("images: &loop [*loop]", 1, "expands to more than"),
        (f"images: demo\nsweep:\n  top: {list(range(1, 99))}\n  refine: {list(range(99))}", 2, "the limit is 2000"),
    ],
)
def test_a_mistake_gives_its_line_and_cause(tmp_path, text, line, cause):
    with pytest.raises(foveate.InputError, match=rf"study\.yaml, line {line}: .*{cause}"):
        load_dataset(plan(tmp_path, text))


def test_a_mistake_exits_2_before_any_work(tmp_path):
    (tmp_path / "study.yaml").write_text("images: demo\nseeds: [a]")
    refused = cli("run", "study.yaml", cwd=tmp_path)
    assert (refused.returncode, refused.stderr.count("\n"), (tmp_path / "runs").exists()) == (2, 1, False)


def test_scalars_mean_what_their_writer_meant(labelled, tmp_path):
    assert labelled(CLEAN, "queries: [{file: b.png, label: no}]").cases[0].label == "no"
    text = "images: demo\nname: 1.10\nmodel: &m {name: classic, fovea: 1e-3}\nsweep: {model: [*m, {<<: *m, foas: 010}]}"
    made = plan(tmp_path, text)
    settings = [json.loads(each.identities["model"][0])["settings"] for each in made.configurations[1:]]
    assert (made.name, settings[0]["fovea"], settings[0]["foas"]) == ("1.10", 0.001, 10)


def test_an_override_replaces_a_sweep_of_its_key(tmp_path):
    made = plan(tmp_path, "images: demo\nsweep: {top: [1, 2]}", **{"top": "7", "sweep.model.size": "[224, 308]"})
    assert [(each.label, each.options["top"]) for each in made.configurations] == [
        ("model.size=224", 7),
        ("model.size=308", 7),
    ]
    with pytest.raises(foveate.InputError, match=r"--set model\.sise: .*Did you mean 'size'"):
        plan(tmp_path, "images: demo", **{"model.sise": "224"})


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n,\n\n"),
        "My labels, May,\n\n" + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",", ' , "').replace("\n", '"\n'),
        CLEAN.replace("b.png", "2024-01-05/b.png"),
    ],
)
def test_a_csv_as_spreadsheets_save_it_reads_as_a_clean_one(labelled, saved):
    assert labelled(saved).cases == labelled(CLEAN).cases != []


def test_a_row_that_matches_no_image_is_reported_and_not_scored(labelled):
    data = labelled(CLEAN + "gone.png,no\n")
    assert [note.split("/")[-1] for note in data.notes] == ["labels.csv, line 6: there is no image gone.png"]
    assert data.truth.labelled == labelled(CLEAN).truth.labelled


def test_an_ambiguous_number_is_refused(labelled):
    with pytest.raises(foveate.InputError, match=r"line 2: `x` is 1\.234, which may be thousands or decimals"):
        labelled("file;label;x;y;w;h\nb.png;no;1.234;0;5;5")


def test_folder_names_are_labels(folder):
    for seed, name in enumerate(["a/1", "a/2", "b/1", "b/2"]):
        (folder / name).parent.mkdir(exist_ok=True)
        noise(seed).save(folder / f"{name}.png")
    assert [case.label for case in load_dataset(make_plan({"images": folder, "truth": "folders"}, {})).cases] == list(
        "aabb"
    )


def test_the_published_schema_and_reference_are_current():
    assert json.loads((ROOT / "docs/scenario.schema.json").read_text()) == Scenario.model_json_schema()
    assert not [key for key in Scenario.model_fields if f"`{key}`" not in (ROOT / "docs/scenarios.md").read_text()]


@pytest.mark.parametrize(
    "numbers", ["1.250\t2.500\t10.125\t12.000", "1.250\t2.5\t10.125\t12", "1,250\t2,5\t10,125\t12"]
)
def test_three_decimals_are_read_where_the_file_makes_them_clear(labelled, numbers):
    data = labelled(f"file\tlabel\tx\ty\tw\th\nb.png\tno\t{numbers}\nc.png\tno")
    assert data.truth.labelled["no"]["b.png"] == [(1.25, 2.5, 10.125, 12)]


def test_an_unreadable_image_is_left_out_before_any_work(labelled, tmp_path):
    (tmp_path / "2024-01-05/empty.jpg").touch()
    data = labelled(CLEAN + "empty.jpg,no\n")
    assert (len(data.cases), data.notes) == (4, ["empty.jpg is not scored: the file is empty"])


def test_a_parameter_reaches_every_swept_plug_in(tmp_path):
    text = "images: demo\nmodel: classic\ncoordinator: {k: 5}\nsweep: {coordinator: [ip-match, ip-match-timed]}"
    made = plan(tmp_path, text, **{"coordinator.omega": "2"})
    settings = [json.loads(each.identities["coordinator"][0])["settings"] for each in made.configurations]
    assert [(each["k"], each["omega"]) for each in settings] == [(5, 2)] * 2


def test_a_setting_reaches_swept_teams_and_the_scenario_that_a_run_writes():
    study = {"task": "explore", "images": "demo", "model": "classic", "explorer": ["tde", "tde"]}
    plan = make_plan(study | {"sweep": {"explorer": ["tdv", ["tde", "bottom-up"]]}}, {"explorer.field": 3})
    lone, team = (each.options["explorer"] for each in plan.configurations)
    assert [member["field"] for member in (lone, *team)] == [3, 3, 3]
    again = make_plan(_resolved(plan), {})
    assert [each.identities for each in again.configurations] == [each.identities for each in plan.configurations]
