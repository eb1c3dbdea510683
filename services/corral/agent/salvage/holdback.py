"""Lets prose through while a reply streams, and holds back what may be a call."""

import re
from functools import lru_cache

from .markup import CALL_START, FENCE, GAP
from .results import Schemas
from .scan import openings

# What may stand before a call's opening and still belongs to the call.
_LEAD_IN = (
    rf"(?:(?:\*{{0,2}}Action\*{{0,2}}:\*{{0,2}}|{FENCE}|print\(|<\|start\|>assistant|[\[{{]){GAP}){{0,3}}"
)
_REGEX_PART = re.compile(
    r"(?P<structure>\(\?<[!=](?:\[(?:\\.|[^\]])*\]|\\.)\)|\(\?P<\w+>|\(\?i?[:=]|[()|?+]|\{\d+(?:,\d+)?\}|\\Z)"
    r"|\[(?:\\.|[^\]])*\]|\\.|.",
    re.DOTALL,
)


class Holdback:
    """All that `feed` and `flush` return, joined, is exactly what was fed."""

    def __init__(self, schemas: Schemas) -> None:
        self._opening, self._unfinished_opening = _patterns(tuple(schemas))
        self._held: list[str] = []
        self._holding = False
        self._previous = " "  # the last character shown, for patterns that start at a word's edge

    def feed(self, delta: str) -> str:
        """Takes the next part of the reply, and returns the text that is safe to show now."""
        self._held.append(delta)
        if self._holding:
            return ""
        text = self._previous + "".join(self._held)
        match = self._unfinished_opening.search(text, 1)
        safe = match.start() if match else len(text)
        self._holding = self._opening.match(text, safe) is not None
        self._previous, self._held = text[safe - 1], [text[safe:]]
        return text[1:safe]

    def flush(self) -> str:
        """Ends the reply, and returns what is still held."""
        held = "".join(self._held)
        self._held, self._holding, self._previous = [], False, " "
        return held


@lru_cache(maxsize=64)
def _patterns(tools: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    opening = f"{_LEAD_IN}(?:{'|'.join([*openings(tools), CALL_START])})"
    return re.compile(opening), re.compile(_or_its_beginning(opening))


def _or_its_beginning(pattern: str) -> str:
    """Also matches text that ends partway through a match: each character may be the end instead."""
    return _REGEX_PART.sub(lambda part: part[0] if part["structure"] else rf"(?:{part[0]}|\Z)", pattern)
