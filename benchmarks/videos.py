"""An hour from a still camera, against decoding it; and memory against a video's length."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

import foveate
from benchmarks.measuring import Bench, apart, memory_mb, show, timed

SIZE, RATE, LOOP_SECONDS = (1280, 720), 15, 10


def run(bench: Bench) -> None:
    loop = _loop(sorted((bench.data / "holidays/images").iterdir())[0], bench.scratch / "loop.mp4")
    figures = {}
    for minutes in (6, 60):
        (folder := bench.scratch / f"{minutes}-minutes").mkdir()
        _repeat(loop, folder / "camera.mp4", minutes * 60 // LOOP_SECONDS)
        figures[minutes] = apart(_index, folder, bench.scratch / f"index-{minutes}")
    decoding = timed(_decode, folder / "camera.mp4")[0]
    show("an hour of a still camera", **figures[60], decoding_s=decoding, ratio=figures[60]["seconds"] / decoding)
    show("peak memory for 60 minutes against 6", ratio=figures[60]["peak_mb"] / figures[6]["peak_mb"])


def _loop(photo: Path, file: Path) -> Path:
    """With a sensor's noise, so that no two frames are equal."""
    with Image.open(photo) as image, av.open(file, "w") as container:
        still, rng = np.asarray(image.convert("RGB").resize(SIZE), np.int16), np.random.default_rng(0)
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast", "bf": "0", "crf": "26"})
        stream.width, stream.height = SIZE
        for _ in range(RATE * LOOP_SECONDS):
            noisy = (still + rng.integers(-6, 7, (*still.shape[:2], 1), np.int16)).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy)))
        container.mux(stream.encode())
    return file


def _repeat(loop: Path, file: Path, times: int) -> None:
    with av.open(loop) as source, av.open(file, "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
        for number in range(times * len(packets)):
            content, key = packets[number % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), key
            packet.pts = packet.dts = number
            container.mux(packet)


def _decode(file: Path) -> None:
    with av.open(file) as container:
        for _ in container.decode(video=0):
            pass


def _index(folder: Path, index: Path) -> dict[str, float]:
    """The time includes loading the networks."""
    with foveate.Collection(folder, index) as photos:
        return {"seconds": timed(photos.update)[0], "peak_mb": memory_mb()}
