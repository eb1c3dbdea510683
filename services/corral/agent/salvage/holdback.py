"""Lets prose through while a reply streams, and holds back what may be a call."""

import re
from functools import lru_cache

from corral.common.json_schema.worker import give_way

from .markup import CALL_START, FENCE, GAP, LEAD_IN
from .results import Schemas
from .scan import end_of_data, openings, scan

_QUICK_NAME_CHARS = 300  # with more in the tools' names, compiling the patterns is slow
# What may stand before a call's opening and still belongs to the call.
_LEAD_IN = rf"(?:(?:{LEAD_IN}|{FENCE}|<\|start\|>assistant){GAP}){{0,3}}"
_CHARACTER = r"\[(?:\\.|[^\]])*\]|\\.|."
_REGEX_PART = re.compile(
    rf"\(\?<[!=](?:{_CHARACTER})\)|\(\?P<\w+>|\(\?i?[:=]|[()|?]|\{{\d+,\d+\}}|\\Z"
    rf"|(?P<character>{_CHARACTER})(?:\{{(?P<least>\d+),\d+\}}\+?)?"
)


class Holdback:
    """Filters a streamed reply. No text is lost: `feed` and `flush` together return exactly what was fed."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._opening, self._unfinished_opening = _patterns(tuple(schemas))
        self._held: list[str] = []
        self._wait = 0  # characters to come before what is held is worth another look
        self._previous = " "  # the last character shown, for patterns that start at a word's edge

    def feed(self, delta: str) -> str:
        """Takes the next part of the reply, and returns the text that is safe to show now."""
        self._held.append(delta)
        self._wait -= len(delta)
        if self._wait > 0:
            return ""
        text = self._previous + "".join(self._held)
        safe = self._next_possible_opening(text, 1)
        while opened := self._opening.match(text, safe):
            end = end_of_data(text, safe, self._schemas)
            if end is None:
                break
            safe = self._next_possible_opening(text, end)
        # Looking again only after a quarter more has come keeps the whole linear.
        self._wait = (len(text) - safe) // 4 if opened else 0
        self._previous, self._held = text[safe - 1], [text[safe:]]
        return text[1:safe]

    def flush(self) -> str:
        """Ends the reply, and returns what is still held."""
        held = "".join(self._held)
        self._held, self._wait, self._previous = [], 0, " "
        return held

    def _next_possible_opening(self, text: str, start: int) -> int:
        match = self._unfinished_opening.search(text, start)
        return match.start() if match else len(text)


def compile_patterns(schemas: Schemas, *, streaming: bool) -> None:
    """Fills the caches ahead of their use. For many tools it takes long enough to be worth a thread."""
    give_way(next_is_slow=sum(map(len, schemas)) > _QUICK_NAME_CHARS)
    list(scan("", schemas))
    if streaming:
        _patterns(tuple(schemas))


@lru_cache(maxsize=64)
def _patterns(tools: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    opening = f"{_LEAD_IN}(?:{'|'.join([*openings(tools), CALL_START])})"
    return re.compile(opening), re.compile(_or_its_beginning(opening))


def _or_its_beginning(pattern: str) -> str:
    """Also matches text that ends partway through a match: each character may be the end instead."""

    def relaxed(part: re.Match[str]) -> str:
        if not part["character"] or part["least"] == "0":
            return part[0]
        too_few = f"{part['character']}{{0,{part['least']}}}" if part["least"] else ""
        return rf"(?:{part[0]}|{too_few}\Z)"

    return _REGEX_PART.sub(relaxed, pattern)
