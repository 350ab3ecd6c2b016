"""SigLIP 2. Each tower is downloaded and loaded only when it is first needed."""

import threading
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
from cachetools import cached

from foveate.core.arrays import Array, unit
from foveate.core.runtime import Runtime
from foveate.models.runtime.checkpoints import GEMMA_VOCABULARY, SIGLIP2_IMAGE, SIGLIP2_TEXT
from foveate.models.runtime.session import Session
from foveate.models.runtime.siglip_network import ImageTower, Tokenizer, bound_tower, graph_ending
from foveate.models.runtime.weights import Tensors, built_files

TABLE = "text_model.embeddings.token_embedding.weight"
TABLE_ROWS = 256_000
ROWS_AT_ONCE = 16_000
TABLE_ROW = np.dtype([("step", "<f4"), ("values", "i1", 768)])
"""The table of tokens is half of the checkpoint, so it is kept in a byte a value, and read a row at a time."""


class TextTower:
    def __init__(self, runtime: Runtime) -> None:
        def build(files: Mapping[str, Path]) -> Iterator[bytes]:
            yield files[GEMMA_VOCABULARY].read_bytes()
            yield bound_tower("siglip2-text", files, runtime)
            starts = range(0, TABLE_ROWS, ROWS_AT_ONCE)
            yield b"".join(_packed(Tensors(files).rows(TABLE, start, start + ROWS_AT_ONCE)) for start in starts)

        endings = [GEMMA_VOCABULARY, graph_ending("text", runtime), "tokens-1.bin"]
        vocabulary, graph, table = built_files(SIGLIP2_TEXT, runtime.weights, endings, build)
        self._session, self._table = Session(graph, runtime.device), np.memmap(table, TABLE_ROW, "r")
        self.pieces = Tokenizer(vocabulary, padding=0).pieces
        self.words = lru_cache(maxsize=256)(self._words)

    def _words(self, text: str) -> Array:
        rows = self._table[self.pieces(text)]
        return unit(self._session.run(tokens=np.asarray(rows["values"] * rows["step"][:, None])[None])[0])


def _packed(embeddings: Array) -> bytes:
    rows = np.empty(len(embeddings), TABLE_ROW)
    rows["step"] = np.abs(embeddings).max(axis=1).clip(1e-12) / 127
    rows["values"] = np.round(embeddings / rows["step"][:, None])
    return rows.tobytes()


@cached({}, condition=threading.Condition())
def siglip2_image_tower(runtime: Runtime) -> ImageTower:
    def build(files: Mapping[str, Path]) -> Iterator[bytes]:
        yield bound_tower("siglip-image", files, runtime)

    (graph,) = built_files(SIGLIP2_IMAGE, runtime.weights, [graph_ending("image", runtime)], build)
    return ImageTower(graph, runtime.device)


@cached({}, condition=threading.Condition())
def siglip2_text_tower(runtime: Runtime) -> TextTower:
    return TextTower(runtime)
