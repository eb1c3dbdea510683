"""Keyword relevance, for choosing a few tools or skills among many."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from Stemmer import Stemmer

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_FILLER = re.compile(
    "a|an|and|are|as|at|be|by|can|did|do|does|for|from|has|have|i|in|is|it|its|me|my|of|on|or|please|s|that"
    "|the|their|this|to|was|what|which|with|you|your|how|who|whom|whose|when|where|why|we|us|our|there|get"
)
_STEMMER_CODES = {"nb": "no", "nn": "no"}
SATURATION, LENGTH_WEIGHT = 1.2, 0.5  # BM25's k1 and b


def terms(text: str, language: str = "") -> list[str]:
    """The text's words as stems, with identifiers split and English filler words left out."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    if language.partition("-")[0] in ("", "en"):
        words = [word for word in words if not _FILLER.fullmatch(word)]
    return stems_of(words, language)


def stems_of(words: list[str], language: str = "") -> list[str]:
    """`language` is a BCP 47 tag, and empty is English. Words stay as they are in one that has no stemmer."""
    code = language.partition("-")[0] or "en"
    try:
        return list(Stemmer(_STEMMER_CODES.get(code, code)).stemWords(words))
    except KeyError:
        return words


def rank(query: str, documents: Sequence[str]) -> list[float]:
    """Each document's BM25 score; 0 for one that shares no term with the query."""
    wanted = set(terms(query))
    counted = [Counter(terms(document)) for document in documents]
    holders = Counter(term for counts in counted for term in counts if term in wanted)
    rarity = {term: math.log(1 + (len(counted) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    mean_length = sum(counts.total() for counts in counted) / max(len(counted), 1) or 1

    def score(counts: Counter[str]) -> float:
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * counts.total() / mean_length)
        return sum(
            rarity[term] * count * (SATURATION + 1) / (count + damping)
            for term, count in counts.items()
            if term in rarity
        )

    return [score(counts) for counts in counted]
