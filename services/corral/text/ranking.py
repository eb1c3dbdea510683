"""Keyword relevance by BM25, for tools, skills, attached files and collections."""

import re
import unicodedata
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|by|can|did|do|does|for|from|has|have|i|in|is|it|its|me|my|of|on|or|please|s|that"
    "|the|their|this|to|was|what|which|with|you|your|how|who|whom|whose|when|where|why|we|us|our|there|get"
)
_STEMMER_CODES = {"nb": "no", "nn": "no"}
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.5  # BM25's k1 and b


def terms(text: str, language: str = "") -> list[str]:
    """The text's words as stems, with identifiers split and English filler words left out."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    if language.partition("-")[0] in ("", "en"):
        words = [word for word in words if not _FILLER.fullmatch(word)]
    return stems_of(words, language)


def stems_of(words: list[str], language: str = "") -> list[str]:
    """The words' stems.

    `language` is a BCP 47 tag, and empty is English. Without a stemmer, words are unchanged.
    """
    code = language.partition("-")[0] or "en"
    try:
        return list(Stemmer(_STEMMER_CODES.get(code, code)).stemWords(words))
    except KeyError:
        return words


def encode_terms(text: str, language: str = "") -> bytes:
    """The CRC-32 of each of the text's terms, as little-endian uint32. Collections store this."""
    stems = terms(unicodedata.normalize("NFKC", text), language)
    return np.array([crc32(stem.encode()) for stem in stems], dtype="<u4").tobytes()


class KeywordIndex:
    """An inverted index in memory, with the BM25 weight of each term in each document worked out ahead."""

    def __init__(self, encoded: Sequence[bytes], language: str = "") -> None:
        """`encoded` holds each document as `encode_terms` gives it."""
        self._size, self._language = len(encoded), language
        lengths = np.array([len(each) // 4 for each in encoded], dtype=np.int64)
        # A posting has its term in the high half and its document in the low, so a sort groups by term.
        postings = np.frombuffer(b"".join(encoded), "<u4").astype(np.uint64) << np.uint64(32)
        postings |= np.repeat(np.arange(self._size, dtype=np.uint64), lengths)
        postings, counts = np.unique(postings, return_counts=True)
        self._documents = postings.astype(np.uint32)
        self._terms, holders = np.unique((postings >> np.uint64(32)).astype(np.uint32), return_counts=True)
        self._starts = np.concatenate([[0], np.cumsum(holders)])

        idf = np.log1p((self._size - holders + 0.5) / (holders + 0.5))
        relative_lengths = lengths * self._size / max(lengths.sum(), 1)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths)
        weights = np.repeat(idf, holders) * counts * (_SATURATION + 1) / (counts + damping[self._documents])
        self._weights = weights.astype(np.float32)

    def scores(self, query: str) -> NDArray[np.float32]:
        """Each document's score; 0 for one that shares no term with the query."""
        scores = np.zeros(self._size, np.float32)
        asked = np.unique(np.frombuffer(encode_terms(query, self._language), "<u4"))
        first = self._starts[self._terms.searchsorted(asked, "left")]
        last = self._starts[self._terms.searchsorted(asked, "right")]
        for span in map(slice, first.tolist(), last.tolist()):  # empty for a term that no document has
            np.add.at(scores, self._documents[span], self._weights[span])
        return scores


def rank(query: str, documents: Sequence[str]) -> list[float]:
    """The documents' scores for a single query."""
    scores: list[float] = KeywordIndex([encode_terms(each) for each in documents]).scores(query).tolist()
    return scores


def tool_summary(name: str, description: str) -> str:
    """The text that is embedded for a tool. Its name is split into words."""
    return f"{name.replace('_', ' ')}: {description}"
