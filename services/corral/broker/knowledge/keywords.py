"""BM25 over a whole collection. It is in memory, so both databases rank alike, and quickly."""

import unicodedata
from collections.abc import Sequence
from typing import Literal
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from corral.text.ranking import LENGTH_WEIGHT, SATURATION, terms

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def encode_terms(text: str, language: str = "") -> bytes:
    """This is a stored format."""
    stems = terms(unicodedata.normalize("NFKC", text), language)
    return np.array([crc32(stem.encode()) for stem in stems], dtype="<u4").tobytes()


class KeywordIndex:
    def __init__(self, encoded: Sequence[bytes], language: str) -> None:
        self._size, self._language = len(encoded), language
        lengths = np.array([len(each) // 4 for each in encoded], dtype=np.int64)
        pairs = np.frombuffer(b"".join(encoded), "<u4").astype(np.uint64) << np.uint64(32)
        pairs |= np.repeat(np.arange(self._size, dtype=np.uint64), lengths)
        pairs, counts = np.unique(pairs, return_counts=True)
        self._passages = pairs.astype(np.uint32)
        self._terms, holders = np.unique((pairs >> np.uint64(32)).astype(np.uint32), return_counts=True)
        self._starts = np.concatenate([[0], np.cumsum(holders)])
        rarity = np.log1p((self._size - holders + 0.5) / (holders + 0.5))
        relative_lengths = lengths * self._size / max(lengths.sum(), 1)
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_lengths)
        weights = np.repeat(rarity, holders) * counts * (SATURATION + 1) / (counts + damping[self._passages])
        self._weights = weights.astype(np.float32)

    def scores(self, query: str) -> NDArray[np.float32]:
        scores = np.zeros(self._size, np.float32)
        asked = np.unique(np.frombuffer(encode_terms(query, self._language), "<u4"))
        first, last = (self._starts[self._terms.searchsorted(asked, side)] for side in _SIDES)
        for span in map(slice, first.tolist(), last.tolist()):  # empty for a term that no passage has
            np.add.at(scores, self._passages[span], self._weights[span])
        return scores
