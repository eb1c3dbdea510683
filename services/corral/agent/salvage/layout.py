"""Groups calls that stand together into blocks, and notes where each block stands in the text."""

import re
from dataclasses import dataclass, field

from .markup import CALL_START, GAP, LEAD_IN
from .scan import Kind, Piece

# "Glue" is the punctuation between and around calls, which belongs to their block and not to the prose.
_GLUE = re.compile(r"(?>(?:[\s,;\[\]{}()]++|print\(|</(?:parameter|arg_value)>|<function>)*)")
_OPENING_GLUE = re.compile(rf"(?:{LEAD_IN}{GAP}){{1,3}}\Z")
_CLOSING_GLUE = re.compile(r"(?:\s*+(?:[\]});]|</(?:json|response)>))*")
_MARKED = re.compile(CALL_START)
_JOINING = (Kind.CALL, Kind.FENCE, Kind.CALL_START, Kind.CALL_END, Kind.TURN)


@dataclass
class Block:
    """Calls with only markup and punctuation between them. They are meant, or not, together."""

    start: int
    end: int
    calls: list[Piece] = field(default_factory=list)
    marked: bool = False
    """It has call markup, which plain JSON or Python lacks."""
    fence: str | None = None
    """The language of the code fence around it."""
    in_code: bool = False
    """Its fence holds more than calls."""
    labelled_action: bool = False
    """ReAct's "Action:" stands before it."""
    thought: bool = False
    before: str = ""
    """The text since the last block or thought."""
    after: str = ""
    """The text up to the next block or thought."""
    last: bool = False
    """Nothing but markup follows it."""
    unclear: bool = False
    """It is placed as a real call is, but the prose around it is not English, so its intent is unknown."""

    @property
    def label(self) -> str:
        """The syntax of its first call."""
        return self.calls[0].syntax.label if self.calls[0].syntax else ""


def find_blocks(text: str, pieces: list[Piece]) -> list[Block]:
    thoughts = _thoughts(text, pieces)
    fences = _fences(text, pieces, thoughts)
    blocks: list[Block] = []
    spans = _spans(text, pieces, fences)
    last_said = max((i for i, piece in enumerate(pieces) if _says_something(text, piece)), default=-1)
    for number, (first, last) in enumerate(spans):
        calls = [index for index in range(first, last + 1) if pieces[index].kind is Kind.CALL]
        block = Block(pieces[first].start, pieces[last].end, [pieces[index] for index in calls])
        block.marked = any(_is_marked(text, piece) for piece in pieces[first : last + 1])
        if fence := fences.get(calls[0]):
            block.fence = text[pieces[fence[0]].start : pieces[fence[0]].end].lstrip("`~").lower()
            block.in_code = fence[0] < first or fence[1] > last
        block.thought, block.last = thoughts[calls[0]], last >= last_said
        floor = spans[number - 1][1] if number else -1
        ceiling = spans[number + 1][0] if number + 1 < len(spans) else len(pieces)
        block.before = "".join(_prose(text, pieces, range(first - 1, floor, -1))[::-1])
        block.after = "".join(_prose(text, pieces, range(last + 1, ceiling)))
        _take_glue(block, text, blocks[-1].end if blocks else 0)
        blocks.append(block)
    return blocks


def _is_marked(text: str, piece: Piece) -> bool:
    if piece.syntax:
        return piece.syntax.marked or _MARKED.match(text, piece.start) is not None
    return piece.kind in (Kind.CALL_START, Kind.CALL_END)


def _is_glue(text: str, piece: Piece) -> bool:
    return piece.kind is Kind.TEXT and _GLUE.fullmatch(text, piece.start, piece.end) is not None


def _ends_channel(text: str, piece: Piece) -> bool:
    return text.startswith("<|end|>", piece.start)


def _may_join_block(text: str, piece: Piece) -> bool:
    return (piece.kind in _JOINING and not _ends_channel(text, piece)) or _is_glue(text, piece)


