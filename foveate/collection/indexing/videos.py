"""Encoding a video's frames. Each is committed as it is done, so an interruption loses only the decoding."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from foveate.collection.indexing.encoders import Encoder, Outcome
from foveate.core.members import Content, Member
from foveate.imaging.decoders import SUFFIXES
from foveate.imaging.pictures import as_file
from foveate.imaging.unreadable import NotAnImageError, UnreadableImageError, explained
from foveate.imaging.video.reading import Decoded, Video
from foveate.imaging.video.sampling import Sampler
from foveate.models.encoding import Job
from foveate.store.catalogue import NO_STAMP, File
from foveate.store.layer import Layer

LIVE_SECONDS = 4.0
LIVE_PHOTO = ""
"""As a file's problem: it is the motion of a still, and is passed over in silence."""


def still_stems(paths: Collection[bytes]) -> set[bytes]:
    """A short video with the name of a still is that photo's motion."""
    return {
        stem for stem, suffix in (os.path.splitext(path.lower()) for path in paths) if os.fsdecode(suffix) in SUFFIXES
    }


def seconds_of(path: Path) -> int:
    """What it counts for in progress."""
    try:
        with Video(path) as video:
            return max(round(video.duration), 1)
    except UnreadableImageError:
        return 1


class VideoEncoding:
    def __init__(self, layer: Layer, encoder: Encoder, stop: threading.Event) -> None:
        self._layer, self._encoder, self._stop = layer, encoder, stop
        self.encoded: set[bytes] = set()

    def read(
        self, path: Path, file: File, beside_a_still: bool, progress: Callable[[float], object]
    ) -> tuple[File, Content | None] | None:
        """The file as the catalogue is to have it, or None if it was stopped. `progress` is given seconds."""
        try:
            with Video(path) as video:
                if beside_a_still and 0 < video.duration <= LIVE_SECONDS:
                    return File(file.path, file.stamp, problem=LIVE_PHOTO), None
                if not (digest := file.digest):
                    with explained(video.name), path.open("rb") as stream:
                        digest = hashlib.file_digest(stream, "sha256").digest()
                # One that an earlier pass, or a copy, has sampled needs only the frames that this layer lacks.
                if known := self._layer.catalogue.frames(digest):
                    lacking = [member for member in known if not self._layer.has(member.key)]
                    frames = zip(lacking, video.frames_at(member.time or 0 for member in lacking), strict=True)
                    whole = self._encode(video, digest, frames, progress)
                    return (file._replace(digest=digest), Content(known, video.taken)) if whole else None
                sampler = Sampler(video, digest)
                if not self._encode(video, digest, sampler.frames(), progress):
                    return None
                problem = video.loss and f"{video.loss}. The rest is indexed"
                return File(file.path, file.stamp, digest, problem), Content(sampler.members, video.taken)
        except NotAnImageError:
            return File(file.path, file.stamp), None
        except UnreadableImageError as error:
            passing = isinstance(error.__cause__, OSError) and type(error.__cause__).__module__ == "builtins"
            return File(file.path, NO_STAMP if passing else file.stamp, problem=error.reason), None

    def _encode(
        self,
        video: Video,
        digest: bytes,
        frames: Iterator[tuple[Member, Decoded] | float],
        progress: Callable[[float], object],
    ) -> bool:
        """Only a few frames are in flight, so that memory does not grow with the video."""
        flying: deque[Future[list[Outcome]]] = deque()

        def land(most: int) -> None:
            while len(flying) > most:
                if isinstance(outcome := flying.popleft().result()[0], str):
                    raise UnreadableImageError(video.name, outcome)
                self._layer.record(outcome)
                self.encoded.add(digest)

        below = self._layer.below
        with ThreadPoolExecutor(self._encoder.workers, "foveate-index") as pool:
            for sample in frames:
                if self._stop.is_set():
                    land(0)
                    return False
                if not isinstance(sample, tuple):
                    progress(sample)
                    continue
                member, decoded = sample
                if not self._layer.has(member.key) and (below is None or below.has(member.key)):
                    job = Job(
                        as_file(video.pixels(decoded.frame)), [member], below.scanpaths([member.key]) if below else None
                    )
                    flying.append(pool.submit(lambda job: list(self._encoder.encode([job])), job))
                    land(self._encoder.workers)
                progress(decoded.time)
            land(0)
        return True
