import json
import logging

import numpy as np
import pytest

import foveate
from foveate import Box, Concept, Example
from foveate.agents.explore.policies.guided import Guided
from foveate.agents.search.policies.rank_order import RankOrder
from tests.labels.blobs import Blind, Blobs, collection, draw

RED, PINK, BLUE = (230, 30, 30), (230, 30, 75), (30, 30, 230)


def proposed(labels, label=None):
    return [each for each in labels.found if each.accepted and not each.confirmed and label in (None, each.label)]


def right(found, truth):
    return sum(max(map(each.box.overlap, truth[each.path]), default=0) >= 0.5 for each in found)


@pytest.fixture
def squares(folder):
    """Eight photos, each with a red square, a pink one that is nearly red, and a blue one."""
    truth = {}
    for number in range(8):
        red, pink, blue = (Box(20 + 150 * place + 5 * number, 40 + 25 * number, 60, 60) for place in range(3))
        truth[draw(folder / f"{number}.png", [(RED, red), (PINK, pink), (BLUE, blue)])] = [red]
    return collection(folder), truth


def examples(truth, count=2):
    return [Example(file, boxes[0]) for file, boxes in list(truth.items())[:count]]


def test_the_rest_of_a_finished_photo_teaches_what_the_thing_is_not(squares):
    photos, truth = squares
    open_ended = proposed(photos.label([Concept("red", examples(truth, 3))]))
    finished = photos.label([Concept("red", examples(truth, 3), finished=list(truth)[:3])])
    assert len(open_ended) > right(open_ended, truth) == 5
    assert len(proposed(finished)) == right(proposed(finished), truth) == 5
    assert [photo.path for photo in finished.finished] == list(truth)[:3]
    assert all(each.confirmed for each in finished.found if each.path in list(truth)[:3])


def test_finishing_hides_the_proposals_at_once_and_can_be_taken_back(squares, tmp_path):
    photos, truth = squares
    work, last = foveate.Labelling(photos, tmp_path / "labels.json"), list(truth)[-1]
    work.add(Concept("red", examples(truth)))
    before = work.learn().found
    work.finish(last.name)
    assert [photo.path for photo in foveate.Labelling(photos, work.file).labels().finished] == [last]
    assert work.labels().found == [each for each in before if each.path != last] != before
    work.finish(last, False)
    assert work.labels().found == before and not work.labels().finished
    with pytest.raises(foveate.InputError, match="no photo of the index"):
        work.finish("nowhere.png")


def test_a_photo_is_not_finished_for_a_concept_that_comes_later(squares, tmp_path):
    photos, truth = squares
    work, first = foveate.Labelling(photos, tmp_path / "labels.json"), next(iter(truth))
    work.add(Concept("red", examples(truth)))
    work.finish(first)
    work.add(Concept("blue", Example(photos.folder / "1.png", (325, 65, 60, 60))))
    labels = work.learn()
    assert not labels.finished and [each.label for each in proposed(labels) if each.path == first] == ["blue"]
    work.remove("BLUE")
    assert [photo.path for photo in work.labels().finished] == [first] and work.labels().classes == {"red": 1}
    work.add(Concept("new", Example(first, (170, 40, 60, 60))))
    assert not proposed(work.labels(), "new")


def test_boxes_are_drawn_as_the_user_draws_them(squares):
    photos, truth = squares
    loose = {file: [boxes[0].grown(1.5)] for file, boxes in truth.items()}
    found = proposed(photos.label([Concept("red", examples(loose, 4), finished=list(truth)[:4])]))
    assert len(found) == 4 and all(each.box.overlap(loose[each.path][0]) > 0.75 for each in found)


def test_a_box_rejected_for_one_concept_can_be_another(squares):
    photos, truth = squares
    blues = [Example(file, boxes[0].moved(300, 0)) for file, boxes in truth.items()]
    labels = photos.label([Concept("red", examples(truth), unlike=blues[1:]), Concept("blue", blues[0])])
    assert len(proposed(labels, "blue")) == 7


