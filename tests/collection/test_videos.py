import csv
import json
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import foveate
from foveate import Box, Frame
from foveate.imaging.pictures import open_picture
from foveate.imaging.video.reader import Video
from foveate.models.classic import Classic
from tests.helpers import cli, clutter, exif_with, photo, write_video

SIZE = (320, 240)


def panning(seed, count):
    wide = clutter(seed, (SIZE[0] + 3 * count, SIZE[1]))
    return [wide.crop((3 * step, 0, 3 * step + SIZE[0], SIZE[1])) for step in range(count)]


def indexed(folder, model="classic", **options):
    photos = foveate.Collection(folder, folder.parent / "index", model, **options)
    return photos, photos.update()


def sampled(photos, name):
    frames = photos._layer.catalogue.frames(photos.contents()[photos.folder / name])
    return [round(frame.time, 2) for frame in frames]


def test_a_video_is_sampled_by_time_and_at_cuts_and_not_where_it_repeats(folder):
    still, rng = np.asarray(clutter(2, SIZE), int), np.random.default_rng(0)
    noisy = [Image.fromarray((still + rng.integers(-6, 7, still.shape)).clip(0, 255).astype("u1")) for _ in range(60)]
    write_video(folder / "clip.mp4", [*panning(1, 25), *noisy])
    photos, report = indexed(folder)
    assert sampled(photos, "clip.mp4") == [0, 1, 2, 2.5] and (report.added, report.encoded) == (1, 1)
    hit = photos.search(clutter(2, SIZE), top=1).hits[0]
    assert (hit.time, hit.span) == (2.5, (2.5, 8.5))
    assert photos.update().unchanged == 1


@pytest.fixture(scope="module")
def reel(tmp_path_factory):
    """A cat is shown from 0 to 3 seconds and from 5 to 7, in a video that a phone stored on its side."""
    (folder := tmp_path_factory.mktemp("reel") / "photos").mkdir()
    frames = [photo("gravel").resize((480, 360))] * 70
    for number in (*range(30), *range(50, 70)):
        frames[number] = photo("grass" if number < 30 else "brick").resize((480, 360))
        frames[number].paste(photo("cat").resize((180, 120)), (20 + 3 * number, 40))
    write_video(folder / "reel.mov", frames, turned=True, creation_time="2021-06-15T12:00:00Z")
    return indexed(folder, "dinov2-siglip2")[0]


def test_one_file_gives_each_moment_with_an_upright_box(reel):
    for options in (
        {"query": photo("cat"), "box": (0, 0, *photo("cat").size), "refine": 2},
        {"text": "a cat", "refine": 2},
    ):
        hits = sorted(reel.search(top=None, **options).hits, key=lambda hit: hit.time)
        assert np.allclose([hit.span for hit in hits], [(0, 3), (5, 7)], atol=0.01)
        assert all(
            hit.size == (480, 360) and hit.box.overlap(Box(20 + 30 * hit.time, 40, 180, 120)) > 0.5 for hit in hits
        )


def test_a_moment_is_whole_even_if_one_hit_is_asked_for_and_can_be_rejected(reel):
    options = {"text": "a cat", "top": 1, "coordinator": {"wake": 1, "wake_per_hit": 1}}
    (first,) = reel.search(**options).hits
    (second,) = reel.search(
        unlike=foveate.Example(Frame(first.path, first.time), (0, 200, 99, 99)), text="a cat", top=1
    ).hits
    assert {tuple(np.round(hit.span)) for hit in (first, second)} == {(0, 3), (5, 7)}


def test_exports_and_listings_carry_the_time(reel, tmp_path):
    options = ("--text", "a cat", "--all", "--refine", 0, "--index", reel.index, "--after", "2021", "--before", "2022")
    done = cli("search", reel.folder, *options, "--export", tmp_path / "hits.csv", "--html", tmp_path / "hits.html")
    rows = list(csv.DictReader((tmp_path / "hits.csv").read_text().splitlines()))
    assert {(round(float(row["start"])), round(float(row["end"]))) for row in rows} == {(0, 3), (5, 7)}
    assert "(0:05.0 to 0:07.0)" in done.stdout and (tmp_path / "hits.html").read_text().count("<image") == 2


@pytest.mark.parametrize("suffix", ["mkv", "ts", "mp4"])
def test_times_come_from_timestamps_and_any_frame_can_be_sought(tmp_path, suffix):
    times = [0, 0.1, 0.2, 3, 9, 9.5, 20, 20.1]
    write_video(
        file := tmp_path / f"clip.{suffix}", [Image.new("RGB", (64, 48), (30 * n,) * 3) for n in range(8)], times
    )
    with Video(file) as video:
        assert [round(each.time, 2) for each in video.frames()] == times and video.loss is None
    shades = [open_picture(Frame(file, time)).view((1, 1))[0, 0, 0] for time in times]
    assert np.allclose(shades, range(0, 240, 30), atol=4)


