"""What every format's decoder provides."""

from contextlib import suppress
from datetime import datetime

from PIL import ExifTags, Image

from foveate.core.boxes import Size


class Decoder:
    """Making one reads only the header. It keeps no pixels, and several threads may use it at once."""

    size: Size
    """Before the orientation is applied."""
    orientation = 1
    """As in EXIF."""
    profile: bytes | None = None
    """ICC."""
    taken: datetime | None = None
    reading = 1
    """Raised for the files whose pixels a release has come to read differently."""
    drafts = False
    """Whether a smaller picture is quicker to decode."""
    progressive = False
    """Whether even a draft takes the memory of the whole."""

    def decode(self, reduction: int) -> Image.Image:
        """The whole picture, not turned. It may be up to `reduction` times smaller than `size`."""
        raise NotImplementedError

    def read_metadata(self, image: Image.Image) -> None:
        """Damaged metadata is no reason to lose a photo."""
        self.profile = image.info.get("icc_profile")
        with suppress(Exception):
            # A PNG's own getexif would decode all its pixels.
            exif = Image.Image.getexif(image) if image.format == "PNG" else image.getexif()
            self.orientation = int(exif.get(ExifTags.Base.Orientation, 1))
            shot = exif.get_ifd(ExifTags.IFD.Exif)
            self.taken = exif_date(shot.get(ExifTags.Base.DateTimeOriginal), exif.get(ExifTags.Base.DateTime))


def exif_date(*written: object) -> datetime | None:
    """The first that is a date. A camera whose clock was never set writes zeros or blanks."""
    for each in written:
        with suppress(ValueError):
            return datetime.strptime(str(each)[:19], "%Y:%m:%d %H:%M:%S")
    return None
