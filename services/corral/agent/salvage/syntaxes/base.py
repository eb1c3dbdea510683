"""What every syntax's parser takes and gives."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from ..literals import Reading
from ..markup import END_TAG
from ..results import Schemas

NAME = r"(?P<name>[^\W\d][\w.:/-]{0,127}+)"
TOOL = "(?P<name>@TOOL@)"
"""Like NAME, but for the declared tools only."""

_TAG_END = re.compile(r"\s*+/?>")
_ONLY_SPACE = re.compile(r"\s*+\Z")


class State(Enum):
    COMPLETE = auto()
    CUT = auto()
    GARBLED = auto()


@dataclass(frozen=True)
class Draft:
    """A call as the model wrote it, before its intent and its arguments are checked."""

    name: str
    arguments: object
    state: State = State.COMPLETE
    doubtful: bool = False
    """Ordinary data has this shape too, so without a call's markup it counts only if it is valid."""


@dataclass(frozen=True)
class Parsed:
    end: int
    """Where scanning goes on. It is past all that the parser read, which keeps the scan linear."""
    drafts: tuple[Draft, ...] = ()


@dataclass(frozen=True)
class Opening:
    """The place where a syntax's opening matched."""

    text: str
    start: int
    end: int
    name: str
    schemas: Schemas


@dataclass(frozen=True)
class Syntax:
    label: str
    opening: str
    """A regular expression of bounded length. Streaming holds back whatever may grow into a match."""
    parse: Callable[[Opening], Parsed]
    marked: bool = True
    """Whether the opening is call markup, which prose and data have no other use for."""


def past_tag_end(text: str, position: int) -> int:
    end = _TAG_END.match(text, position)
    return end.end() if end else position


def at_end(text: str, position: int) -> bool:
    return _ONLY_SPACE.match(text, position) is not None


def unfinished(text: str, position: int) -> State:
    """Why reading stopped: the text ran out, perhaps within a word or a token, or it made no sense."""
    return State.CUT if re.fullmatch(r"\s*[^\s>})\]]*\s*", text[position : position + 80]) else State.GARBLED


def state_of(reading: Reading, text: str) -> State:
    if reading.whole or (reading.tidy and END_TAG.match(text, reading.end)):
        return State.COMPLETE
    return unfinished(text, reading.end)
