"""A hit's picture, and its objects."""

from collections.abc import Sequence

from foveate.collection.search.scope import Scope
from foveate.core.boxes import Box
from foveate.core.objects import Objects
from foveate.core.results import Hit
from foveate.formats.pages import picture_of_hit
from foveate.imaging.members import member_showing, whole_key
from foveate.imaging.pictures import Photo, open_picture
from foveate.imaging.unreadable import UnreadableImageError


def opened_hit(hit: Hit, key: bytes) -> Photo:
    photo = open_picture(picture_of_hit(hit))
    if photo.size != hit.size:
        raise UnreadableImageError(str(hit.path), "it has changed since it was indexed")
    if hit.time is not None:
        # A frame has no digest of its own, so it is given the key under which the index knows it.
        photo.digest = key
    return photo


def objects_at(scope: Scope, photo: Photo, places: Sequence[Box]) -> Objects:
    """Of a long picture, only those in the tiles that show the places."""
    index, tokens = scope.home(whole_key(photo))
    frames = dict.fromkeys(member_showing(photo, place).box for place in places or [Box(0, 0, *photo.size)])
    return Objects.joined([tokens.objects(index, photo, frame) for frame in frames])
