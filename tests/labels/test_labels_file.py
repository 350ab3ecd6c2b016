import hashlib
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageEnhance

import foveate
from foveate.labels.review import Decision
from tests.helpers import ROOT, cli, clutter, heic_turned_by_exif
from tests.labels.conftest import NAMES, facts

ADDING = """
import sys, foveate
from foveate.labels.review import Decision
folder, index, row, count = sys.argv[1:]
work = foveate.Labelling(foveate.Collection(folder, index, "classic"))
sha256 = work.labels().found[0].digest.hex()
for x in range(int(count)):
    work.replace(sha256, None, None, Decision("no", (x % 300, int(row), 9, 9), True))
    print(x, flush=True)
"""


def adding(album, row, count):
    arguments = [sys.executable, "-c", ADDING, album.folder, album.index, str(row), str(count)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)


def test_it_outlasts_new_names_prune_and_a_deleted_index(album, work, tmp_path):
    before = facts(work.labels())
    assert not work.file.is_relative_to(album.folder) and "猫" in work.file.read_text(encoding="utf-8")
    (album.folder / "a.jpg").rename(tmp_path / "away.jpg")
    album.update()
    album.prune()
    assert facts(work.labels()) == before[1:] and work.absent() == ["a.jpg"]
    (tmp_path / "away.jpg").rename(album.folder / "a renamed.jpg")
    album.close()
    shutil.rmtree(album.index)
    with foveate.Collection(album.folder.rename(tmp_path / "moved"), model="classic") as moved:
        moved.update()
        assert facts(foveate.Labelling(moved).labels()) == [("a renamed.jpg", *before[0][1:]), *before[1:]]


def test_boxes_follow_a_retouched_photo_and_not_another_of_its_name(album, work):
    before = facts(work.labels())
    with Image.open(album.folder / "a.jpg") as image:
        brighter = ImageEnhance.Brightness(image).enhance(1.05)
    brighter.save(album.folder / "a.jpg")
    clutter(9, (320, 240)).save(album.folder / "sub/a.png")
    album.update()
    after = facts(work.labels())
    assert after[0][:-1] == before[0][:-1] and after[1:] == before[2:] and work.absent() == ["sub/a.png"]


def test_a_copied_folder_keeps_its_labels_file_whatever_then_becomes_of_its_photos(album, tmp_path):
    foveate.Labelling(album).add(foveate.Concept("outside", clutter(7)))
    with foveate.Collection(shutil.copytree(album.folder, tmp_path / "copy"), model="classic") as copy:
        assert foveate.Labelling(copy).file == foveate.Labelling(album).file
        shutil.rmtree(copy.folder / "sub")
        (copy.folder / "a.jpg").unlink()
        assert foveate.Labelling(copy).file == foveate.Labelling(album).file


def test_a_concept_with_no_example_left_is_named_and_the_others_go_on(work):
    work.decide(work.labels().found[0], False)
    assert list(work.concepts()) == [2, 3] and "nothing to go on for 'no'" in work.warning


def test_an_example_from_outside_is_kept_in_the_file(work, tmp_path):
    clutter(5, (3000, 2000)).save(outside := tmp_path / "outside.jpg")
    work.add(foveate.Concept("outside", foveate.Example(outside, (1000, 1000, 200, 100))))
    outside.unlink()
    ((image, box),) = foveate.Labelling(work.photos).concepts()[4].examples
    assert image.startswith(b"\xff\xd8") and abs(box.w / box.h - 2) < 0.05
    assert work.file.stat().st_size < 200_000


def test_processes_and_threads_lose_no_decision(album, work):
    sha256 = work.labels().found[0].digest.hex()
    with adding(album, 1, 40) as one, adding(album, 2, 40) as other, ThreadPoolExecutor(2) as threads:
        one.stdout.readline()
        list(threads.map(lambda x: work.replace(sha256, None, None, Decision("no", (x, 3, 9, 9), True)), range(40)))
        assert one.wait() == other.wait() == 0
    assert len(work.labels().found) == 3 + 120


def test_a_kill_loses_nothing_that_was_saved(album, work):
    with adding(album, 1, 10**6) as process:
        for _ in range(25):
            process.stdout.readline()
        process.kill()
        saved = 25 + len(process.stdout.readlines())
    assert len(work.labels().found) - 3 in (saved, saved + 1)


