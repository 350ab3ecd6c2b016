"""Asking a model for a scanpath, and checking what it gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveate.core.blame import blamed_on, name_of
from foveate.core.boxes import Box
from foveate.core.capabilities import capabilities
from foveate.core.closer_look import CloserLook
from foveate.core.cores import quiet_blas, using_cores
from foveate.core.errors import ModelError
from foveate.core.members import Member
from foveate.core.model import Model, Picture
from foveate.core.scanpath import Scanpath
from foveate.imaging.members import picture_of
from foveate.imaging.pictures import Crop, Photo
from foveate.imaging.regions import regions_of
from foveate.imaging.unreadable import UnreadableImageError


def encode(model: Model, picture: Picture) -> Scanpath:
    with quiet_blas, blamed_on(model, "scanpath", ModelError):
        return _checked(model, model.scanpath(picture))


def encode_box(model: Model, picture: Picture, box: Box) -> Scanpath:
    if (box_model := capabilities(model).box) is None:
        return replace(encode(model, Crop(picture, box)), has_gist=False)
    with quiet_blas, blamed_on(model, "thing", ModelError):
        return _checked(model, box_model.thing(picture, box))


def encode_look(model: Model, picture: Picture, tokens: Scanpath, row: int) -> CloserLook:
    """A closer look at a token's region, or at the largest piece of one that is scattered."""
    looker = capabilities(model).closer_look
    assert looker is not None
    region = tokens.box(row)
    if tokens.regions is not None and (own := tokens.regions == row).any():
        region = regions_of(own, own, Box(0, 0, *tokens.size), corners=True)[0].box.clipped(tokens.size)
    with quiet_blas, blamed_on(model, "look", ModelError):
        token = _checked(model, looker.look(picture, region))
        return CloserLook(token.box(0), token.descriptors[0])


class Job(NamedTuple):
    file: bytes
    members: list[Member]
    """Those to encode."""
    below: list[Scanpath] | None = None
    """Their scanpaths in the first layer, if this is for the second."""


Outcome = dict[bytes, Scanpath] | UnreadableImageError
"""A scanpath for each member that lacked one, or why the file cannot be read."""


def encode_files(model: Model, jobs: Sequence[Job]) -> list[Outcome]:
    """It takes one core."""
    encoded: list[Outcome] = []
    with using_cores(1):
        for file, members, below in jobs:
            try:
                photo, paths = Photo(file), {}
                for place, member in enumerate(members):
                    picture = picture_of(photo, member)
                    path = second_layer(model, picture, below[place]) if below else encode(model, picture)
                    paths[member.key] = replace(path, saliency=None)
                encoded.append(paths)
            except UnreadableImageError as error:
                encoded.append(error.with_traceback(None))
    return encoded


def second_layer(model: Model, picture: Picture, below: Scanpath) -> Scanpath:
    """Its own values and fire times, with the rows in the order of `below`."""
    layered, timed = capabilities(model).layered, capabilities(model).timed
    assert layered is not None
    with quiet_blas, blamed_on(model, "describe", ModelError):
        own = _checked(model, replace(below, descriptors=layered.describe(picture, below), regions=None))
    if timed is None:
        return own
    with quiet_blas, blamed_on(model, "fire_times", ModelError):
        times = np.asarray(timed.fire_times(below.extended(own.descriptors)), float)
    if times.shape != (len(own),) or not (np.isfinite(times) & (times >= 0)).all() or times[: own.has_gist].any():
        raise ModelError(f"{name_of(model)}.fire_times must give each token a time from 0 up, and the gist 0")
    return replace(own, fire_ms=times)


def _checked(model: Model, path: object) -> Scanpath:
    if not isinstance(path, Scanpath):
        raise ModelError(f"{name_of(model)} must return a foveate.Scanpath, not {type(path).__name__}")
    if fault := path.fault():
        raise ModelError(f"{name_of(model)} returned a faulty scanpath: {fault}")
    return path
