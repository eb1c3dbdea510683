"""Cuts a text into calls, markup and plain text, in one pass. What a call contains is never scanned."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from . import markup
from .literals import is_settled
from .names import tool_pattern
from .results import Schemas
from .syntaxes import SYNTAXES
from .syntaxes.base import Draft, Opening, State, Syntax


class Kind(Enum):
    CALL = "call"
    TEXT = "text"
    CALL_START = markup.CALL_START
    CALL_END = f"{markup.CALL_END}|{markup.CUT_CALL_END}"
    TURN = markup.TURN_TOKEN
    THOUGHT_START = markup.THOUGHT_START
    THOUGHT_END = markup.THOUGHT_END
    FENCE = markup.FENCE


_THOUGHT_END = re.compile(rf"{markup.THOUGHT_END}|<\|end\|>")
_MARKUP = [kind for kind in Kind if kind not in (Kind.CALL, Kind.TEXT)]


@dataclass(frozen=True, slots=True)
class Piece:
    kind: Kind
    start: int
    end: int
    syntax: Syntax | None = None
    drafts: tuple[Draft, ...] = ()


def openings(tools: tuple[str, ...]) -> list[str]:
    """Each syntax's opening for these tools, with its name's group numbered after its row."""
    names = tool_pattern(tools)
    return [
        syntax.opening.replace("(?P<name>", f"(?P<name{row}>").replace("@TOOL@", names)
        for row, syntax in enumerate(SYNTAXES)
    ]


@lru_cache(maxsize=64)
def _any_opening_or_markup(tools: tuple[str, ...]) -> re.Pattern[str]:
    rows = [f"{opening}(?P<row{row}>)" for row, opening in enumerate(openings(tools))]
    return re.compile("|".join(rows + [f"(?:{kind.value})(?P<{kind.name}>)" for kind in _MARKUP]))


def scan(text: str, schemas: Schemas) -> Iterator[Piece]:
    """The pieces of `text`, in order and without gaps."""
    pattern = _any_opening_or_markup(tuple(schemas))
    at = text_start = 0
    thinking, may_rewind = False, True
    while match := pattern.search(text, at):
        piece = _piece(match, schemas)
        if piece.kind in (Kind.THOUGHT_START, Kind.THOUGHT_END):
            thinking = piece.kind is Kind.THOUGHT_START
        elif thinking and may_rewind and (thought_end := _thought_end_in_broken(piece, text)):
            # A call abandoned in mid-thought must not swallow the real one. Once only, to stay linear.
            piece, may_rewind = Piece(Kind.TEXT, piece.start, thought_end.start()), False
        at = piece.end
        if piece.kind is not Kind.TEXT:
            if text_start < piece.start:
                yield Piece(Kind.TEXT, text_start, piece.start)
            yield piece
            text_start = at
    if text_start < len(text):
        yield Piece(Kind.TEXT, text_start, len(text))


def end_of_data(text: str, start: int, schemas: Schemas) -> int | None:
    """For a text that is still growing: where the next opening ends, if it has proved to be no call."""
    pattern = _any_opening_or_markup(tuple(schemas))
    while match := pattern.search(text, start):
        piece = _piece(match, schemas)
        if piece.kind is Kind.TEXT:
            settled = is_settled(text, piece.start) and not _thought_end_in_broken(piece, text)
            return piece.end if settled else None
        if piece.kind is not Kind.FENCE:
            break
        start = piece.end
    return None


def _thought_end_in_broken(piece: Piece, text: str) -> re.Match[str] | None:
    if piece.drafts and piece.drafts[-1].state is State.COMPLETE:
        return None
    return _THOUGHT_END.search(text, piece.start + 1, piece.end)


def _piece(match: re.Match[str], schemas: Schemas) -> Piece:
    group = match.lastgroup or ""
    if not group.startswith("row"):
        return Piece(Kind[group], *match.span())
    row = int(group.removeprefix("row"))
    name = match[f"name{row}"] if f"name{row}" in match.re.groupindex else ""
    parsed = SYNTAXES[row].parse(Opening(match.string, *match.span(), name, schemas))
    return Piece(
        Kind.CALL if parsed.drafts else Kind.TEXT, match.start(), parsed.end, SYNTAXES[row], parsed.drafts
    )
