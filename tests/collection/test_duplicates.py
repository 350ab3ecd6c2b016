import json
import shutil

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageEnhance

import foveate
from tests.helpers import cli, noise, photo, write_video


def captioned(picture):
    draw = ImageDraw.Draw(picture := picture.copy())
    draw.rectangle((0, 400, 640, 480), fill="black")
    draw.text((30, 420), "What a day that was", font_size=40)
    return picture


@pytest.fixture(scope="module")
def library(tmp_path_factory, demo):
    (folder := tmp_path_factory.mktemp("library") / "photos").mkdir()
    first, second = (Image.open(shutil.copy(demo.folder / f"scene-00{n}.jpg", folder / f"{n}.jpg")) for n in (1, 2))
    copies = {
        "saved.webp": first,
        "half.jpg": first.resize((320, 240)),
        "crop.png": first.crop((90, 10, 600, 400)),
        "bright.jpg": ImageEnhance.Brightness(first).enhance(1.25),
        "caption.jpg": captioned(first),
    }
    moved = second.copy()
    moved.paste(photo("badge").resize((60, 60)), (290, 210))
    shots = {
        "turned.jpg": second.rotate(1.5, Image.Resampling.BICUBIC),
        "moved.jpg": moved,
        "left.jpg": photo("grass").crop((0, 0, 400, 400)),
        "right.jpg": photo("grass").crop((12, 0, 412, 400)),
    }
    for name, picture in (copies | shots).items():
        picture.save(folder / name)
    for second_of_the_burst in (1, 2):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:01:01 10:00:0{second_of_the_burst}"
        photo("cup").save(folder / f"burst-{second_of_the_burst}.jpg", exif=exif)
    shutil.copy(folder / "2.jpg", folder / "2 copy.jpg")
    write_video(folder / "clip.mp4", [first.resize((64, 48))])
    shutil.copy(folder / "clip.mp4", folder / "clip again.mp4")
    with foveate.Collection(folder, model="dinov2") as photos:
        photos.update()
        yield photos


def test_copies_are_grouped_best_first_and_other_shots_are_not(library):
    edits, exact, videos = ([path.name for path in group] for group in library.duplicates())
    assert edits == ["1.jpg", "saved.webp", "bright.jpg", "caption.jpg", "crop.png", "half.jpg"]
    assert (exact, videos) == (["2.jpg", "2 copy.jpg"], ["clip.mp4", "clip again.mp4"])


def test_the_command_lists_them_and_deletes_nothing(library):
    before = sorted(library.folder.iterdir())
    done = cli("duplicates", "photos", "--model", "dinov2", "--paths", "--no-videos", cwd=library.folder.parent)
    assert len(done.stdout.splitlines()) == 6 and "photos/2.jpg" not in done.stdout and "in 2 groups" in done.stderr
    assert len(json.loads(cli("duplicates", library.folder, "--model", "dinov2", "--json").stdout)["groups"]) == 3
    assert sorted(library.folder.iterdir()) == before


def test_no_group_rests_on_a_link_or_on_a_file_that_has_since_changed(folder):
    for seed, name in enumerate(("linked", "edited")):
        noise(seed).save(folder / f"{name} original.png")
    (folder / "a.png").symlink_to(folder / "linked original.png")
    shutil.copy(folder / "edited original.png", folder / "b.png")
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        assert [[path.stem for path in group] for group in photos.duplicates()] == [["edited original", "b"]]
        noise(5).save(folder / "edited original.png")
        assert photos.duplicates() == []
