"""A model and a detector for flat shapes on a grey ground. They take a millisecond, so tests can use many photos."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

import foveate

GROUND = 128


def colours(pixels):
    vectors = np.concatenate([pixels - float(GROUND), np.full((*pixels.shape[:-1], 1), 8.0)], axis=-1)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Colours:
    patch = 4

    def scanpath(self, picture):
        """One token, for the colour that stands out most."""
        (w, h), pixels = picture.size, picture.view((64, 48)).reshape(-1, 3)
        odd = pixels[np.abs(pixels - float(GROUND)).sum(axis=1).argmax()]
        centre, extent = np.array([[w / 2, h / 2]]), np.array([[0, 0, w, h]])
        return foveate.Scanpath(picture.size, np.array([10.0]), centre, extent, colours(odd[None]))

    def vectors(self, descriptors):
        return descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True)

    def grid(self, pixels):
        return colours(pixels[2::4, 2::4])


class Blobs:
    """Boxes each patch of colour. Like a real detector, it draws no box smaller than one of its cells."""

    patch, side = 4, 96

    def detect(self, pixels):
        count, parts, stats, _ = cv2.connectedComponentsWithStats(
            (np.abs(pixels - float(GROUND)).max(axis=2) > 20).astype(np.uint8)
        )
        sides = stats[1:, 2:4].clip(self.patch)
        boxes = np.hstack([stats[1:, :2] + (stats[1:, 2:4] - sides) / 2, sides]) / np.tile(pixels.shape[1::-1], 2)
        means = np.array([pixels[parts == part].mean(axis=0) for part in range(1, count)]).reshape(-1, 3)
        return foveate.Objects(boxes, np.zeros(count - 1), colours(means), np.zeros(count - 1))


class Blind(Blobs):
    def detect(self, pixels):
        return super().detect(np.full_like(pixels, GROUND))


def draw(file, shapes, size=(480, 360)):
    """`shapes` are pairs of a colour and a box."""
    image = Image.new("RGB", size, (GROUND,) * 3)
    for colour, (x, y, w, h) in shapes:
        ImageDraw.Draw(image).rectangle((x, y, x + w - 1, y + h - 1), fill=colour)
    image.save(file)
    return file


def collection(folder, detector=Blobs):
    photos = foveate.Collection(folder, folder.parent / "index", Colours(), detector=detector)
    photos.update()
    return photos
