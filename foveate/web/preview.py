"""A part of a video in a form that every browser plays, for the codecs that some do not, such as HEVC."""

import io
from pathlib import Path

import cv2
import numpy as np

from foveate.imaging.pictures import fitted
from foveate.imaging.video.reader import Video

FRAMES_A_SECOND = 12
LONG_SIDE = 854
MOST_SECONDS = 20
"""It is made while the user waits, so it is small and short."""
BITS_A_SECOND = 1_500_000


def preview(path: Path, start: float, end: float) -> bytes:
    """Silent WebM."""
    import av

    times = start + np.arange(max(min(end - start, MOST_SECONDS) * FRAMES_A_SECOND, 1)) / FRAMES_A_SECOND
    with Video(path) as video, av.open(content := io.BytesIO(), "w", "webm") as container:
        stream = container.add_stream("libvpx", FRAMES_A_SECOND, {"deadline": "realtime"}, bit_rate=BITS_A_SECOND)
        assert isinstance(stream, av.VideoStream)
        for number, decoded in enumerate(video.frames_at(times.tolist())):
            pixels = video.pixels(decoded.frame)
            if not number:
                stream.width, stream.height = fitted(pixels.shape[1::-1], min(LONG_SIDE, max(pixels.shape)))
            small = cv2.resize(pixels, (stream.width, stream.height), interpolation=cv2.INTER_AREA)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(small.astype(np.uint8), "rgb24")))
        container.mux(stream.encode())
    return content.getvalue()
