import io
import os
import subprocess
import sys
from fractions import Fraction
from importlib.resources import files
from pathlib import Path
from typing import ClassVar

import av
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageDraw

import foveate
from foveate.core.errors import MissingWeightsError

pillow_heif.register_heif_opener()
ROOT = Path(__file__).parents[1]
READERS = ROOT / ".venv-readers/bin/python"
COLOURS = {"r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255), "y": (255, 255, 0)}


def same_colour(a, b):
    return (a[:, None] == b[None]).all(axis=2).astype(float)


class Beads:
    """A model small enough to follow by hand: each pixel of a one-row image is a FOA, 100 ms after the last."""

    terms: ClassVar = {"colour": same_colour, "texture": same_colour}

    def scanpath(self, picture):
        count = picture.size[0]
        x = np.arange(count)
        return foveate.Scanpath(
            picture.size,
            fire_ms=100.0 * (x + 1),
            centres=np.column_stack([x + 0.5, np.full(count, 0.5)]),
            extents=np.column_stack([x, 0 * x, 0 * x + 1, 0 * x + 1]),
            descriptors=picture.view((count, 1))[0],
        )

    def vectors(self, descriptors):
        return descriptors / np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1)


class TwoLayers(Beads):
    first, pending = Beads(), False
    incidental = ("pending",)

    def describe(self, picture, path):
        if self.pending:
            raise MissingWeightsError("they are on their way")
        return path.descriptors

    def scanpath(self, picture):
        path = self.first.scanpath(picture)
        return path.extended(path.descriptors)


def beads(letters):
    return Image.fromarray(np.array([[COLOURS[letter] for letter in letters]], np.uint8))


def bead_collection(folder, *strings):
    for letters in strings:
        beads(letters).save(folder / f"{letters}.png")
    collection = foveate.Collection(folder, folder.parent / "index", Beads())
    collection.update()
    return collection


def photo(name="cat"):
    with Image.open(files("foveate.demo") / "photos" / f"{name}.jpg") as image:
        return image.convert("RGB")


def noise(seed, size=(48, 32)):
    coarse = np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def clutter(seed, size=(640, 480)):
    """A picture that is full of corners, and shares none with that of another seed."""
    rng, image = np.random.default_rng(seed), Image.new("RGB", size, "grey")
    for centre in rng.uniform(0, size, (size[0] * size[1] // 1500, 2)):
        corners = (centre + rng.uniform(-50, 50, (3, 2))).ravel().tolist()
        ImageDraw.Draw(image).polygon(corners, fill=tuple(rng.integers(256, size=3).tolist()))
    return image


def encoded(image, form="JPEG", **options):
    image.save(out := io.BytesIO(), form, **options)
    return out.getvalue()


def write_video(file, frames, times=None, codec="libx264", turned=False, sound=False, **tags):
    """Ten frames a second, unless `times` are given. `turned` stores them on their side, as a phone does."""
    frames = [frame.transpose(Image.Transpose.ROTATE_90) for frame in frames] if turned else frames
    with av.open(file, "w") as container:
        container.metadata.update(tags)
        options = {"g": "4", "bf": "0" if codec == "mjpeg" else "2"} | (
            {"deadline": "realtime"} if "vp" in codec else {}
        )
        stream = container.add_stream(codec, rate=10, options=options)
        stream.codec_context.width, stream.codec_context.height = frames[0].size
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if turned:
            stream.set_display_rotation(-90)
        if sound:
            audio, silence = container.add_stream("aac", 8000), np.zeros((2, 800 * len(frames)), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, "fltp", "stereo")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux([*audio.encode(samples), *audio.encode()])
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = round(10 * times[number]) if times else number, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def exif_with(tags=None, **shot):
    """The tags of the exposure are given by name, and any others by number."""
    exif = Image.Exif()
    exif.update(tags or {})
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in shot.items()})
    return exif


def heic_turned_by_exif(stored, orientation, **shot):
    """As some phones write it, with no turn in the container. pillow-heif would add one, so the tag is patched in."""
    plain, turned = (exif_with({ExifTags.Base.Orientation: each}, **shot).tobytes() for each in (1, orientation))
    pillow_heif.encode("RGB", stored.size, stored.tobytes(), out := io.BytesIO(), exif=plain, quality=95)
    assert plain[6:] in out.getvalue()
    return out.getvalue().replace(plain[6:], turned[6:])


def python(code, *arguments, **environment):
    """What a fresh interpreter prints."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def names(result):
    return [hit.path.stem for hit in result.hits]


def command(*arguments):
    return [sys.executable, "-m", "foveate", *map(str, arguments)]


def cli(*arguments, cwd=None, **environment):
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        errors="surrogateescape",
        cwd=cwd,
        env=os.environ | environment,
        timeout=200,
    )