def test_a_concept_that_the_detector_cannot_box_is_told_so(squares, caplog):
    photos, truth = squares
    nothing = Concept("ground", [Example(file, (200, 300, 200, 50)) for file in list(truth)[:2]])
    with caplog.at_level(logging.WARNING, "foveate"):
        labels = photos.label([Concept("red", examples(truth)), nothing])
    (warning,) = labels.warnings
    assert "'ground'" in warning and "Box whole things" in caplog.text and right(proposed(labels, "red"), truth) == 6
    blind = collection(photos.folder, Blind).label([Concept("red", examples(truth))])
    assert not proposed(blind) and "no box on most examples of 'red'" in blind.warnings[0]


def test_an_example_under_four_pixels_is_refused_but_a_speck_in_a_dataset_is_kept(squares, tmp_path):
    photos, truth = squares
    speck, work = Concept("red", Example(photos.folder / "0.png", (5, 5, 3, 40))), foveate.Labelling(photos)
    for refusing in (work.add, photos.label):
        with pytest.raises(foveate.InputError, match="at least 4 pixels"):
            refusing(speck)
    (tmp_path / "boxes.csv").write_text("file,label,x,y,w,h\n0.png,red,5,5,2,2\n0.png,red,20,40,60,60")
    work.load(tmp_path / "boxes.csv")
    labels = work.learn()
    assert sum(each.confirmed for each in labels.found) == 2 and right(proposed(labels), truth) == 7


@pytest.fixture(scope="module")
def specks(tmp_path_factory):
    """Six large photos, each with a cluster of five red squares that are a third of the detector's cell wide."""
    (folder := tmp_path_factory.mktemp("specks") / "photos").mkdir()
    rng, truth = np.random.default_rng(0), {}
    for number in range(6):
        x, y = rng.integers(30, (700, 500)).tolist()
        boxes = [Box(x + 45 * place, y + 40 * (place % 2), 14, 14) for place in range(5)]
        truth[draw(folder / f"{number}.png", [(RED, box) for box in boxes], (960, 720))] = boxes
    first = list(truth)[:2]
    return (
        collection(folder),
        truth,
        [Concept("red", [Example(f, box) for f in first for box in truth[f]], finished=first)],
    )


def test_guided_zooms_where_the_small_things_are(specks):
    photos, truth, concepts = specks
    guided, everywhere = (photos.label(concepts, explorer={"caution": caution}) for caution in (0, 1))
    assert right(proposed(guided), truth) == len(proposed(guided)) >= 19 and right(proposed(everywhere), truth) == 20
    assert 4 <= guided.stats.fixations <= 12 and everywhere.stats.fixations > 100
    assert right(proposed(photos.label(concepts, explorer="random", budget=3)), truth) < 15


def test_the_policy_chooses_the_scale(specks):
    class NoZoom(Guided):
        def magnification(self, spans):
            assert spans == pytest.approx([14 / 40])
            return 1

    photos, truth, concepts = specks
    labels = photos.label(concepts, explorer=NoZoom())
    assert labels.stats.fixations == right(proposed(labels), truth) == 0


@pytest.mark.parametrize("explorer", ["foveated", "random", "centre", "bottom-up", "tde", "tdv"])
def test_every_explorer_can_label(specks, squares, explorer):
    photos, _, concepts = specks
    assert photos.label(concepts, explorer=explorer, budget=2).stats.fixations >= 4
    photos, truth = squares
    assert right(proposed(photos.label([Concept("red", examples(truth))], explorer=explorer)), truth) == 6


def test_an_explorer_that_takes_the_instances_decides_what_is_found(squares):
    class OnlyTheBest:
        takes_instances = True

        def saccade(self, view):
            return view.instances[0].box if view.instances and not view.fixations else None

        def recognise(self, view, fovea):
            return view.instances[:1]

    photos, truth = squares
    found = photos.label([Concept("red", examples(truth))], explorer=OnlyTheBest()).found
    assert sorted(each.path for each in found if not each.confirmed) == list(truth)[2:]


