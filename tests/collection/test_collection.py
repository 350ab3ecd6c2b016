import asyncio
import csv
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import foveate
from foveate.store.ann import refit, segments
from tests.helpers import READERS, ROOT, Beads, bead_collection, beads, names, noise, photo


def test_the_demo_query_finds_its_planted_targets(photos, cats, cat):
    hits = photos.search(*cat, top=len(cats)).hits
    assert {hit.path for hit in hits} == cats.keys()
    assert all(hit.box.overlap(cats[hit.path]) >= 0.5 for hit in hits)


def test_every_match_can_be_all_or_nothing(photos, cats, cat):
    assert {hit.path for hit in photos.search(*cat, top=None).hits} == cats.keys()
    stranger = noise(0, (200, 200)), (50, 50, 100, 100)
    assert photos.search(*stranger, top=None).hits == []
    assert len(photos.search(*stranger, top=5).hits) == 5


def test_every_form_of_image_gives_the_same_hits(photos, cats, cat):
    file, box = cat
    with Image.open(file) as image:
        results = [photos.search(form, box) for form in (file, str(file), file.read_bytes(), image, np.asarray(image))]
    assert all(set(names(result)[:6]) == {file.stem for file in cats} for result in results)


def test_a_whole_image_finds_itself_without_a_box(photos, cat):
    best = photos.search(cat[0]).hits[0]
    assert (best.path, best.box, best.score) == (cat[0], None, pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_small_folders_work(folder, demo, cat, count):
    for number in range(count):
        shutil.copy(demo.folder / f"scene-{number:03}.jpg", folder)
    with foveate.Collection(folder, model="dinov2") as collection:
        assert collection.update().added == count
        assert len(collection.search(*cat).hits) == len(collection.search(cat[0], refine=1).hits) == count
        assert names(collection.search(*cat, top=None)) == ["scene-000"][:count]


def test_each_model_keeps_its_own_encodings(folder):
    noise(0).save(folder / "a.png")
    models = ["classic", {"name": "classic", "fovea": 0.1}]
    assert [foveate.Collection(folder, model=model).update().encoded for model in models * 2] == [1, 1, 0, 0]
    with pytest.raises(foveate.InputError, match="has not been indexed"):
        foveate.Collection(folder, model="dinov2").search(noise(0))


def test_counter_examples_push_their_likes_down(folder):
    collection = bead_collection(folder, "r", "g", "b")
    for unlike, best in (("r", "g"), ("g", "r")):
        assert names(collection.search(beads("y"), unlike=[beads(unlike)]))[0] == best


def test_several_examples_find_both_things(photos, demo):
    planted = [[thing for thing in demo.things if thing.label == label] for label in ("cat", "rocket")]
    examples = [foveate.Example(demo.folder / things[0].file, things[0].box) for things in planted]
    wanted = {thing.file for things in planted for thing in things}
    one, both = (
        {hit.path.name for hit in photos.search(each, top=len(wanted)).hits} for each in (examples[0], examples)
    )
    assert len(one & wanted) < len(both & wanted) >= len(wanted) - 1


async def test_the_async_twins_and_the_stream_agree_with_the_blocking_call(photos, cat):
    async with foveate.Collection(photos.folder) as twin:
        assert (await twin.aupdate()).unchanged == 18
        streamed = [result async for result in twin.stream(*cat, refine=3)]
        assert streamed[-1] == await twin.asearch(*cat, refine=3) == twin.search(*cat, refine=3)
    heard = [result.stats.tokens_emitted for result in streamed]
    assert heard == sorted(heard)
    assert heard[0] < heard[-1]
    assert not streamed[0].hits[0].refined


async def test_inference_stays_off_the_callers_loop(folder):
    class Watched(Beads):
        def scanpath(self, picture):
            with pytest.raises(RuntimeError):
                asyncio.get_running_loop()
            return super().scanpath(picture)

    beads("r").save(folder / "r.png")
    collection = foveate.Collection(folder, model=Watched())
    await collection.aupdate()
    assert names(await collection.asearch(beads("g"))) == ["r"]


async def test_an_abandoned_stream_leaves_no_task(photos, cat):
    stream = photos.stream(*cat)
    await anext(stream)
    await stream.aclose()
    assert len(asyncio.all_tasks()) == 1


def test_one_collection_is_safe_across_threads(classic):
    files = classic.images()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(classic.search, files)) == [classic.search(file) for file in files]


