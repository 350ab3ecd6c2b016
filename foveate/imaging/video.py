"""Reading a video one frame at a time."""

import os
from collections.abc import Generator
from pathlib import Path

import cv2

from foveate.imaging.pictures import Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError

# By suffix, because FFmpeg would also "play" text files, and follow playlists onto the network.
SUFFIXES = {
    f".{suffix}" for suffix in ("mp4", "m4v", "mov", "avi", "mkv", "webm", "mpg", "mpeg", "mts", "wmv", "3gp", "ogv")
}


def frames(file: Path) -> Generator[Photo, None, None]:
    name = str(file)
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        raise UnreadableImageError(name, "it is not a file that may be read")
    with file.open("rb") as stream:
        capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            promised, count = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0
            while (frame := capture.read())[0]:
                count += 1
                yield open_picture(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB))
        finally:
            capture.release()
    if not count:
        raise UnreadableImageError(name, "it is not a video in a known format, or it is damaged")
    # A container's count is often only an estimate.
    if count < 0.8 * promised - 2:
        raise UnreadableImageError(name, f"the video breaks off after {count} of its {promised:.0f} frames")
