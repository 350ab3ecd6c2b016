"""Reading a video through PyAV: upright, with square pixels, timed by its timestamps, and past any bad frame."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from foveate.core.arrays import Array
from foveate.imaging.unreadable import MAX_PIXELS, NotAnImageError, UnreadableImageError, explained

if TYPE_CHECKING:
    from av import VideoFrame

SUFFIXES = {
    f".{suffix}"
    for suffix in "3gp 3g2 avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts vob webm wmv".split()  # noqa: SIM905
}
# A closed list: FFmpeg would also "play" text files, and follow playlists onto the network.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,ogg,flv"
TRANSPORT_SYNC = 0x47
FAR_SECONDS = 5.0
"""A frame that is further ahead than this is sought, and not decoded up to."""
EXACT = 0.0005
CUT_OFF_SECONDS = 2.0


@dataclass(frozen=True)
class Frame:
    """The picture that a video shows at so many seconds."""

    video: str | os.PathLike[str]
    time: float = 0.0

    def __str__(self) -> str:
        return f"{os.fspath(self.video)} at {clock_time(self.time)}"


class Decoded(NamedTuple):
    time: float
    frame: "VideoFrame"


def is_video(path: str | os.PathLike[str]) -> bool:
    return os.path.splitext(path)[1].lower() in SUFFIXES


def clock_time(seconds: float) -> str:
    """As 1:02:03.4, or 2:03.4."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


class Video:
    """One thread at a time may use it."""

    def __init__(self, path: Path) -> None:
        import av

        self.name, self.lost, self.end = str(path), 0, 0.0
        """So many frames could not be decoded, and the last that could ends then."""
        with explained(self.name), ExitStack() as opened:
            if path.exists() and not path.is_file():
                raise UnreadableImageError(self.name, "it is not a regular file")
            file = opened.enter_context(path.open("rb"))
            # Most files that end in .ts are TypeScript.
            if path.suffix.lower() in (".ts", ".mts") and not _is_transport(file.read(1000)):
                raise NotAnImageError(self.name, "it is not a video")
            file.seek(0)
            try:
                options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
                self._container = opened.enter_context(av.open(file, "r", options=options, metadata_errors="replace"))
            except av.FFmpegError as error:
                raise UnreadableImageError(
                    self.name, "it is not a video in a known format, or it is damaged"
                ) from error
            moving = [
                s for s in self._container.streams.video if not s.disposition & av.stream.Disposition.attached_pic
            ]
            if not moving:
                raise UnreadableImageError(self.name, "it has no picture")
            self._stream = stream = moving[0]
            if stream.codec_context is None:
                raise UnreadableImageError(self.name, "its codec is not known")
            if stream.width * stream.height > MAX_PIXELS // 10:
                raise UnreadableImageError(self.name, f"its frames are over {MAX_PIXELS // 10_000_000} megapixels")
            self._start = (self._container.start_time or 0) / av.time_base
            self._step = 1 / float(stream.guessed_rate or 25)
            self.duration = (self._container.duration or 0) / av.time_base
            """As the file states it, which may be 0."""
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    @property
    def taken(self) -> datetime | None:
        """By the camera's own clock where the file keeps that, and otherwise by this machine's."""
        tags = {key.lower(): value for key, value in self._container.metadata.items()}
        with suppress(ValueError, OverflowError, OSError):
            if local := tags.get("com.apple.quicktime.creationdate"):
                return datetime.fromisoformat(local).replace(tzinfo=None)
            if (written := datetime.fromisoformat(tags.get("creation_time", ""))).year > 1970:
                return written.astimezone().replace(tzinfo=None)
        return None

    @property
    def loss(self) -> str | None:
        """What `frames` could not give, once it has ended."""
        stream = self._stream
        promised = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if not promised and len(self._container.streams) == 1:
            promised = self.duration
        if self.end < promised - CUT_OFF_SECONDS:
            return f"all after {clock_time(self.end)} of its {clock_time(promised)} is damaged or missing"
        return f"{self.lost} of its frames {'is' if self.lost == 1 else 'are'} damaged" if self.lost else None

    def frames(self) -> Iterator[Decoded]:
        """Every good frame, in order."""
        for decoded in self._decoded():
            self.end = decoded.time + self._step
            yield decoded
        if not self.end:
            raise UnreadableImageError(self.name, "none of its frames can be decoded")

    def frames_at(self, times: Iterable[float]) -> Iterator[Decoded]:
        """For each of some rising times, the first frame from then on, or else the last."""
        frames, current = self._decoded(), None
        for time in times:
            if time - (current.time if current else 0) > FAR_SECONDS:
                frames, current = self._sought(time)
            while current is None or current.time < time - EXACT:
                if (later := next(frames, None)) is None:
                    break
                current = later
            if current is None:
                raise UnreadableImageError(self.name, "none of its frames can be decoded")
            yield current

    def pixels(self, frame: "VideoFrame") -> Array:
        width = round(frame.width * float(self._stream.sample_aspect_ratio or 1))
        with explained(self.name):
            rgb = frame.to_ndarray(format="rgb24", width=min(max(width, 1), 4 * frame.width))
        return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))

    def _sought(self, time: float) -> tuple[Iterator[Decoded], Decoded | None]:
        """Some containers seek only roughly, so it goes further back until it is early enough."""
        back = 0.0
        while True:
            with explained(self.name):
                self._container.seek(round((self._start + time - back) * 1_000_000))
            first = next(frames := self._decoded(), None)
            if back > time or (first and first.time <= time + EXACT):
                return frames, first
            back = 2 * back + 2

    def _decoded(self) -> Iterator[Decoded]:
        import av

        packets, last, base = self._container.demux(self._stream), -self._step, float(self._stream.time_base or 0)
        while True:
            try:
                if (packet := next(packets, None)) is None:
                    return
                frames = packet.decode()
            except av.FFmpegError:
                self.lost += 1
                continue
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                time = last + self._step if frame.pts is None else round(frame.pts * base - self._start, 4)
                if frame.is_corrupt:
                    self.lost += 1
                elif time > last or last < 0:
                    yield Decoded(max(time, 0), frame)
                    last = time


def _is_transport(head: bytes) -> bool:
    """Packets of 188 bytes, perhaps each after a stamp of 4."""
    return any(set(head[start :: 188 + start][:4]) == {TRANSPORT_SYNC} and len(head) > 600 for start in (0, 4))
