"""Searching in words, the cut-off, layers that arrive in turn, and long pictures."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import foveate
from foveate import Example
from tests.helpers import cli, noise, photo, python


def planted(demo, label):
    return {demo.folder / thing.file: thing.box for thing in demo.things if thing.label == label}


@pytest.mark.parametrize(("label", "words"), [("cat", "a cat"), ("cup", "A cup of coffee!")])
def test_words_find_and_box_every_match(photos, demo, label, words):
    wanted = planted(demo, label)
    for refine in (0, 6):
        hits = photos.search(text=words, top=None, refine=refine).hits
        assert {hit.path for hit in hits} == wanted.keys()
        # The planted cut-out of the cup holds its saucer and table too.
        assert all(hit.box.overlap(wanted[hit.path]) > 0.25 and wanted[hit.path].holds(*hit.box.centre) for hit in hits)
        assert max(hit.score for hit in hits) < 1


def test_words_go_through_the_agents_and_the_trace(photos):
    fast, oracle = (photos.search(text="a cat", top=3, trace=True, coordinator=c) for c in ("rank-order", "exhaustive"))
    assert [hit.path for hit in fast.hits] == [hit.path for hit in oracle.hits]
    assert [event.kind for event in fast.trace if event.time_ms == 0][:2] == ["query", "expand"]
    assert {event.kind for event in fast.trace} >= {"wake", "emit", "decide"}


def test_words_combine_with_an_example_and_with_marks(photos, demo, cats, cat):
    cups = planted(demo, "cup")
    both = photos.search(*cat, text="a cup of coffee", top=18)
    assert {hit.path for hit in both.hits[: len(cats.keys() | cups.keys())]} == cats.keys() | cups.keys()
    assert cat[0] not in [hit.path for hit in photos.search(text="a cat", unlike=[Example(*cat)]).hits]


@pytest.mark.parametrize("words", ["a giraffe", "a red bicycle", "a slice of pizza"])
def test_words_that_match_nothing_give_nothing_or_only_weak_hits(photos, words):
    assert photos.search(text=words, top=None).hits == []
    assert {hit.weak for hit in photos.search(text=words).hits} == {True}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"text": ""}, "say in words"), ({"text": "cat " * 70}, "too long"), ({"text": "a" * 10**6}, "too long")],
)
def test_bad_words_are_refused_before_any_work(photos, options, message):
    with pytest.raises(foveate.InputError, match=message):
        photos.check(**options)


def test_words_guide_an_explorer(demo, cats, cat):
    (found,) = (find for find in foveate.explore(cat[0], text="a cat").hits if find.accepted)
    assert found.box.overlap(cat[1]) > 0.6
    assert not any(find.accepted for find in foveate.explore(cat[0], text="a giraffe").hits)
    with pytest.raises(foveate.PolicyError, match="words alone"):
        foveate.explore(cat[0], text="a cat", explorer="tde")


def test_the_table_and_the_sheet_tell_matches_from_weak_hits(photos, tmp_path):
    done = cli("search", photos.folder, "--text", "a <cat>", "--refine", 0, "--html", tmp_path / "sheet.html")
    assert ["weak" in line for line in done.stdout.splitlines()[1:]] == [False] * 6 + [True] * 4
    matches, weak = (tmp_path / "sheet.html").read_text().split("Weak hits")
    assert (matches.count("<figure>"), weak.count("<figure>"), "&lt;cat&gt;" in matches) == (6, 4, True)


def test_a_scenario_asks_in_words(photos, demo, tmp_path):
    rows = [f"{thing.file},{thing.label},{thing.box}" for thing in demo.things]
    (tmp_path / "truth.csv").write_text("\n".join(["file,label,x,y,w,h", *rows]))
    (tmp_path / "queries.csv").write_text("text,label\na kitten,cat\ncup,")
    study = {"images": demo.folder, "truth": tmp_path / "truth.csv", "queries": tmp_path / "queries.csv"}
    metrics = foveate.run(study, tmp_path / "out")["configurations"][0]["metrics"]
    assert (metrics["map"]["mean"], "boxed" in metrics) == (1, True)
    with pytest.raises(foveate.InputError, match="knows no words"):
        foveate.run(study | {"queries": "words", "model": "classic"}, tmp_path / "refused")


def test_rejecting_a_hit_removes_it_and_keeps_the_rest(photos, cats, cat):
    last = photos.search(*cat, top=None).hits[-1]
    weak = photos.search(*cat, top=7).hits[-1]
    assert {
        hit.path for hit in photos.search(*cat, top=None, unlike=[Example(weak.path, weak.box)]).hits
    } == cats.keys()
    assert last.path not in {
        hit.path for hit in photos.search(*cat, top=None, unlike=[Example(last.path, last.box)]).hits
    }


def test_near_identical_shots_are_all_found_and_score_as_in_any_folder(photos, folder, cat):
    with Image.open(cat[0]) as image:
        for shot in range(45):
            image.crop((shot % 7, shot // 7, 640, 480)).save(folder / f"{shot}.jpg")
    shutil.copy(other := photos.folder / "scene-006.jpg", folder)
    (burst := foveate.Collection(folder, model={"name": "dinov2", "size": 140})).update()
    assert len(burst.search(*cat, top=None).hits) >= 45 <= len(burst.search(cat[0], top=None).hits)
    (varied := foveate.Collection(photos.folder, model=burst.model)).update()
    here, there = ({hit.path.name: hit.score for hit in each.search(cat[0], top=99).hits} for each in (burst, varied))
    assert here[other.name] == pytest.approx(there[other.name], abs=1e-4)


def test_an_index_gains_only_the_new_layer_and_answers_pictures_without_it(folder, demo, cat, monkeypatch):
    for number in range(3):
        shutil.copy(demo.folder / f"scene-00{number}.jpg", folder)
    (plain := foveate.Collection(folder, model="dinov2")).update()
    default = foveate.Collection(folder, model="dinov2-siglip2")
    before = default.search(*cat)
    assert (before.hits, before.provisional, default.lacking()) == (plain.search(*cat).hits, True, 3)
    with pytest.raises(foveate.InputError, match="not indexed for words yet"):
        default.search(text="a cat")
    monkeypatch.setattr(type(plain.model), "scanpath", None)
    report = default.update()
    assert (report.unchanged, report.encoded, default.update().encoded) == (3, 3, 0)
    after = default.search(text="a cat")
    assert (after.hits[0].path.name, after.provisional) == (cat[0].name, False)


def test_offline_with_only_the_first_network_pictures_are_still_found(photos, folder, cat, tmp_path):
    shutil.copy(cat[0], folder)
    (tmp_path / "cache/models").mkdir(parents=True)
    for graph in Path(os.environ["FOVEATE_CACHE"], "models").glob("dinov2-small-*-int8-*"):
        shutil.copy(graph, tmp_path / "cache/models")
    done = cli("search", folder, cat[0], "--json", FOVEATE_CACHE=tmp_path / "cache", FOVEATE_WEIGHTS=tmp_path)
    assert len(json.loads(done.stdout)["hits"]) == 1
    assert done.stderr.startswith("Words cannot be searched yet")


def test_the_text_network_loads_only_for_words(photos, cat):
    code = """
