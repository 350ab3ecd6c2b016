"""The tokens that cost a pass of a network: objects and closer looks. Each is made when first needed, and then kept."""

import struct
from functools import partial
from typing import cast

import numpy as np

from foveate.core.boxes import Box
from foveate.core.closer_look import CloserLook
from foveate.core.cores import quiet_blas
from foveate.core.members import Member
from foveate.core.model import DenseModel
from foveate.core.objects import Detector, Objects
from foveate.core.scanpath import Scanpath
from foveate.imaging.members import content_of, picture_of, whole_key
from foveate.imaging.pictures import Crop, Photo
from foveate.models import detect
from foveate.models.encode import encode_look
from foveate.store.ann.vector_index import VectorIndex
from foveate.store.catalogue.cache import Cache
from foveate.store.codec.derived import CLOSER_LOOK, OBJECTS
from foveate.store.stages import Stages

LOOKS_VERSION = 1
EDGE = 0.01
"""An object within this share of a frame's side from its edge is taken to be cut by it."""


class LaterTokens:
    def __init__(self, stages: Stages, detector: Detector, identity: str) -> None:
        self.detector, indexed = detector, stages.first.layer
        self._looks = Cache(CLOSER_LOOK, indexed, LOOKS_VERSION, stages.last.layer.identity)
        self._objects = {
            index: Cache(OBJECTS, indexed, detect.VERSION, identity + index.layer.identity) for index in stages.all
        }

    def objects(self, index: VectorIndex, photo: Photo, frame: Box | None = None, is_fovea: bool = False) -> Objects:
        """In the whole photo or in a frame of whole pixels, with boxes in the photo's own pixels."""
        place = struct.pack("<4I?", *map(int, frame), is_fovea) if frame else b""
        picture, model = Crop(photo, frame) if frame else photo, cast(DenseModel, index.model)
        with quiet_blas:
            key = whole_key(photo) + place if photo.digest else None
            objects = self._objects[index].get(key, partial(detect.detect, self.detector, model, picture, is_fovea))
        return objects._replace(boxes=objects.boxes + np.array([frame.x, frame.y, 0, 0])) if frame else objects

    def uncut_objects(self, index: VectorIndex, photo: Photo, frame: Box | None, is_fovea: bool) -> Objects:
        """Without those that reach an edge of the frame beyond which the photo goes on."""
        objects = self.objects(index, photo, frame, is_fovea)
        if frame is None:
            return objects
        start, end, margin = np.array(frame[:2]), np.add(frame[:2], frame[2:]), EDGE * max(frame[2:])
        starts, ends = objects.boxes[:, :2], objects.boxes[:, :2] + objects.boxes[:, 2:]
        cut = ((starts < start + margin) & (start > 0)) | ((ends > end - margin) & (end < photo.size))
        return objects.rows(~cut.any(axis=1))

    def closer_look(self, index: VectorIndex, photo: Photo, member: Member, tokens: Scanpath, row: int) -> CloserLook:
        """At the region of one of a member's tokens."""
        # A file that has been edited since must not be remembered under its old key.
        known = member.time is not None or member in content_of(photo).members
        key = member.key + row.to_bytes(4) if known else None
        return self._looks.get(key, partial(encode_look, index.model, picture_of(photo, member), tokens, row))