def test_a_large_collection_keeps_types_a_tail_and_tombstones(folder, monkeypatch):
    monkeypatch.setattr(refit, "REFIT_IMAGES", 20)
    monkeypatch.setattr(segments, "FLAT_TOKENS", 100)
    monkeypatch.setattr(segments, "TOKENS_PER_TYPE", 50)
    for seed in range(60):
        noise(seed).save(folder / f"{seed}.png")
    collection = foveate.Collection(folder, model="classic")
    collection.update()
    fitted = list(collection.index.glob("groups/*/*/"))
    (folder / "0.png").unlink()
    noise(99).save(folder / "99.png")
    collection.update()
    assert list(collection.index.glob("groups/*/*/")) == fitted
    assert names(collection.search(noise(99)))[0] == "99"
    assert sorted(map(int, names(collection.search(noise(0), top=100)))) == [*range(1, 60), 99]
    collection.update(refit=True)
    assert list(collection.index.glob("groups/*/*/")) != fitted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": (10, 10, 0, 5)}, "is empty"),
        ({"box": (900, 10, 50, 50)}, "outside the 640×480 picture"),
        ({"box": (1, 2, 3)}, "X,Y,W,H"),
        ({"box": (1, 2, 3, float("nan"))}, "X,Y,W,H"),
        ({"top": 0}, "top must be"),
        ({"deadline_ms": -1}, "deadline_ms"),
        ({"refin": 3}, "Did you mean 'refine'"),
        ({"query": b"not an image"}, "not an image"),
        ({"query": np.zeros((4, 4))}, "uint8"),
        ({"query": []}, "from 1 to 200 examples, or words"),
    ],
)
def test_bad_arguments_are_named(classic, cat, options, message):
    with pytest.raises(foveate.InputError, match=message):
        classic.search(**{"query": cat[0]} | options)


def test_pycocotools_evaluates_the_export(photos, cats, cat, tmp_path):
    foveate.export(photos.search(*cat, top=None), tmp_path / "hits.json", photos.folder)
    found, truth = COCO(tmp_path / "hits.json"), COCO(tmp_path / "hits.json")
    for annotation in truth.dataset["annotations"]:
        annotation["bbox"] = list(cats[photos.folder / truth.imgs[annotation["image_id"]]["file_name"]])
    evaluation = COCOeval(truth, found, "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    assert evaluation.stats[1] > 0.9


def test_an_export_keeps_names_as_text_and_spares_photos(folder, tmp_path):
    beads("r").save(folder / '=SUM(1,"2").png')
    result = bead_collection(folder).search(beads("r"))
    foveate.export(result, tmp_path / "hits.csv", folder)
    assert next(csv.DictReader((tmp_path / "hits.csv").read_text().splitlines()))["file"] == './=SUM(1,"2").png'
    photo().save(tmp_path / "photo.csv", "JPEG")
    with pytest.raises(foveate.InputError, match="is an image"):
        foveate.export(result, tmp_path / "photo.csv")


def test_a_script_needs_no_main_guard(tmp_path, demo):
    (tmp_path / "script.py").write_text(f"""
import foveate
class Late:
    def fire(self, path, rng):
        return path.fire_ms + 5
print(foveate.Collection({str(demo.folder)!r}, "index", "classic").update().encoded)
study = dict(images=dict(source="demo", count=6), model="classic", emission=Late())
print(foveate.run(study, "out", jobs=2)["data"]["cases"])
""")
    printed = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == ["18", "12"]


def test_the_stub_lists_every_public_name():
    stub = (ROOT / "foveate/__init__.pyi").read_text().splitlines()
    assert sorted(line.split()[-1] for line in stub if " as " in line) == sorted(foveate.__all__)
    assert all(getattr(foveate, name) for name in foveate.__all__)


def test_saving_follows_a_link_keeps_the_mode_and_spares_raw_photos(folder, tmp_path):
    collection = bead_collection(folder, "r")
    (tmp_path / "private.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private.csv")
    foveate.export(collection.search(beads("r")), tmp_path / "link.csv")
    assert ("r.png" in (tmp_path / "private.csv").read_text(), (tmp_path / "private.csv").stat().st_mode & 0o777) == (
        True,
        0o600,
    )
    (tmp_path / "shot.CR3").write_bytes(b"raw")
    with pytest.raises(foveate.InputError, match="will not be overwritten"):
        collection.search(beads("r"), trace=tmp_path / "shot.CR3")


def test_a_threshold_applies_to_the_refined_scores(photos, cats, cat):
    assert {hit.path for hit in photos.search(*cat, top=None, min_score=1, refine=8).hits} == cats.keys()


@pytest.mark.skipif(not READERS.exists(), reason="`make test` installs Datumaro")
@pytest.mark.parametrize("kind", ["Dataset", "StreamDataset"])
def test_datumaro_imports_the_export(photos, cats, cat, tmp_path, kind):
    result = photos.search(*cat, top=None)
    foveate.export(result, file := tmp_path / "annotations/instances_default.json", photos.folder)
    shutil.copytree(photos.folder, tmp_path / "images/default")
    code = f"""
import json, datumaro
items = datumaro.components.dataset.{kind}.import_from({str(file.parents[1])!r}, "coco_instances")
print(json.dumps({{item.id: [each.get_bbox() for each in item.annotations] for item in items}}))
"""
    read = subprocess.run([READERS, "-c", code], capture_output=True, text=True)
    assert read.returncode == 0, read.stderr
    assert json.loads(read.stdout) == {hit.path.stem: list(map(list, hit.boxes)) for hit in result.hits}


def test_a_refined_search_is_the_same_on_several_threads(photos, cat):
    with foveate.Collection(photos.folder, threads=3) as several:
        assert several.search(*cat, top=4, refine=4, trace=True) == photos.search(*cat, top=4, refine=4, trace=True)
