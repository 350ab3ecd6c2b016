"""Why a file gives no picture, and the limits past which none is tried."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from foveate.core.errors import InputError

MAX_PIXELS = 500_000_000
MAX_FILE_BYTES = 2 << 30
MAX_DECODED_BYTES = 4 << 30


class UnreadableImageError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"cannot read {self.name}: {self.reason}"


class NotAnImageError(UnreadableImageError):
    """No decoder recognises the content."""

    def __init__(self, name: str, reason: str = "it is not an image in a known format") -> None:
        super().__init__(name, reason)


class RefusalError(Exception):
    """A decoder's own reason, in words for the user. It does not know the file's name."""


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except RefusalError as error:
        raise UnreadableImageError(name, str(error)) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImageError(name, "it has more pixels than Pillow allows in this format") from None
    except Exception as error:  # Decoders raise many types on damaged data.
        reason = getattr(error, "strerror", None) or f"it is damaged ({' '.join(str(error).split())})"
        raise UnreadableImageError(name, reason) from error
