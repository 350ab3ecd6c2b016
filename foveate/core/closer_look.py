"""A region of a picture, encoded afresh. It does not depend on the query."""

from typing import NamedTuple

from foveate.core.arrays import Array
from foveate.core.boxes import Box


class CloserLook(NamedTuple):
    box: Box
    descriptor: Array
