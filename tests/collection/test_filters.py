import os
import shutil
from datetime import date, datetime

import pytest
from PIL import ExifTags, Image

import foveate
from foveate.store.ann import segments, snapshot
from tests.helpers import cli, names, noise

DATED = {
    "2023/winter/a.jpg": "2023:12:31 23:59:59",
    "2024/Tríp [1]/b.jpg": "2024:06:01 00:00:00",
    "2024/Tríp [1]/day 2/c.jpeg": "2024:08:31 12:00:00",
    "2024/Tríp [1] again/d.jpg": "2024:09:01 00:00:00",
    "e.png": None,
}


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years") / "photos"
    for seed, (name, taken) in enumerate(DATED.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base.DateTimeOriginal: taken} if taken else {})
        noise(seed).save(folder / name, exif=exif)
    os.utime(folder / "e.png", (datetime(2020, 5, 5).timestamp(),) * 2)
    shutil.copy(folder / "2023/winter/a.jpg", folder / "f.jpg")
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        yield photos


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"within": "2024/Tríp [1]"}, "bc"),
        ({"within": ".\\2024\\TRI\u0301P [1]\\"}, "bc"),
        ({"within": "2023"}, "a"),
        ({"within": "*.jpg"}, "abdf"),
        ({"within": "2024/*/*.jpg"}, "bd"),
        ({"within": "**/day ?"}, "c"),
        ({"within": ["e.png", "*/winter"]}, "ae"),
        ({"after": "2024-06-01", "before": "2024-09-01"}, "bc"),
        ({"after": 2024, "before": date(2024, 6, 2)}, "b"),
        ({"after": "2024/9"}, "d"),
        ({"before": "2021"}, "e"),
        ({"after": "2024-08-31 11:00", "within": "*.jp*g"}, "cd"),
    ],
)
@pytest.mark.parametrize("coordinator", ["rank-order", "exhaustive"])
def test_filters_choose_files(years, filters, found, coordinator):
    assert "".join(sorted(names(years.search(noise(9), coordinator=coordinator, **filters)))) == found


def test_a_subfolder_may_be_given_as_a_shell_completes_it(years, monkeypatch):
    monkeypatch.chdir(years.folder.parent)
    for within in ("photos/2023/", years.folder / "2023", "photos/2023/*/*.jpg"):
        assert names(years.search(noise(9), within=within)) == ["a"]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"after": "01/02/2024"}, "after must be a date such as 2024-06-01"),
        ({"before": "2024-02-30"}, "before must be a date"),
        ({"after": "2024", "before": "2023"}, "nothing is both"),
        ({"within": "2025"}, "no file in .* is within 2025"),
        ({"within": ["2025", "2026"]}, "is within 2025 or 2026$"),
        ({"within": "2023", "after": "2024"}, "is within 2023 and after 2024"),
        ({"within": 7}, "a subfolder or a pattern"),
    ],
)
def test_a_filter_that_cannot_be_read_or_matches_nothing_says_so(years, filters, message):
    with pytest.raises(foveate.InputError, match=message):
        years.search(noise(9), **filters)


def test_a_narrow_filter_fills_the_list_with_the_oracles_hits_and_their_usual_scores(folder, monkeypatch):
    for name, value in {"FLAT_TOKENS": 10, "TOKENS_PER_TYPE": 40}.items():
        monkeypatch.setattr(segments, name, value)
    monkeypatch.setattr(snapshot, "SCANNED_TOKENS", 100)
    (folder / "few").mkdir()
    for seed in range(200):
        noise(seed).save(folder / ("" if seed % 25 else "few") / f"{seed}.png")
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        everything = photos.search(noise(3), (8, 8, 24, 16), top=200, coordinator="exhaustive").hits
        few = photos.search(noise(3), (8, 8, 24, 16), top=5, within="few")
    oracle = [hit for hit in everything if hit.path.parent.name == "few"][:5]
    assert [hit.path for hit in few.hits] == [hit.path for hit in oracle] and few.stats.agents_woken <= 8
    assert [hit.score for hit in few.hits] == pytest.approx([hit.score for hit in oracle], abs=1e-5)


def test_several_folders_are_one_search_whose_matches_can_be_piped_and_copied(folder, tmp_path):
    (other := tmp_path / "-other").mkdir()
    for place, seeds in {folder: (0, 1), other: (0, 2)}.items():
        for seed in seeds:
            noise(seed).save(place / f"{seed} new\nline.png", compress_level=int(place == other))
    (out := tmp_path / "out").mkdir()
    (out / "0 new\nline.png").write_text("mine")
    search = "search", "photos", folder / "0 new\nline.png", "--also=-other", "--model", "classic", "--min-score", 0.99
    for copied in (2, 0):
        done = cli(*search, "-0", "--copy-to", "out", cwd=tmp_path)
        assert sorted(done.stdout.split("\0")) == ["", "./-other/0 new\nline.png", "photos/0 new\nline.png"]
        assert f"Copied {copied} new" in done.stderr
    assert sorted(file.name[10:] for file in out.iterdir()) == [" (2).png", " (3).png", ".png"]
    assert (out / "0 new\nline.png").read_text() == "mine"
    assert "among the photos" in cli(*search, "--copy-to", "photos/out", cwd=tmp_path).stderr


def test_a_filter_need_match_in_only_one_of_several_folders(years, classic):
    assert names(foveate.search_together([classic, years, years], noise(9), within="2023")) == ["a"]


def test_a_notebook_shows_pictures_and_keeps_names_as_text(folder):
    noise(0).save(folder / "<b>.png")
    with foveate.Collection(folder, model="classic") as photos:
        photos.update()
        shown = photos.search(noise(0), (4, 4, 20, 20))._repr_html_()
    assert shown.count('<img src="data:image/jpeg') == 1 and "&lt;b&gt;.png" in shown and "left: " in shown


def test_the_shell_completes_commands_and_options():
    asked = {"_FOVEATE_COMPLETE": "complete_bash", "COMP_WORDS": "foveate search photos --wi", "COMP_CWORD": "3"}
    assert cli(**asked).stdout.split() == ["--without", "--within"]
    assert cli(**asked | {"COMP_WORDS": "foveate dup", "COMP_CWORD": "1"}).stdout.split() == ["duplicates"]
