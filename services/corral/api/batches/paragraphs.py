"""How text is cut into paragraphs, compared, and put together again."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import pairwise, takewhile
from operator import eq

from corral.api.batches.tags import without_tags

Span = tuple[int, int]

BLANK_LINE = re.compile(r"\n[^\S\n]*\n\s*")
ANY_LINE_END = re.compile(r"\n\s*")

_CJK = "\u3000-\u30ff\u3400-\u9fff\uff00-\uff9f\U00020000-\U0003ffff"
_ENDS_UNSPACED = re.compile(rf"[{_CJK}][”’…—]*\Z")
_STARTS_UNSPACED = re.compile(rf"[“‘…—]*[{_CJK}]")
_EDGE_CHARS = 80


def spans_between(breaks: re.Pattern[str], text: str, start: int, end: int) -> Iterator[Span]:
    """The paragraphs of `text[start:end]`, without the white space around them."""
    for gap_start, gap_end in [*(gap.span() for gap in breaks.finditer(text, start, end)), (end, end)]:
        piece = text[start:gap_start]
        if length := len(piece.strip()):
            first = gap_start - len(piece.lstrip())
            yield first, first + length
        start = gap_end


def split(text: str, breaks: re.Pattern[str] = BLANK_LINE) -> list[str]:
    return [text[start:end] for start, end in spans_between(breaks, text, 0, len(text))]


def joined(pieces: Iterable[tuple[str, str, str]]) -> str:
    """Takes each piece's source, its new text, and the gap that follows it. The last gap is left out."""
    every = list(pieces)
    texts = [left[1] + _gap_between(left, right) for left, right in pairwise(every)]
    return "".join(texts) + every[-1][1] if every else ""


def _gap_between(left: tuple[str, str, str], right: tuple[str, str, str]) -> str:
    """Chinese and Japanese have no space between sentences, and most other languages have one."""
    if (gap := left[2]) not in ("", " "):
        return gap
    source_is_unspaced, text_is_unspaced = (_meet_unspaced(left[n], right[n]) for n in (0, 1))
    return gap if source_is_unspaced == text_is_unspaced else " " * source_is_unspaced


def _meet_unspaced(left: str, right: str) -> bool:
    left, right = without_tags(left[-_EDGE_CHARS:]), without_tags(right[:_EDGE_CHARS])
    return bool(_ENDS_UNSPACED.search(left) or _STARTS_UNSPACED.match(right))


def without_spaces(text: str) -> str:
    """For comparing: wrapping a paragraph's lines anew does not change it."""
    return "".join(text.split())


def wording(text: str) -> str:
    """For comparing: without white space, tags, and the stars of emphasis."""
    return without_spaces(without_tags(text)).replace("*", "")


def common_start(one: str, other: str) -> int:
    """How many characters they open with alike."""
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def trigrams(text: str) -> frozenset[str]:
    words = wording(text).casefold()
    return frozenset(words[start : start + 3] for start in range(max(len(words) - 2, 1)))


def similarity(one: Set[str], other: Set[str]) -> float:
    """From 0 to 1, of two texts' trigrams. Unrelated paragraphs of one book stay below about 0.4."""
    return 2 * len(one & other) / (len(one) + len(other))


def context_around(text: str, start: int, end: int, most_chars: int) -> tuple[str, str]:
    """What stands before and after a stretch of the text, in whole words where its script has them."""
    before, after = text[max(start - most_chars, 0) : start], text[end : end + most_chars]
    if start > most_chars and " " in before:
        before = before.split(" ", 1)[1]
    if end + most_chars < len(text) and " " in after:
        after = after.rsplit(" ", 1)[0]
    return before, after
