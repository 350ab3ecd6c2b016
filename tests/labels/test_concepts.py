import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image, ImageOps

import foveate
from foveate import Box, Concept, Example
from tests.helpers import photo, python


@pytest.fixture(scope="module")
def truth(demo):
    """Label to file to box."""
    boxes = {}
    for thing in demo.things:
        boxes.setdefault(thing.label, {})[demo.folder / thing.file] = thing.box
    return boxes


def concept(truth, label, count=2):
    return Concept(label, [Example(*each) for each in list(truth[label].items())[:count]])


@pytest.fixture(scope="module")
def labels(photos, truth):
    return photos.label([concept(truth, label) for label in ("cat", "cup", "badge")])


def accepted(labels, label):
    return [found for found in labels.found if found.label == label and found.accepted]


def fit(found, boxes):
    return sorted(each.path for each in found if each.box.overlap(boxes.get(each.path, Box(0, 0, 1, 1))) >= 0.5)


@pytest.mark.parametrize("label", ["cat", "cup", "badge"])
def test_each_instance_gets_one_box_and_the_examples_keep_theirs(labels, truth, label):
    found = accepted(labels, label)
    assert fit(found, truth[label]) == sorted(truth[label]) == sorted(each.path for each in found)
    assert [(each.path, each.box) for each in found if each.confirmed] == list(truth[label].items())[:2]


async def test_the_async_twin_gives_the_same_from_kept_objects_and_reports_progress(photos, truth, labels):
    steps = []
    again = await photos.alabel([concept(truth, label) for label in labels.classes], lambda *step: steps.append(step))
    assert again.found == labels.found
    assert steps[0] == (0, 18) and steps[-1] == (18, 18)


def test_concepts_compete_for_a_box(photos, truth, labels):
    cats = list(truth["cat"].items())
    rivals = photos.label([Concept("tom", Example(*cats[0])), Concept("felix", Example(*cats[1]))])
    assert sorted(found.path for found in rivals.found if found.accepted) == sorted(truth["cat"])


def test_words_alone_make_a_concept(photos, truth, labels):
    found = accepted(photos.label([Concept("cup", text="a cup of coffee")]), "cup")
    # The truth is the whole pasted picture, and words box only the cup in it.
    assert len({each.path for each in found}) >= 4
    assert all(truth["cup"][each.path].holds(*each.box.centre) for each in found)


def test_counter_examples_lower_the_scores_of_their_likes(photos, truth, labels):
    mixed = [*concept(truth, "cat").examples, *concept(truth, "retina", 1).examples]
    retinas = list(truth["retina"].items())
    before = accepted(photos.label([Concept("thing", mixed)]), "thing")
    after = accepted(photos.label([Concept("thing", mixed, unlike=[Example(*each) for each in retinas[1:3]])]), "thing")
    # One retina is still an example, so the others become doubtful and are not ruled out.
    were, are = ({f.path: f.score for f in each if fit([f], dict(retinas[3:]))} for each in (before, after))
    assert len(were) == 3 and all(are.get(path, 0) < score - 0.1 for path, score in were.items())
    assert fit(after, truth["cat"]) == sorted(truth["cat"])


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Three cups side by side, and one of them in a long picture."""
    folder, cup = tmp_path_factory.mktemp("shelf"), photo("cup").resize((180, 130))
    boxes = [Box(30 + 195 * place, 170, *cup.size) for place in range(3)]
    for name, size, places in (("row", (640, 480), boxes), ("long", (1300, 400), [boxes[0].moved(950, 0)])):
        picture = Image.new("RGB", size, "#c8ccd0")
        for box in places:
            picture.paste(cup, box[:2])
        picture.save(folder / f"{name}.png")
    with foveate.Collection(folder) as collection:
        collection.update()
        yield collection, boxes


def test_a_search_boxes_each_thing_on_a_shelf(shelf):
    collection, boxes = shelf
    hits = {hit.path.stem: hit for hit in collection.search(collection.folder / "row.png", boxes[0], refine=2).hits}
    assert len(hits["row"].boxes) == 3 and all(max(map(box.overlap, hits["row"].boxes)) >= 0.7 for box in boxes)


def test_a_verified_hit_lists_its_other_instances(folder):
    cat, scene = photo("cat").resize((220, 150)), Image.new("RGB", (640, 480), "#c8ccd0")
    scene.paste(cat, (20, 20))
    scene.paste(ImageOps.mirror(cat), (400, 310))
    scene.save(folder / "pair.png")
    with foveate.Collection(folder) as collection:
        collection.update()
        (hit,) = collection.search(folder / "pair.png", (20, 20, *cat.size), refine=1).hits
    assert hit.verified and len(hit.boxes) == 2 and hit.boxes[1].overlap(Box(400, 310, *cat.size)) >= 0.5


def test_a_long_picture_is_labelled_in_its_tiles_and_a_changed_file_is_named(shelf):
    collection, boxes = shelf
    cup = Concept("cup", Example(collection.folder / "row.png", boxes[0]))
    (far,) = (each for each in accepted(collection.label(cup), "cup") if each.path.stem == "long")
    assert far.box.overlap(boxes[0].moved(950, 0)) >= 0.5
    photo().save(far.path)
    labels = collection.label([cup])
    assert labels.skipped == [(far.path, "it has changed since it was indexed")]
    assert len(accepted(labels, "cup")) == 3


def test_objects_are_kept_only_for_hits_that_are_listed_and_change_no_result(photos, cat, tmp_path):
    def kept():
        with closing(sqlite3.connect(index / "catalogue.sqlite")) as db:
            return db.execute(f"SELECT count(*) {objects}").fetchone()[0]

    index = shutil.copytree(photos.index, tmp_path / "index")
    objects = "FROM encodings WHERE layer IN (SELECT id FROM layers WHERE origin = 'objects')"
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as db, db:
        db.execute(f"DELETE {objects}")
    with foveate.Collection(photos.folder, index) as own:
        first, again = (own.search(text="a cat", top=2, refine=6).hits for _ in range(2))
    assert first == again and kept() == 2


def test_without_the_detector_a_search_boxes_roughly_and_a_labelling_names_the_file(photos, cat, cats, tmp_path):
    (models := tmp_path / "cache/models").mkdir(parents=True)
    for graph in (photos.index.parents[1] / "models").iterdir():
        if not graph.name.startswith("owlvit"):
            (models / graph.name).symlink_to(graph)
    with closing(sqlite3.connect(shutil.copytree(photos.index, tmp_path / "index") / "catalogue.sqlite")) as db, db:
        db.execute("DELETE FROM encodings WHERE layer IN (SELECT id FROM layers WHERE origin = 'objects')")
    code = """
