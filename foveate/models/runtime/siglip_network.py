"""SigLIP: regions of a picture, and words, as vectors of one space. `siglip2_network.py` has its successor."""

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
"""The piece that ends a text. The first SigLIP pads with it too."""
GRAPH_VERSION = 1


class ImageTower:
    """Both versions of SigLIP have the same one, with other weights."""

    def __init__(self, graph: Path, device: str) -> None:
        self._session = Session(graph, device)

    def regions(self, pixels: Array, shares: Array, heed: Array) -> Array:
        """A unit vector for each of some regions of 224² pixels.

        `shares` is (regions, 14, 14), the weight of each patch. With a `heed` of 1 the head also attends as it learned
        to, and with 0 it does not.
        """
        log_shares = np.log(np.maximum(shares.reshape(len(shares), GRID[0] * GRID[1]), 1e-30), dtype=np.float32)
        heed = np.asarray(heed, np.float32)[:, None]
        return unit(self._session.run(patches=as_patches(pixels, PATCH), log_shares=log_shares, heed=heed))


class Tokenizer:
    def __init__(self, vocabulary: Path, padding: int) -> None:
        self._vocabulary, self._padding = vocabulary, padding

    def pieces(self, text: str) -> list[int]:
        """As SigLIP was trained: in lower case, and padded."""
        pieces: list[int] = self._processor.encode(" ".join(text.lower().split()).encode(errors="replace").decode())
        if len(pieces) >= PIECES:
            raise InputError(f"the words are too long: the model reads {PIECES - 1} pieces, about 45 words. Use fewer")
        return [*pieces, END] + [self._padding] * (PIECES - 1 - len(pieces))

    @cached_property
    def _processor(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self._vocabulary.read_bytes())


class SiglipNetwork:
    def __init__(self, runtime: Runtime) -> None:
        def build(files: Mapping[str, Path]) -> Iterator[bytes]:
            yield files[VOCABULARY].read_bytes()
            for tower in ("siglip-image", "siglip-text"):
                yield bound_tower(tower, files, runtime)

        endings = [VOCABULARY, graph_ending("image", runtime), graph_ending("text", runtime)]
        vocabulary, image, text = built_files(SIGLIP, runtime.weights, endings, build)
        self.image, self._text = ImageTower(image, runtime.device), Session(text, runtime.device)
        self._tokenizer = Tokenizer(vocabulary, padding=END)
        self.words = lru_cache(maxsize=256)(self._words)

    def pieces(self, text: str) -> list[int]:
        """It was trained without punctuation."""
        return self._tokenizer.pieces(text.translate(str.maketrans("", "", string.punctuation)))

    def _words(self, text: str) -> Array:
        return unit(self._text.run(ids=np.array([self.pieces(text)], np.int64))[0])


def bound_tower(name: str, files: Mapping[str, Path], runtime: Runtime) -> bytes:
    from foveate.models.runtime.binder import bound_graph

    # One scale for a whole activation would lose the patches to a few outliers.
    return bound_graph(name, Tensors(files), "float" if runtime.precision == "fp32" else "int8 by token")


def graph_ending(tower: str, runtime: Runtime) -> str:
    return f"{tower}-{runtime.precision}-{GRAPH_VERSION}.onnx"


@cached({}, condition=threading.Condition())
def siglip_network(runtime: Runtime) -> SiglipNetwork:
    """Each is loaded once a process."""
    return SiglipNetwork(runtime)
