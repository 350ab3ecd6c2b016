import json
import os
import subprocess
import sys
import zipfile
from contextlib import chdir

import pytest
from PIL import Image

import foveate
from foveate.cli.main import app
from tests.helpers import ROOT, cli, photo


def test_help_loads_no_numerical_library():
    loaded = cli("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert " typer" in loaded
    assert not [name for name in ("numpy", "cv2", "faiss", "onnxruntime") if name in loaded]


def test_the_main_job(photos, cats, cat, tmp_path):
    outputs = "--html", tmp_path / "sheet.html", "--export", tmp_path / "hits.csv", "--trace", tmp_path / "trace.jsonl"
    printed = json.loads(cli("search", photos.folder, cat[0], "--box", cat[1], "--all", "--json", *outputs).stdout)
    assert {hit["path"]: hit["verified"] for hit in printed["hits"]} == dict.fromkeys(map(str, cats), True)
    assert (tmp_path / "sheet.html").read_text().count('class="box"') == len(cats) + 1
    assert len((tmp_path / "hits.csv").read_text().splitlines()) == len(cats) + 1
    kinds = {json.loads(line)["kind"] for line in (tmp_path / "trace.jsonl").read_text().splitlines()}
    assert kinds >= {"wake", "emit", "decide", "fixate"}


def test_examples_from_a_spreadsheet(photos, cats, tmp_path):
    rows = [f"{file.name};{str(box).replace(',', ';')};Yes" for file, box in list(cats.items())[:2]]
    text = "\r\n".join(["My cats", "File;X;Y;W;H;Like", *rows, ";;;;;", "scene-002.jpg;0;0;99,5;99;no"])
    (tmp_path / "examples.csv").write_text(text, encoding="utf-8-sig")
    table = cli("search", photos.folder, "--examples", tmp_path / "examples.csv", "--top", len(cats), "--refine", 0)
    assert {line.split()[-1] for line in table.stdout.splitlines()[1:]} == set(map(str, cats))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search nowhere cat.png", "there is no folder nowhere"),
        ("search photos nothing.png", "nothing.png: No such file"),
        ("search photos notes.txt", "not an image"),
        ("search photos cat.png --box 5,5,0,9", "is empty"),
        ("search photos cat.png --box 900,5,9,9", "outside"),
        ("search photos cat.png --model resnet", "classic, dinov2"),
        ("search photos cat.png --coordinator fast", "exhaustive, first-token"),
        ("search photos cat.png --set model.size", "KEY=VALUE"),
        ("search photos cat.png --html cat.png", "will not be overwritten"),
        ("search photos --text ?!", "say in words"),
        ("search photos --text cat --model dinov2", "Use dinov2-siglip"),
        ("search photos cat.png --no-update", "has not been indexed"),
        ("scanpath cat.png --model classic --draw cat.png", "will not be overwritten"),
        ("explore clip.mp4 --target cat.png", "clip.mp4"),
        ("search photos --examples marks.csv", "Did you mean 'like'"),
        ("index photos --ray nonsense", "HOST:PORT"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, folder, arguments, message):
    photo().save(tmp_path / "cat.png")
    for name in ("notes.txt", "clip.mp4"):
        (tmp_path / name).write_text("words")
    (tmp_path / "marks.csv").write_text("file,liked\ncat.png,no")
    refused = cli(*arguments.split(), cwd=tmp_path)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert message in refused.stderr


def test_scanpath_prints_and_draws_over_its_own_drawing(cat, tmp_path):
    for foas in (10, 4):
        arguments = "--model", "classic", "--set", f"model.foas={foas}", "--draw", tmp_path / "path.png", "--json"
        assert len(json.loads(cli("scanpath", cat[0], *arguments).stdout)["foas"]) == foas
    with Image.open(tmp_path / "path.png") as drawn:
        assert drawn.size == (1800, 675)


def test_explore_prints_and_draws_each_scene(cats, cat, tmp_path):
    scenes = list(cats)[:2]
    found = json.loads(
        cli("explore", *scenes, "--target", cat[0], "--box", cat[1], "--draw", tmp_path, "--json").stdout
    )
    assert [hit["scene"] for hit in found["hits"] if hit["accepted"]] == list(map(str, scenes))
    assert len(list(tmp_path.iterdir())) == 2


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {"foveate/web/static/main.js", "foveate/scenarios/report/templates/report.html"} <= set(wheel.namelist())
    shown = cli("demo", "--model", "classic", cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert len(shown.stdout.splitlines()) == 13
    assert (tmp_path / "foveate-demo/hits.html").exists()


@pytest.mark.parametrize("option", ["--html", "--export", "--trace"])
@pytest.mark.parametrize("name", ["e.csv", "link.csv", "photos/../e.csv"])
def test_no_output_replaces_an_input(folder, tmp_path, option, name):
    (tmp_path / "e.csv").write_text("file\ncat.png")
    os.link(tmp_path / "e.csv", tmp_path / "link.csv")
    with chdir(tmp_path), pytest.raises(foveate.InputError, match="is an input"):
        app(["search", "photos", "--examples", "e.csv", option, name], standalone_mode=False)


def test_outputs_replace_neither_each_other_nor_a_drawing_that_is_read(folder, tmp_path, cat):
    drawn = str(tmp_path / "drawn.png")
    app(["scanpath", str(cat[0]), "--model", "classic", "--draw", drawn], standalone_mode=False)
    for arguments, message in [
        (["scanpath", drawn, "--draw", drawn], "is an input"),
        (["search", str(folder), str(cat[0]), "--html", str(cat[0].with_name("scene-017.jpg"))], "is an image"),
        (["search", str(folder), drawn, "--export", "hits.json", "--trace", "./hits.json"], "two outputs"),
    ]:
        with pytest.raises(foveate.InputError, match=message):
            app(arguments, standalone_mode=False)


def test_a_name_that_the_pipe_cannot_encode_is_spelled_out(folder):
    for name in ("é.png", "鳥.png"):
        photo().save(folder / name)
    done = cli("search", folder, folder / "é.png", "--model", "classic", PYTHONIOENCODING="cp1252")
    assert [line.rpartition("/")[2] for line in done.stdout.splitlines()[1:]] == ["\udce9.png", "\\u9ce5.png"]


def test_a_warning_is_a_sentence_and_verbose_lines_are_structured(folder, tmp_path):
    options = "--index", tmp_path / "index", "--model", "classic"
    (other := tmp_path / "other").mkdir()
    assert "event='updated'" in cli("--verbose", "index", other, *options).stderr
    assert cli("index", folder, *options).stderr.startswith(f"This index was last used for {other}, which")


def test_the_log_can_be_json_and_structlog_is_loaded_only_when_asked_for(folder, tmp_path):
    options = "--index", tmp_path / "index", "--model", "classic"
    photo().save(folder / "a.jpg")
    lines = cli("--log-json", "index", folder, *options).stderr.splitlines()
    (updated,) = [line for line in map(json.loads, filter(lambda line: line.startswith("{"), lines)) if "added" in line]
    assert (updated["event"], updated["added"], updated["level"]) == ("updated", 1, "info")
    command = [sys.executable, "-X", "importtime", "-m", "foveate", "index", folder, *options]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "foveate.cli.logs" in imported
    assert "structlog" not in imported