import logging, sys, foveate
logging.getLogger("foveate").addHandler(logging.StreamHandler(sys.stdout))
photos = foveate.Collection(*sys.argv[1:])
hit, = photos.search(text="a cat", top=1, refine=1).hits
print(hit.path.name, hit.box, sep="\\n")
try:
    photos.label([foveate.Concept("cat", text="a cat")])
except foveate.ModelError as error:
    print(error)
"""
    arguments = photos.folder, tmp_path / "index"
    printed = python(code, *arguments, FOVEATE_CACHE=models.parent, FOVEATE_WEIGHTS=tmp_path)
    warning, name, box, error = printed.splitlines()
    assert "will be rough" in warning and "owlvit-base-patch32" in warning
    assert "merges.txt and model.safetensors" in error and "owlvit-base-patch32" in error
    assert Box(*map(int, box.split(","))).overlap(cats[photos.folder / name]) >= 0.3


@pytest.mark.parametrize(
    ("concepts", "message"),
    [
        ([], "one foveate.Concept or more"),
        ([Concept("Cat", text="a cat"), Concept(" cat", text="a tom")], "two concepts are named 'cat'"),
        ([Concept("cat", unlike=photo())], "'cat' has nothing to go on"),
        ([Concept(" ", photo())], "needs a name"),
        ([Concept("a\x00b", photo())], "printable"),
        ([Concept("cat", "nowhere.jpg")], "the concept 'cat': .*nowhere.jpg"),
        ([Concept("cat", Example(photo(), (9000, 0, 5, 5)))], "the concept 'cat': the box"),
    ],
)
def test_a_bad_concept_is_named(photos, concepts, message):
    with pytest.raises(foveate.InputError, match=message):
        photos.label(concepts)


def test_a_model_without_a_grid_cannot_label(classic):
    with pytest.raises(foveate.InputError, match="Use dinov2-siglip"):
        classic.label([Concept("cat", photo())])


async def test_a_cancelled_labelling_leaves_no_task(photos, truth, labels):
    begun = asyncio.Event()
    task = asyncio.create_task(photos.alabel([concept(truth, "cat")], lambda done, total: total > 1 and begun.set()))
    await begun.wait()
    task.cancel()
    await asyncio.wait([task])
    assert asyncio.all_tasks() == {asyncio.current_task()}


def test_decisions_stand_and_change_nothing_else_until_they_are_learned_from(photos, truth, labels, tmp_path):
    work = foveate.Labelling(photos, tmp_path / "labels.json")
    for label in ("cat", "cup"):
        work.add(concept(truth, label))
    first = work.learn().found
    rejected, moved, relabelled, *_ = (f for f in first if f.label == "cat" and f.accepted and not f.confirmed)
    work.decide(rejected, False)
    assert [each.id for each in set(first) ^ set(work.labels().found)] == [rejected.id] * 2
    work.decide(moved, True, box=(5, 5, 40, 40))
    work.decide(relabelled, True, label="CUP")
    decided = [each for each in work.labels().found if each.confirmed]
    again = foveate.Labelling(photos, work.file).learn().found
    assert [each for each in again if each.confirmed] == decided and len(decided) == 7
    for was in (rejected, moved, relabelled):
        assert not any(
            f.path == was.path and f.box.overlap(was.box) > 0.7 for f in again if f.label == "cat" and not f.confirmed
        )


def test_a_scenario_scores_boxes_against_the_number_of_examples(photos, truth, labels, tmp_path):
    rows = [f"{path.name},{label},{box}" for label in ("cat", "cup") for path, box in truth[label].items()]
    (tmp_path / "truth.csv").write_text("\n".join(["file,label,x,y,w,h", *rows]))
    scenario = {
        "task": "label",
        "images": photos.folder,
        "truth": tmp_path / "truth.csv",
        "sweep": {"examples": [1, 3]},
    }
    summary = foveate.run(scenario, tmp_path / "out")
    assert [each["label"] for each in summary["configurations"]] == ["examples=1", "examples=3"]
    assert all(each["metrics"]["ap50"]["mean"] > 0.9 for each in summary["configurations"])
    assert summary["data"]["cases"] == 2 and (tmp_path / "out/figures/examples.svg").exists()