def test_a_stale_decision_is_refused(work):
    found = work.labels().found[0]
    foveate.Labelling(work.photos).decide(found, False)
    with pytest.raises(foveate.InputError, match="changed in another tab or program"):
        work.decide(found, True, box=(1, 1, 50, 50))
    assert not work.labels().found[0].accepted


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer format 4"),
        (lambda text: text.replace('"verdict"', '"note":1,"verdict"'), r"damaged \(images.0.boxes.0.note"),
        (lambda text: text.replace('"concept":2', '"concept":9'), "concept 9, which is not listed"),
        (lambda text: text.replace("=1+1", "NO"), "2 concepts have the name 'no'"),
        (lambda text: json.dumps({"images": []}), "no foveate labels file"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left(work, damage, message):
    work.file.write_text(text := damage(work.file.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(foveate.InputError, match=f"{work.file.name} .*{message}"):
        work.add(foveate.Concept("new", work.photos.folder / "a.jpg"))
    assert work.file.read_text(encoding="utf-8") == text


def test_a_refused_concept_changes_nothing(work):
    text = work.file.read_bytes()
    for concept, message in [
        (foveate.Concept("NO", work.photos.folder / "a.jpg"), "already a concept named 'no'"),
        (foveate.Concept("new"), "nothing to go on"),
        (foveate.Concept("new", [work.photos.folder / "a.jpg", "nowhere.jpg"]), "nowhere.jpg"),
    ]:
        with pytest.raises(foveate.InputError, match=message):
            work.add(concept)
    with pytest.raises(foveate.InputError, match="already a concept"):
        work.change(NAMES[1], name="No")
    with pytest.raises(foveate.InputError, match="will not be overwritten"):
        foveate.export(work.labels(), work.file)
    assert work.file.read_bytes() == text


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_released_format_opens_whole_as_notepad_saves_it(album, tmp_path, version):
    stored = (ROOT / f"tests/data/labels-{version}.json").read_text(encoding="utf-8")
    (file := tmp_path / "labels.json").write_text(stored, encoding="utf-8-sig", newline="\r\n")
    expected = stored.replace('"look"', '"fingerprint"').replace(f'"version": {version}', '"version": 3')
    assert foveate.Labelling(album, file).ledger().text() == expected


def boxed(folder):
    with foveate.Collection(folder, model="classic") as photos:
        work = foveate.Labelling(photos)
        photos.update()
        return {each.path.name: (each.label, each.box) for each in work.labels().found}


def label_one(folder, name, label, box):
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        (work := foveate.Labelling(photos)).add(foveate.Concept(label, foveate.Example(folder / name, box)))
        return work.file


def tag(file):
    file.write_bytes(file.read_bytes()[:2] + b"\xff\xfe\x00\x07hello" + file.read_bytes()[2:])


@pytest.mark.parametrize("step", [4, 60])
def test_boxes_stay_with_an_archived_frame_and_skip_the_later_one_of_its_name(folder, tmp_path, step):
    def film(x):
        (frame := clutter(0)).paste("navy", (x, 200, x + 12, 236))
        frame.save(folder / "0001.jpg")

    film(300)
    label_one(folder, "0001.jpg", "walker", box := (300, 200, 12, 36))
    folder.rename(tmp_path / "archive")
    folder.mkdir()
    film(300 + step)
    for _ in range(2):
        assert (boxed(folder), boxed(tmp_path / "archive")) == ({}, {"0001.jpg": ("walker", box)})


def test_a_folder_and_its_copy_keep_their_boxes_whichever_is_tagged(album, work, tmp_path):
    before, copy = boxed(album.folder), shutil.copytree(album.folder, tmp_path / "copy")
    for file in (copy / "turned.jpg", copy / "a.jpg", album.folder / "a.jpg", copy / "a.jpg"):
        tag(file)
        tag(copy / "turned.jpg")
        assert boxed(copy) == boxed(album.folder) == before


def test_a_tagged_photo_keeps_its_boxes_though_a_backup_has_its_old_bytes(album, work):
    before = boxed(album.folder)
    for backup in ("a.jpg_original", "backup of a.jpg"):
        shutil.copy(album.folder / "a.jpg", album.folder / backup)
    tag(album.folder / "a.jpg")
    assert boxed(album.folder) == before | {"backup of a.jpg": before["a.jpg"]}


def test_an_archived_folder_is_known_after_its_successor_has_been_labelled_too(folder, tmp_path):
    for seed, name in enumerate(("old", "new")):
        folder.mkdir(exist_ok=True)
        clutter(seed).save(folder / "1.jpg")
        label_one(folder, "1.jpg", name, (10, 10, 50, 50))
        if name == "old":
            folder.rename(tmp_path / "archive")
    assert [boxed(each)["1.jpg"][0] for each in (tmp_path / "archive", folder)] == ["old", "new"]


def test_two_folders_that_swap_names_keep_their_own_labels(tmp_path):
    for seed, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        clutter(seed).save(tmp_path / name / "1.jpg")
        label_one(tmp_path / name, "1.jpg", name, (10, 10, 50, 50))
    for expected in ("ba", "ab"):
        for old, new in ("ac", "ba", "cb"):
            (tmp_path / old).rename(tmp_path / new)
        assert "".join(boxed(tmp_path / name)["1.jpg"][0] for name in "ab") == expected


@pytest.mark.parametrize(("orientation", "upright"), [(6, (180, 10, 40, 30)), (3, (280, 180, 30, 40))])
def test_boxes_that_were_drawn_on_a_heic_while_it_lay_on_its_side_turn_with_it(folder, orientation, upright):
    (folder / "a.heic").write_bytes(heic_turned_by_exif(clutter(0, (320, 240)), 1))
    file = label_one(folder, "a.heic", "thing", (10, 20, 30, 40))
    (folder / "a.heic").write_bytes(content := heic_turned_by_exif(clutter(0, (320, 240)), orientation))
    (image,) = (stored := json.loads(file.read_text()))["images"]
    image |= {"look": image.pop("fingerprint"), "sha256": hashlib.sha256(content).hexdigest()}
    del image["boxes"][0]["fingerprint"]
    file.write_text(json.dumps(stored | {"version": 1}))
    for _ in range(2):
        assert boxed(folder) == {"a.heic": ("thing", upright)}


def test_the_command_says_what_is_missing_before_any_work(folder, tmp_path):
    (tmp_path / "busy").mkdir()
    (tmp_path / "busy/notes.txt").touch()
    (table := tmp_path / "examples.csv").write_text("file,label\n")
    for arguments, message in [
        ((), "there are no concepts"),
        (("--from", table, "--export", tmp_path / "busy"), "holds what foveate did not write"),
        (("--from", table, "--export", table), "is an input"),
    ]:
        done = cli("label", folder, *arguments)
        assert done.returncode == 2 and message in done.stderr