def test_a_photo_may_hold_hundreds(folder):
    boxes = [Box(20 + 50 * column, 20 + 50 * row, 22, 22) for row in range(14) for column in range(18)]
    files = [draw(folder / f"{n}.png", [(RED, box.moved(n, n)) for box in boxes], (960, 720)) for n in range(2)]
    found = proposed(
        collection(folder).label([Concept("red", [Example(files[0], box) for box in boxes], finished=files[0])])
    )
    assert len(found) == right(found, {files[1]: [box.moved(1, 1) for box in boxes]}) == 252


def test_the_coordinators_delay_rations_the_objects(folder):
    class WorstFirst(RankOrder):
        def plan_looks(self, search, agents):
            search.delay(agents, 20 * np.arange(len(agents))[::-1])

    for number in range(300):
        draw(
            folder / f"{number:03}.png",
            [(BLUE if number % 30 else RED, (number % 50, number // 50, 40, 40))],
            (120, 90),
        )
    photos, concept = collection(folder), Concept("red", Example(folder / "000.png", (0, 0, 40, 40)))
    labels = photos.label([concept])
    assert len(proposed(labels)) == 9 and 60 < labels.stats.looks < 120
    assert not proposed(photos.label([concept], coordinator=WorstFirst()))


def test_looks_go_on_for_as_long_as_they_find_the_thing(folder):
    for number in range(300):
        draw(folder / f"{number:03}.png", [(RED, (number % 50, number // 50, 40, 40))], (120, 90))
    shown = [Example(folder / f"{number:03}.png", (number, 0, 40, 40)) for number in range(5)]
    assert len(proposed(collection(folder).label([Concept("red", shown)]))) == 295


def test_kept_objects_are_not_detected_again(squares, monkeypatch):
    photos, truth = squares
    first = photos.label([Concept("red", examples(truth))])
    monkeypatch.setattr(Blobs, "detect", lambda self, pixels: pytest.fail("it ran again"))
    assert photos.label([Concept("red", examples(truth))]).found == first.found


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda objects: list(objects), "must return foveate.Objects"),
        (lambda objects: objects._replace(offsets=np.zeros(99)), "must give arrays of"),
        (lambda objects: objects._replace(boxes=objects.boxes * 96), "fractions of the picture"),
        (lambda objects: objects._replace(embeddings=objects.embeddings * np.nan), "NaN"),
    ],
)
def test_a_detector_that_breaks_its_contract_is_named(squares, change, message):
    class Broken(Blobs):
        def detect(self, pixels):
            return change(super().detect(pixels))

    photos, truth = squares
    with pytest.raises(foveate.ModelError, match=f"Broken.detect .*{message}"):
        collection(photos.folder, Broken).label([Concept("red", examples(truth))])


def coco(file, annotations, count=8):
    images = [{"id": number, "file_name": f"{number}.png"} for number in range(count)]
    boxes = [
        {"id": n, "image_id": image, "category_id": 1, "bbox": box, **more}
        for n, (image, box, more) in enumerate(annotations)
    ]
    file.write_text(json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "red"}]}))
    return file


def finished(work):
    return [photo.path.stem for photo in work.labels().finished]


def test_a_datasets_photos_are_finished_unless_something_in_them_is_left_out(squares, tmp_path):
    photos, _ = squares
    box = [20, 40, 60, 60]
    work = foveate.Labelling(photos, tmp_path / "labels.json")
    work.load(coco(tmp_path / "set.json", [(0, box, {}), (1, box, {"iscrowd": 1}), (2, box, {"score": 0.2})], 4))
    assert finished(work) == ["0", "3"]
    (tmp_path / "examples.csv").write_text("file,label,x,y,w,h\n5.png,red,45,165,60,60")
    (tmp_path / "tensorflow.csv").write_text(
        "filename,width,height,class,xmin,ymin,xmax,ymax\n6.png,480,360,red,50,190,110,250"
    )
    for table in ("examples.csv", "tensorflow.csv"):
        work.load(tmp_path / table)
    assert finished(work) == ["0", "3", "6"]


