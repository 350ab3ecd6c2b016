import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

import foveate
from foveate.imaging.pictures import open_picture
from tests.helpers import encoded, photo

T = Image.Transpose
# How a camera stores an upright picture under each orientation.
STORED = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}
UPRIGHT = photo().resize((160, 120))


def error(content, expected=UPRIGHT, size=None):
    picture = open_picture(content)
    assert picture.size == expected.size
    size = size or expected.size
    return np.abs(picture.view(size) - np.asarray(expected.convert("RGB").resize(size), float)).mean()


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "HEIF", "AVIF"])
def test_content_decides_the_format(folder, form):
    (folder / "picture.dat").write_bytes(encoded(UPRIGHT, form))
    assert error(folder / "picture.dat") < 6
    assert foveate.Collection(folder, model="classic").update().added == 1


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(form, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = UPRIGHT.transpose(STORED[orientation]) if orientation > 1 else UPRIGHT
    content = encoded(stored, form, exif=exif.tobytes())
    assert max(error(content), error(content, size=(40, 30))) < 6


def test_boxes_are_in_upright_pixels(folder, cat):
    with Image.open(cat[0]) as upright:
        for orientation in (3, 6, 7):
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = orientation
            upright.transpose(STORED[orientation]).save(folder / f"{orientation}.jpg", exif=exif, quality=95)
    collection = foveate.Collection(folder, model="dinov2")
    collection.update()
    assert [hit.box.overlap(cat[1]) > 0.9 for hit in collection.search(folder / "6.jpg", cat[1], refine=3).hits] == [
        True
    ] * 3


@pytest.mark.parametrize(
    ("dtype", "gain", "form"),
    [("<u2", 257, "PNG"), ("<u2", 16, "TIFF"), (">u2", 257, "TIFF"), ("i4", 9000, "TIFF"), ("f4", 1 / 255, "TIFF")],
)
def test_deep_images_are_scaled_not_clipped(dtype, gain, form):
    ramp = np.tile(np.arange(256.0), (8, 1))
    assert (
        error(encoded(Image.fromarray((ramp * gain).astype(dtype)), form), Image.fromarray(ramp.astype(np.uint8))) < 0.5
    )


def test_nan_in_a_float_image_is_black():
    picture = open_picture(encoded(Image.fromarray(np.array([[np.nan, 0.5, 1, np.inf]], "f4")), "TIFF"))
    assert picture.view((4, 1))[0, :, 0].tolist() == [0, 128, 255, 255]


@pytest.mark.parametrize(
    ("mode", "form"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("RGBA", "PNG"), ("LAB", "TIFF")]
)
def test_other_colour_modes(mode, form):
    assert error(encoded(UPRIGHT.quantize() if mode == "P" else UPRIGHT.convert(mode), form)) < 6


@pytest.mark.parametrize("ink", [0, 128, 215, 255])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_logo_drawn_only_in_alpha_is_seen(mode, ink):
    alpha = Image.new("L", (40, 40))
    ImageDraw.Draw(alpha).rectangle((10, 10, 30, 30), 255)
    logo = Image.new("L", (40, 40), ink).convert(mode)
    logo.putalpha(alpha)
    seen = open_picture(encoded(logo, "PNG")).view((40, 40)).astype(int)
    assert abs(seen[20, 20, 0] - seen[2, 2, 0]) > 60


@pytest.mark.parametrize("form", ["GIF", "WEBP", "TIFF", "PNG", "MPO"])
def test_the_first_frame_is_used(form):
    assert error(encoded(UPRIGHT, form, save_all=True, append_images=[UPRIGHT.rotate(180)])) < 6


def test_a_panorama_keeps_its_detail_where_it_is_looked_at():
    panorama = Image.new("RGB", (30_000, 400), "grey")
    panorama.paste(UPRIGHT, (20_000, 100))
    content = encoded(panorama, "JPEG", quality=95)
    seen = open_picture(content).view(UPRIGHT.size, foveate.Box(20_000, 100, *UPRIGHT.size))
    assert np.abs(seen - np.asarray(UPRIGHT, float)).mean() < 4
    assert foveate.scanpath(content).size == panorama.size


def test_a_200_megapixel_photo_works():
    assert foveate.scanpath(encoded(UPRIGHT.convert("L").resize((16_320, 12_240), 0), "JPEG"), "classic").foas


@pytest.mark.parametrize("side", [23_000, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(side):
    content = bytearray(encoded(UPRIGHT, "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(foveate.InputError, match="limit of 500 megapixels"):
        open_picture(bytes(content))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_over_the_host_programs_pixel_limit_has_the_same_pixels(monkeypatch, progressive):
    content = encoded(UPRIGHT.resize((400, 300)), progressive=progressive)
    usual = [open_picture(content).view(size) for size in ((400, 300), (40, 30))]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert all((open_picture(content).view(pixels.shape[1::-1]) == pixels).all() for pixels in usual)
