"""OWL-ViT: boxes with embeddings for a picture, and words as vectors of the same space."""

import io
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from cachetools import cached

from foveate.core.arrays import Array, unit
from foveate.core.objects import Objects, caption
from foveate.core.runtime import Runtime
from foveate.imaging.grids import as_patches
from foveate.models.runtime.checkpoints import MERGES, OWLVIT
from foveate.models.runtime.clip_tokenizer import ClipTokenizer
from foveate.models.runtime.nouns import nouns
from foveate.models.runtime.session import Session
from foveate.models.runtime.weights import Tensors, built_files

CELLS, PATCH = 24, 32
"""It sees up to this many cells along a side, each of this many pixels."""
MOST_PIECES = 16
"""The text tower reads no more, so longer words are cut short."""
GRAPH_VERSION = 1


class OwlVitNetwork:
    def __init__(self, runtime: Runtime) -> None:
        def build(files: Mapping[str, Path]) -> Iterator[bytes]:
            from foveate.models.runtime.binder import bound_graph
            from foveate.models.runtime.builder import Arithmetic

            arithmetic: Arithmetic = "float" if runtime.precision == "fp32" else "int8 by token"
            yield files[MERGES].read_bytes()
            yield bound_graph("owlvit-image", Tensors(files), arithmetic)
            yield (graph := bound_graph("owlvit-text", Tensors(files), arithmetic))
            # With these at hand, the text tower need never be loaded for a search by example.
            tower, tokenizer = Session(graph, runtime.device), ClipTokenizer(files[MERGES].read_text(encoding="utf-8"))
            np.save(content := io.BytesIO(), [_embedded(tower, tokenizer, caption(noun)) for noun in nouns()])
            yield content.getvalue()

        version = f"{runtime.precision}-{GRAPH_VERSION}"
        endings = [MERGES, f"image-{version}.onnx", f"text-{version}.onnx", f"nouns-{version}.npy"]
        self._merges, image, text, embeddings = built_files(OWLVIT, runtime.weights, endings, build)
        self._image, self._text = Session(image, runtime.device), Session(text, runtime.device)
        self.nouns: Array = np.load(embeddings)
        """OWL-ViT has no objectness of its own, so a box's best logit for these everyday things stands for it."""
        self.words = lru_cache(maxsize=256)(lambda text: _embedded(self._text, self._tokenizer, text))

    def objects(self, pixels: Array) -> Objects:
        """One for each cell."""
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        cells = (np.arange(rows, dtype=np.int64)[:, None] * CELLS + np.arange(columns)).reshape(1, -1)
        output = self._image.run(patches=as_patches(pixels, PATCH), ids=cells)
        centres, sizes, shift, scale, classes = np.hsplit(output, [2, 4, 5, 6])
        boxes = np.hstack([centres - sizes / 2, sizes]) * np.tile([CELLS / columns, CELLS / rows], 2)
        embeddings, offsets = unit(classes) * scale, (shift * scale)[:, 0]
        return Objects(boxes, (embeddings @ self.nouns.T).max(axis=1) + offsets, embeddings, offsets)

    @cached_property
    def _tokenizer(self) -> ClipTokenizer:
        return ClipTokenizer(self._merges.read_text(encoding="utf-8"))


def _embedded(tower: Session, tokenizer: ClipTokenizer, text: str) -> Array:
    return unit(tower.run(ids=np.array([tokenizer.encode(text, MOST_PIECES)], np.int64))[0])


@cached({}, condition=threading.Condition())
def owlvit_network(runtime: Runtime) -> OwlVitNetwork:
    """It is loaded once a process."""
    return OwlVitNetwork(runtime)