import sys, foveate, onnxruntime
real = onnxruntime.InferenceSession
onnxruntime.InferenceSession = lambda graph, *rest, **more: print(graph.name) or real(graph, *rest, **more)
foveate.Collection(sys.argv[1]).search(sys.argv[2], (9, 9, 99, 99))
"""
    loaded = python(code, photos.folder, cat[0])
    assert ("-image-" in loaded, "-text-" in loaded) == (True, False)


@pytest.mark.parametrize("size", [(400, 3000), (3000, 400)])
def test_a_thing_in_a_long_picture_is_found_and_the_file_is_one_hit(folder, cat, size):
    strip = Image.fromarray(np.tile(np.asarray(photo("gravel")), (6, 6, 1))).crop((0, 0, *size))
    place = foveate.Box(*((80, 2200) if size[0] < size[1] else (2200, 80)), 240, 200)
    strip.paste(photo("cat").resize(place[2:]), place[:2])
    strip.save(folder / "strip.jpg")
    for seed in range(3):
        noise(seed, (200, 200)).save(folder / f"{seed}.jpg")
    (collection := foveate.Collection(folder, model="dinov2")).update()
    for query in (cat, (folder / "strip.jpg", place)):
        hits = collection.search(*query, top=4, refine=1).hits
        assert (len({hit.path for hit in hits}), hits[0].path.name, hits[0].size) == (4, "strip.jpg", size)
        assert hits[0].box.overlap(place) > 0.5
    assert collection.search(*cat).hits[0].score > 0.5


def test_a_list_for_words_takes_no_closer_look_unless_boxes_are_taken_away(photos, tmp_path):
    def looks(*options):
        done = cli(
            "search", photos.folder, "--text", "a cat", "--top", 1, "--trace", tmp_path / "trace.jsonl", *options
        )
        return '"look"' in (tmp_path / "trace.jsonl").read_text(), "rough" in done.stderr

    assert [looks(), looks("--export", tmp_path / "hits.csv")] == [(False, True), (True, False)]
