"""CLIP's byte-pair encoding, by which OWL-ViT reads words.

The library `tokenizers` is not used, because its newest version has another API than the one that `transformers` needs.
"""

import re
import unicodedata
from itertools import pairwise

WORD = re.compile(r"'s|'t|'re|'ve|'m|'ll|'d|[^\W\d_]+|\d|(?:[^\s\w]|_)+")
WORD_END = "</w>"
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
LETTER_OF_BYTE = {byte: chr(byte) for byte in PRINTABLE} | {
    byte: chr(256 + number) for number, byte in enumerate(sorted(set(range(256)) - set(PRINTABLE)))
}
"""The list of merges spells each byte as a printable letter."""


class ClipTokenizer:
    def __init__(self, merges: str) -> None:
        """`merges` has a heading, and then a pair of pieces on each line. The pieces are numbered in that order."""
        pairs = [tuple(line.split()) for line in merges.splitlines()[1:]]
        letters = list(LETTER_OF_BYTE.values())
        pieces = [*letters, *(letter + WORD_END for letter in letters), *map("".join, pairs)]
        self._ranks = {pair: rank for rank, pair in enumerate(pairs)}
        self._ids = {piece: number for number, piece in enumerate(pieces)}
        self._start, self._end = len(pieces), len(pieces) + 1

    def encode(self, text: str, most: int) -> list[int]:
        words = WORD.findall(unicodedata.normalize("NFC", text).lower())
        ids = [self._ids[piece] for word in words for piece in self._pieces(word)]
        return [self._start, *ids[: most - 2], self._end]

    def _pieces(self, word: str) -> list[str]:
        pieces = [LETTER_OF_BYTE[byte] for byte in word.encode(errors="replace")]
        pieces[-1] += WORD_END
        while ranked := [(self._ranks[pair], at) for at, pair in enumerate(pairwise(pieces)) if pair in self._ranks]:
            _, at = min(ranked)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return pieces
