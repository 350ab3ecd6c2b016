"""From a file's picture to the members that a collection holds of it."""

import hashlib

from foveate.core.members import Content, Member
from foveate.imaging.pictures import Photo

READING = 2
"""Raise this when files come to be read differently. Each is then read again, but encoded only if a key changes."""


def content_of(photo: Photo) -> Content:
    return Content([Member(whole_key(photo))], photo.taken)


def whole_key(photo: Photo) -> bytes:
    """The file's own digest, unless a release has given other pixels for it: their encodings must not be reused."""
    digest = photo.digest or b""
    return hashlib.sha256(digest + b"%d" % photo.reading).digest() if photo.reading > 1 else digest
