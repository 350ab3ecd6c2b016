"""SigLIP: regions of a picture, and words, as vectors of one space."""

import string
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import cached

from foveate.core.arrays import Array, unit
from foveate.core.errors import InputError
from foveate.core.runtime import Runtime
from foveate.imaging.grids import as_patches
from foveate.models.runtime.checkpoints import SIGLIP, VOCABULARY
from foveate.models.runtime.session import Session
from foveate.models.runtime.weights import Tensors, built_files

SIDE, PATCH = 224, 16
GRID = (SIDE // PATCH, SIDE // PATCH)
PIECES = 64
END = 1
"""The piece that ends a text, and pads it."""
GRAPH_VERSION = 1


class SiglipNetwork:
    def __init__(self, runtime: Runtime) -> None:
        def build(files: Mapping[str, Path]) -> Iterator[bytes]:
            from foveate.models.runtime.binder import bound_graph

            yield files[VOCABULARY].read_bytes()
            # One scale for a whole activation would lose the patches to a few outliers.
            for tower in ("siglip-image", "siglip-text"):
                yield bound_graph(tower, Tensors(files), "float" if runtime.precision == "fp32" else "int8 by token")

        endings = [VOCABULARY, *(f"{tower}-{runtime.precision}-{GRAPH_VERSION}.onnx" for tower in ("image", "text"))]
        self._vocabulary, image, text = built_files(SIGLIP, runtime.weights, endings, build)
        self._image, self._text = Session(image, runtime.device), Session(text, runtime.device)
        self.words = lru_cache(maxsize=256)(self._words)

    def regions(self, pixels: Array, shares: Array, heed: Array) -> Array:
        """A unit vector for each of some regions of 224² pixels.

        `shares` is (regions, 14, 14), the weight of each patch. With a `heed` of 1 the head also attends as it learned
        to, and with 0 it does not.
        """
        log_shares = np.log(np.maximum(shares.reshape(len(shares), GRID[0] * GRID[1]), 1e-30), dtype=np.float32)
        heed = np.asarray(heed, np.float32)[:, None]
        return unit(self._image.run(patches=as_patches(pixels, PATCH), log_shares=log_shares, heed=heed))

    def pieces(self, text: str) -> list[int]:
        """As SigLIP was trained: lower case, with no punctuation, and padded."""
        plain = " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())
        pieces: list[int] = self._tokenizer.encode(plain.encode(errors="replace").decode())
        if len(pieces) >= PIECES:
            raise InputError(f"the words are too long: the model reads {PIECES - 1} pieces, about 45 words. Use fewer")
        return pieces + [END] * (PIECES - len(pieces))

    def _words(self, text: str) -> Array:
        return unit(self._text.run(ids=np.array([self.pieces(text)], np.int64))[0])

    @cached_property
    def _tokenizer(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self._vocabulary.read_bytes())


@cached({}, condition=threading.Condition())
def siglip_network(runtime: Runtime) -> SiglipNetwork:
    """Each is loaded once a process."""
    return SiglipNetwork(runtime)