def test_a_dataset_that_is_mostly_unlabelled_finishes_only_its_boxed_photos(folder, tmp_path):
    for number in range(14):
        draw(folder / f"{number}.png", [(RED, (number, 0, 40, 40))], (120, 90))
    work = foveate.Labelling(collection(folder), tmp_path / "labels.json")
    (note,) = work.load(coco(tmp_path / "set.json", [(0, [0, 0, 40, 40], {})], 14))
    assert finished(work) == ["0"] and "not taken as finished: 13" in note


@pytest.fixture
def half_done(squares, tmp_path):
    """Photo 0 is finished with its box and 7 with none. Photo 1 has a box of the user's; the rest have proposals."""
    photos, truth = squares
    work = foveate.Labelling(photos, tmp_path / "labels.json")
    work.add(Concept("red", examples(truth)))
    work.learn()
    with pytest.raises(foveate.InputError, match="no photo is finished"):
        foveate.export(work.labels(), tmp_path / "none", confirmed=True)
    for name in ("0.png", "7.png"):
        work.finish(name)
    return work


def test_a_confirmed_dataset_holds_the_finished_photos_and_a_lone_file_the_users_boxes(half_done, tmp_path):
    labels = half_done.labels()
    foveate.export(labels, tmp_path / "yolo", format="yolo", confirmed=True)
    texts = {file.name[0]: file.read_text() for file in (tmp_path / "yolo/labels").rglob("*.txt")}
    assert sorted(texts) == ["0", "7"] and texts["0"].count("\n") == 1 and not texts["7"]
    foveate.export(labels, tmp_path / "own.csv", confirmed=True)
    rows = (tmp_path / "own.csv").read_text("utf-8-sig").splitlines()[1:]
    assert [(row[:5], row.rpartition(",")[2]) for row in rows] == [("0.png", "yes"), ("1.png", "no")]


def test_another_export_counts_the_unreviewed_photos_and_keeps_them_out_of_val(half_done, tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "foveate"):
        foveate.export(half_done.labels(), tmp_path / "yolo", format="yolo")
    validating = {file.name[0] for file in (tmp_path / "yolo/images/val").iterdir()}
    assert validating and validating <= {"0", "7"} and "6 of the 8 exported photos" in caplog.text


@pytest.mark.parametrize(("name", "form"), [("set", "yolo"), ("set", "coco"), ("set.json", None)])
def test_an_export_comes_back_with_the_same_photos_finished(half_done, tmp_path, name, form):
    foveate.export(half_done.labels(), tmp_path / name, format=form)
    (again := foveate.Labelling(half_done.photos, tmp_path / "again.json")).load(tmp_path / name)
    assert finished(again) == ["0", "7"]


def test_a_scenario_compares_detectors(squares, tmp_path):
    photos, truth = squares
    rows = [f"{file.name},red,{box}" for file, boxes in truth.items() for box in boxes]
    (tmp_path / "truth.csv").write_text("\n".join(["file,label,x,y,w,h", *rows]))
    study = {
        "task": "label",
        "images": photos.folder,
        "truth": tmp_path / "truth.csv",
        "model": "tests.labels.blobs:Colours",
    }
    study |= {"sweep": {"detector": ["tests.labels.blobs:Blobs", "tests.labels.blobs:Blind"]}}
    study["queries"] = [{"file": file.name, "label": "red", "box": list(truth[file][0])} for file in list(truth)[:2]]
    results = foveate.run(study, tmp_path / "out")["configurations"]
    assert [each["metrics"]["ap50"]["mean"] for each in results] == [1, 0]


def test_a_table_that_does_not_say_yes_or_no_of_a_finished_photo_is_refused(squares, tmp_path):
    (tmp_path / "boxes.csv").write_text("file,label,x,y,w,h,finished\n0.png,red,20,40,60,60,done")
    with pytest.raises(foveate.InputError, match="line 2: `finished` must be yes or no"):
        foveate.Labelling(squares[0]).load(tmp_path / "boxes.csv")
