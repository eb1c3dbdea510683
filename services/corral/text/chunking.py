"""Cuts text into chunks whose boundaries follow from the text around them, not from their position.

Text is cut at every paragraph, and the cuts are then closed again, in the order of a hash of what follows
each, wherever the result still fits. An edit can thus move only the cuts near it.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from zlib import crc32

Span = tuple[int, int]

_CLOSERS = r"""["'”’»«)\]」』）】*_]*"""
_STOPS = "[.!?…。！？｡؟۔।॥։።။។]"
# From the best place for a cut to the worst. Group 1 is the white space that falls between two chunks.
_PARAGRAPH = re.compile(r"(\n[^\S\n]*\n\s*)")
_LINE_AFTER_SENTENCE = re.compile(rf"{_STOPS}{_CLOSERS}[^\S\n]*+(\n\s*)")
_SENTENCE = re.compile(rf"(?:{_STOPS}{_CLOSERS}(?=\s)|[。！？｡][」』）】”’]*+(?!{_STOPS}))(\s*)")
_LINE = re.compile(r"(\n\s*)")
_WORD = re.compile(r"(?:[，、；]|(?=\s))(\s*)")
_LETTER = re.compile(r"()(?=\w)")  # so never before a combining mark
_LEVELS = (_PARAGRAPH, _LINE_AFTER_SENTENCE, _SENTENCE, _LINE, _WORD, _LETTER)

_CONTEXT = 32
_FINE_CUTS_PER_CHUNK = 64


def chunk_spans(text: str, max_chars: int) -> list[Span]:
    """Where each chunk starts and ends. Only white space lies outside the chunks."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    return list(_fit(text, (start, end), max_chars, 0)) if start < end else []


def _fit(text: str, span: Span, max_chars: int, level: int) -> Iterator[Span]:
    start, end = span
    if end - start <= max_chars:
        yield span
    elif level == len(_LEVELS):
        cuts = pairwise([*range(start, end, max_chars), end])
        yield from (_trimmed(text, *cut) for cut in cuts if not text[slice(*cut)].isspace())
    else:
        pieces = list(_pieces(text, span, _LEVELS[level], max_chars))
        for joined in _join(text, pieces, max_chars):
            yield from _fit(text, joined, max_chars, level + 1)


def _pieces(text: str, span: Span, boundary: re.Pattern[str], max_chars: int) -> Iterator[Span]:
    start, end = span
    # A sample of the finest cuts is enough, and all of them would take far more memory than the text.
    one_in = max(max_chars // _FINE_CUTS_PER_CHUNK, 1) if boundary in (_WORD, _LETTER) else 1
    for match in boundary.finditer(text, start, end):
        gap_start, gap_end = match.span(1)
        if start < gap_start and gap_end < end and (one_in == 1 or _rank(text, gap_end) % one_in == 0):
            yield _trimmed(text, start, gap_start)
            start = gap_end
    yield start, end


def _trimmed(text: str, start: int, end: int) -> Span:
    while text[end - 1].isspace():
        end -= 1
    while text[start].isspace():
        start += 1
    return start, end


def _rank(text: str, position: int) -> int:
    return crc32(text[position : position + _CONTEXT].encode())


def _join(text: str, pieces: list[Span], max_chars: int) -> Iterator[Span]:
    # A piece's opening decides, so that a typo further in moves no cut. The rest only breaks ties.
    ranks = [(_rank(text, start), crc32(text[start:end].encode())) for start, end in pieces]
    # For the piece at either end of a group, the piece at its other end.
    other_end = list(range(len(pieces)))
    for right in sorted(range(1, len(pieces)), key=ranks.__getitem__):
        first, last = other_end[right - 1], other_end[right]
        if pieces[last][1] - pieces[first][0] <= max_chars:
            other_end[first], other_end[last] = last, first
    first = 0
    while first < len(pieces):
        yield pieces[first][0], pieces[other_end[first]][1]
        first = other_end[first] + 1


def line_gaps(text: str) -> list[Span]:
    return [match.span(1) for match in _LINE.finditer(text)]


def sentence_gaps(text: str) -> list[Span]:
    return [match.span(1) for match in _SENTENCE.finditer(text)]