def test_bad_frames_are_lost_alone_and_reported(folder):
    write_video(file := folder / "clip.avi", panning(1, 40), codec="mjpeg")
    with av.open(file) as container:
        packet = [each for each in container.demux() if each.size][12]
    content = bytearray(file.read_bytes())
    content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    file.write_bytes(content)
    photos, report = indexed(folder)
    assert sampled(photos, "clip.avi") == [0, 1, 2, 3]
    assert report.skipped == photos.update().skipped == [(file, "1 of its frames is damaged. The rest is indexed")]
    found = foveate.explore(file, model="classic", explorer="random", budget=1)
    assert len(found.fixations) == 39 and found.skipped == [(file, "1 of its frames is damaged")]


def test_what_is_no_video_is_skipped_with_its_reason_or_passed_over(folder):
    with av.open(folder / "sound.mp4", "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f"), "fltp", "mono")
        sound.sample_rate, sound.time_base = 8000, Fraction(1, 8000)
        container.mux([*stream.encode(sound), *stream.encode()])
    write_video(folder.parent / "elsewhere.mkv", panning(0, 2))
    (folder / "list.mp4").write_text("ffconcat version 1.0\nfile ../elsewhere.mkv\n")
    (folder / "code.ts").write_text("Greeting: string = 'hello';\n" * 50)
    photos, report = indexed(folder)
    assert not photos.images()
    assert [(path.name, reason[:17]) for path, reason in report.skipped] == [
        ("list.mp4", "it is not a video"),
        ("sound.mp4", "it has no picture"),
    ]


def test_a_live_photo_is_listed_once_whichever_half_comes_first(folder):
    write_video(folder / "IMG_1.MOV", panning(1, 25))
    write_video(folder / "talk.mp4", panning(1, 60))
    photos = indexed(folder)[0]
    for name in ("img_1.jpg", "talk.jpg"):
        panning(1, 25)[12].resize((640, 480)).save(folder / name)
    for _ in range(2):
        assert not photos.update().skipped
        assert [path.name for path in photos.images()] == ["img_1.jpg", "talk.jpg", "talk.mp4"]
    (folder / "img_1.jpg").unlink()
    photos.update()
    assert photos.images()[0].name == "IMG_1.MOV"


@pytest.mark.parametrize(("seed", "taken"), [(2, None), (1, "2017:03:16 12:00:00")], ids=["other scene", "other day"])
def test_a_short_video_that_only_shares_a_stills_name_is_indexed_and_read_once(folder, monkeypatch, seed, taken):
    write_video(folder / "IMG_1.MOV", panning(1, 25), creation_time="2023-06-10T19:30:00Z")
    panning(seed, 25)[12].save(folder / "IMG_1.JPG", exif=exif_with(DateTimeOriginal=taken or ""))
    photos = indexed(folder)[0]
    monkeypatch.setattr(av, "open", None)
    assert (len(photos.images()), photos.update().unchanged) == (2, 2)


def test_our_own_error_is_not_blamed_on_a_file_or_remembered(folder, monkeypatch):
    write_video(folder / "clip.mp4", panning(1, 5))
    with monkeypatch.context() as patch:
        patch.setattr(av, "open", lambda: None)
        ((_, reason),) = indexed(folder)[1].skipped
    assert "damaged" not in reason and "foveate or one of its libraries" in reason and "TypeError" in reason
    assert indexed(folder)[1].encoded == 1


def test_videos_can_be_left_out_and_are_not_lost_by_that(folder):
    write_video(folder / "clip.mp4", panning(1, 5))
    clutter(1, SIZE).save(folder / "still.jpg")
    without, report = indexed(folder, videos=False)
    assert report.encoded == 1 and indexed(folder)[1].encoded == 1
    assert without.update().removed == without.prune() == 0
    both = indexed(folder)[0]
    results = both.search(clutter(1)), both.search(clutter(1), videos=False), without.search(clutter(1))
    assert [len(result.hits) for result in results] == [2, 1, 1]


def test_indexing_resumes_within_a_video(folder):
    class Counting(Classic):
        seen = 0
        lock = threading.Lock()

        def scanpath(self, picture):
            with self.lock:
                type(self).seen += 1
            return super().scanpath(picture)

    def interrupt(done, total):
        if done >= 8:
            raise KeyboardInterrupt

    write_video(folder / "long.mp4", panning(1, 120))
    with foveate.Collection(folder, model=Counting(), threads=1) as photos:
        with pytest.raises(KeyboardInterrupt):
            photos.update(interrupt)
        first = Counting.seen
        photos.update()
        assert len(sampled(photos, "long.mp4")) == 12 and first >= 8 and Counting.seen - first <= 5


def test_explore_takes_a_step_and_gives_intervals_and_an_export(reel, tmp_path):
    arguments = "--target", tmp_path / "cat.png", "--box", "20,40,180,120", "--step", 1, "--threads", 2, "--budget", 2
    Image.fromarray(open_picture(Frame(video := reel.folder / "reel.mov")).view((480, 360))).save(tmp_path / "cat.png")
    lines = cli("explore", video, *arguments, "--export", tmp_path / "finds.json").stdout.splitlines()
    assert "frame 10 at 0:01.0: 1 found" in lines[2]
    assert lines[-1].endswith("found from 0:00.0 to 0:02.0, 0:05.0 to 0:06.0")
    images = json.loads((tmp_path / "finds.json").read_text())["images"]
    assert [(image["time"], image["span"]) for image in images[2:4]] == [(2, [0, 2]), (5, [5, 6])]
