"""Puts a file's chunks together again as whole paragraphs."""

import re
from collections.abc import Callable, Iterator, Sequence

from corral.api.batches.paragraphs import joined
from corral.api.batches.tags import escape
from corral.api.rest.batches import Chunk, Paragraph
from corral.cli.batches.source import WrittenText

_OPENING, _CLOSING = "[corral:", "[/corral]"
_MARKS = re.compile(r"\[corral:[^\]]*\]|\[/corral\]")


def state_text(state: str, stage: str, reason: str) -> str:
    return f"flagged in {stage}, {reason}" if state == "flagged" else state


def _as_shown(chunk: Chunk, piece: Paragraph) -> str:
    """With no good answer, its source or its flagged correction stands between marks that nobody can miss."""
    if piece.state in ("ok", "corrected"):
        return piece.output
    why = escape(" ".join(state_text(piece.state, chunk.stage, piece.reason).split()))
    return f"{_OPENING} {why}] {piece.output or piece.source} {_CLOSING}"


def marks_problem(text: str) -> str:
    has_marks = _OPENING in text or _CLOSING in text
    return f"{excerpt(text)} still has its {_OPENING} …] marks; take them out when it is right" * has_marks


def excerpt(text: str) -> str:
    """Without corral's marks, which are the same for each paragraph of a flagged chunk."""
    words = " ".join(_MARKS.sub("", text).split())
    return f"“{words[:60]}{'…' * (len(words) > 60)}”"


def whole_paragraphs(
    chunks: Sequence[Chunk], goes_on: Callable[[Paragraph], bool] = lambda piece: piece.continues
) -> Iterator[WrittenText]:
    held: list[tuple[Chunk, Paragraph]] = []
    pieces = [(chunk, piece) for chunk in chunks for piece in chunk.paragraphs]
    for number, (chunk, piece) in enumerate(pieces, 1):
        held.append((chunk, piece))
        if number == len(pieces) or not goes_on(piece):
            source = "".join(each.source + each.after for _, each in held[:-1]) + piece.source
            text = joined((each.source, _as_shown(its_chunk, each), each.after) for its_chunk, each in held)
            yield WrittenText(chunk.file, held[0][1].start, source, text, piece.after)
            held = []