def _says_something(text: str, piece: Piece) -> bool:
    return piece.kind is Kind.CALL or (piece.kind is Kind.TEXT and not _is_glue(text, piece))


def _fences(text: str, pieces: list[Piece], thoughts: list[bool]) -> dict[int, tuple[int, int]]:
    """For each piece of a code fence, the indexes of the fence's first and last pieces."""
    fences: dict[int, tuple[int, int]] = {}
    opener, width = None, 0
    first_thought = next(
        (i for i, piece in enumerate(pieces) if piece.kind is Kind.THOUGHT_START), len(pieces)
    )
    for index, piece in enumerate(pieces):
        written = text[piece.start : piece.end] if piece.kind is Kind.FENCE else ""
        if opener is None:
            if written:
                opener, width = index, written.count(written[0])
            continue
        closes = len(written) >= width and not written.strip("`~")
        thought_is_over = thoughts[opener] and not thoughts[index] and opener > first_thought
        if closes or thought_is_over or index == len(pieces) - 1:
            fences.update(dict.fromkeys(range(opener, index + 1), (opener, index)))
            opener = None
    return fences


def _thoughts(text: str, pieces: list[Piece]) -> list[bool]:
    """Whether each piece is part of the model's thinking."""
    marks = [piece.kind for piece in pieces if piece.kind in (Kind.THOUGHT_START, Kind.THOUGHT_END)]
    thinking = marks[:1] == [Kind.THOUGHT_END]  # many templates write the opener themselves
    in_channel = False
    flags = []
    for piece in pieces:
        if piece.kind is Kind.THOUGHT_START:
            thinking, in_channel = True, text.startswith("<|channel|>", piece.start)
        elif piece.kind is Kind.THOUGHT_END or (in_channel and text.startswith("<|", piece.start)):
            thinking = in_channel = False
        flags.append(thinking)
    return flags


def _spans(text: str, pieces: list[Piece], fences: dict[int, tuple[int, int]]) -> list[tuple[int, int]]:
    """The first and last piece of each run of calls, markup and glue that holds a call."""
    inert = [_may_join_block(text, piece) for piece in pieces]
    called = {fences[i] for i, piece in enumerate(pieces) if piece.kind is Kind.CALL and i in fences}
    for index, fence in fences.items():
        if fence not in called:
            inert[index] = False
    spans = []
    first, has_call = 0, False
    for index, belongs in enumerate([*inert, False]):
        if belongs:
            has_call = has_call or pieces[index].kind is Kind.CALL
            continue
        if has_call:
            spans.append((first, index - 1))
        first, has_call = index + 1, False
    return spans


def _prose(text: str, pieces: list[Piece], indexes: range) -> list[str]:
    parts = []
    for index in indexes:
        piece = pieces[index]
        if piece.kind in (Kind.THOUGHT_START, Kind.THOUGHT_END) or _ends_channel(text, piece):
            break
        if piece.kind is not Kind.TURN:
            parts.append(text[piece.start : piece.end])
    return parts


def _take_glue(block: Block, text: str, floor: int) -> None:
    """Moves brackets and labels that touch the block from the prose into it, and gives back its padding."""
    written = text[block.start : block.end]
    block.before += written[: len(written) - len(written.lstrip())]
    block.after = written[len(written.rstrip()) :] + block.after
    block.start += len(written) - len(written.lstrip())
    block.end -= len(written) - len(written.rstrip())
    if (glue := _OPENING_GLUE.search(block.before[-160:])) and text.endswith(glue[0], floor, block.start):
        block.start -= len(glue[0])
        block.labelled_action = "Action" in glue[0]
        block.before = block.before.removesuffix(glue[0])
    if (glue := _CLOSING_GLUE.match(block.after)) and text.startswith(glue[0], block.end):
        block.end += len(glue[0])
        block.after = block.after.removeprefix(glue[0])
