"""Pictures of where attention went."""

import io
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from foveate.core.boxes import Box
from foveate.core.detections import Detection, Fixation
from foveate.core.errors import InputError
from foveate.core.model import Picture
from foveate.core.scanpath import Scanpath
from foveate.formats.outputs import save
from foveate.imaging.pictures import fitted

LONG_SIDE = 900
YELLOW, GREEN, WHITE, BLACK = "#ffd21e", "#2bff88", "white", "black"
TEAM_COLOURS = YELLOW, "#56b4e9", "#ff9147", "#ee9bc9", "#a9a0ff", WHITE
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
MOST_NUMBERED = 60


class _Canvas:
    """Takes coordinates in the full-size picture."""

    def __init__(self, picture: Picture) -> None:
        self.image = Image.fromarray(picture.view(fitted(picture.size, LONG_SIDE)))
        self._scale = LONG_SIDE / max(picture.size)
        self._pen, self._font = ImageDraw.Draw(self.image), ImageFont.load_default(14)

    def box(self, box: Box, colour: str, width: int, label: str = "") -> None:
        x, y, w, h = (value * self._scale for value in box)
        self._pen.rectangle((x, y, x + w, y + h), outline=colour, width=width)
        self._text(x + 2, max(y - 17, 0), label, colour, "la")

    def path(self, points: Sequence[tuple[float, float]], labels: Sequence[str] = (), colour: str = YELLOW) -> None:
        placed = [(x * self._scale, y * self._scale) for x, y in points]
        for saccade in pairwise(placed):
            self._pen.line(saccade, fill=colour, width=2 if len(placed) < 20 else 1)
        for number, (x, y) in reversed(list(enumerate(placed, 1))):
            self._pen.circle((x, y), 11 if number <= MOST_NUMBERED else 3, fill=BLACK, outline=colour, width=2)
            if number <= MOST_NUMBERED:
                self._pen.text((x, y), str(number), WHITE, self._font, "mm")
        for (x, y), label in zip(placed, labels, strict=False):
            below = y + 13 if y + 32 < self.image.height else y - 30
            self._text(min(max(x, 28), self.image.width - 28), below, label, WHITE, "ma")

    def _text(self, x: float, y: float, text: str, colour: str, anchor: str) -> None:
        self._pen.text((x, y), text, colour, self._font, anchor, stroke_width=2, stroke_fill=BLACK)


def draw_scanpath(picture: Picture, path: Scanpath, file: Path) -> None:
    """The numbered FOAs with their saccades and fire times, beside the saliency map."""
    canvas, foas = _Canvas(picture), path.foas
    if path.regions is None:
        for foa in foas:
            canvas.box(foa.box, WHITE, 1)
    canvas.path([(foa.x, foa.y) for foa in foas], [f"{foa.fire_ms:.0f} ms" for foa in foas])
    panels = [np.asarray(canvas.image)]
    if path.saliency is not None:
        heat = cv2.resize(path.saliency / max(float(path.saliency.max()), 1e-9), canvas.image.size)
        panels.append(cv2.applyColorMap((heat.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1])
    _save(Image.fromarray(np.concatenate(panels, axis=int(picture.size[0] < 2 * picture.size[1]))), file)


def draw_exploration(picture: Picture, fixations: Sequence[Fixation], finds: Sequence[Detection], file: Path) -> None:
    _save(exploration_picture(picture, fixations, finds), file)


def exploration_picture(
    picture: Picture, fixations: Sequence[Fixation], finds: Sequence[Detection], frames: Sequence[Box] = ()
) -> Image.Image:
    """The fixations in order, and the accepted finds with their scores."""
    canvas = _Canvas(picture)
    for frame in frames:
        canvas.box(frame, WHITE, 2)
    for agent in sorted({fixation.agent for fixation in fixations}):
        own = [(fixation.x, fixation.y) for fixation in fixations if fixation.agent == agent]
        canvas.path(own, colour=TEAM_COLOURS[agent % len(TEAM_COLOURS)])
    for find in finds:
        if find.accepted:
            canvas.box(find.box, GREEN, 3, f"{find.score:.2f}")
    return canvas.image


def _save(image: Image.Image, file: Path) -> None:
    if file.suffix.lower() not in FORMATS:
        raise InputError(f"cannot draw into {file}: its name must end in {', '.join(FORMATS)}")
    image.save(encoded := io.BytesIO(), FORMATS[file.suffix.lower()], quality=90)
    save(file, encoded.getvalue())
