"""The pictures to explore: images, folders of them, and the frames of videos."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeAlias

from foveate.core.errors import InputError
from foveate.imaging import video
from foveate.imaging.pictures import ImageLike, Photo, open_picture
from foveate.imaging.walking import image_files

Scenes: TypeAlias = ImageLike | Sequence[ImageLike]


class Scene(NamedTuple):
    name: str
    frame: int | None
    picture: Photo


def listed_scenes(scenes: Scenes) -> list[ImageLike]:
    listed: list[ImageLike] = []
    for scene in scenes if isinstance(scenes, list | tuple) else [scenes]:
        if isinstance(scene, str | os.PathLike) and not os.path.exists(scene):
            raise InputError(f"there is no scene {os.fspath(scene)}")
        listed += image_files(Path(scene)) if isinstance(scene, str | os.PathLike) and os.path.isdir(scene) else [scene]  # type: ignore[list-item]
    if not listed:
        raise InputError("there are no images to explore")
    return listed


def scenes_of(source: ImageLike, number: int) -> Generator[Scene, None, None]:
    if not isinstance(source, str | os.PathLike):
        yield Scene(f"image {number + 1}", None, open_picture(source))
    elif Path(source).suffix.lower() in video.SUFFIXES:
        with closing(video.frames(Path(source))) as frames:
            yield from (Scene(os.fspath(source), frame, photo) for frame, photo in enumerate(frames))
    else:
        yield Scene(os.fspath(source), None, open_picture(source))
