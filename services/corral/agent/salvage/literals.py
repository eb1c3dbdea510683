"""Reads JSON, Python and Gemma literals with the slips that models make. It never invents a value."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from .strings import STRING_START, read_string

MAX_DEPTH = 48

_SPACE = re.compile(r"(?>(?:\s+|//[^\n]*|#[ ][^\n]*|/\*[^*]{0,200}\*/)*)")
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?(?![\w.:/-])")
_CONSTANT = re.compile(r"(?i:true|false|null|none)(?=\s*(?:[,}\])<`\"#/]|\Z))")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_BARE_KEY = re.compile(r"(?:[^\W\d]|[@$])[\w.-]*+")
_BARE_NAME = re.compile(r"[^\W\d][\w.-]{0,127}+(?=,)")
_BARE_TEXT = re.compile(r"[\w/][\w ./:@-]*+(?=[,}\]])")
_KEYWORD = re.compile(r"([^\W\d][\w-]{0,127}+)\s{0,8}[=:]")
_NEXT_KEY = re.compile(r"[\"'][\w-]{1,64}[\"']\s{0,8}:")
# 250 is more than any pattern above looks ahead.
_NEAR_TEXT_END = re.compile(rf"{_SPACE.pattern}(?s:.{{0,250}})\Z")
_QUOTED_OBJECT = re.compile(r'"(?=\{"\w{1,64}":)')  # put in quotes, but not escaped
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


class WrittenFloat(float):
    """Keeps its spelling, for a string parameter: version 1.10 is not 1.1."""

    text: str


@dataclass
class Reading:
    """The outcome of reading a literal, which may be incomplete."""

    value: Any = None
    """As much as could be read."""
    end: int = 0
    unclosed: list[Any] = field(default_factory=list)
    """The containers in `value` that were still open at `end`, outermost first."""
    whole: bool = False
    tidy: bool = False
    """Reading stopped just after a complete value, so that only closers are missing."""


class _Stop(Exception):
    def __init__(self, *, tidy: bool = False) -> None:
        self.tidy = tidy


def read_literal(text: str, start: int, *, bare_text: bool = False) -> Reading:
    """Reads one value. `bare_text` allows strings without quotes."""
    return _Reader(text, start, bare_text).read(keywords=False)


def read_keywords(text: str, start: int) -> Reading:
    """Reads `(1, b=2)` as `{0: 1, "b": 2}`."""
    return _Reader(text, start, bare_text=False).read(keywords=True)


def is_settled(text: str, start: int) -> bool:
    """Whether the literal at `start` reads the same whatever is added to `text`."""
    reading = read_literal(text, start)
    return reading.whole or _NEAR_TEXT_END.match(text, reading.end) is None


def decode(text: str) -> Any:
    """The value that the whole of `text` spells, or else `text` itself."""
    stripped = text.strip()
    reading = read_literal(stripped, 0)
    return reading.value if reading.whole and reading.end == len(stripped) else text


class _Reader:
    def __init__(self, text: str, start: int, bare_text: bool) -> None:
        self.text, self.at, self.bare_text = text, start, bare_text
        self.open: list[Any] = []
        self.closers: list[str] = []

    def read(self, *, keywords: bool) -> Reading:
        root: dict[int, Any] = {}
        try:
            if keywords:
                root[0] = {}
                self._fill(root[0], ")")
            else:
                self._value_into(root, 0)
        except _Stop as stop:
            return Reading(root.get(0), self.at, self.open, tidy=stop.tidy)
        return Reading(root[0], self.at, whole=True, tidy=True)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def _peek(self) -> str:
        self._take(_SPACE)
        return self.text[self.at : self.at + 1]

    def _value_into(self, parent: Any, key: object) -> None:
        """A container joins its parent before it is filled, so that a cut one is still seen."""
        opener = self._peek()
        if key == "arguments" and (quoted := self._take(_QUOTED_OBJECT)):
            self._value_into(parent, key)
            self.at += self.text.startswith(quoted[0], self.at)
            return
        value = {} if opener == "{" else [] if opener in _CLOSERS else self._scalar(key)
        if isinstance(parent, list):
            parent.append(value)
        elif parent.setdefault(key, value) != value:
            raise _Stop  # two values for one key
        if opener in _CLOSERS:
            self._fill(value, _CLOSERS[opener])

    def _fill(self, container: Any, closer: str) -> None:
        self.open.append(container)
        self.closers.append(closer)
        if len(self.open) > MAX_DEPTH:
            raise _Stop
        self.at += 1
        while not self._closes(container, closer):
            self._value_into(container, None if isinstance(container, list) else self._key(container, closer))
            value_end = self.at
            following = self._peek()
            if closer == "}" and "]" not in self.closers and self.text.startswith("]}", self.at):
                self.at += 1  # gpt-oss closes a list that it never opened
            elif following == ",":
                self.at += 1
            elif following not in self.closers and not self._comma_is_missing(value_end):
                self.at = value_end
                raise _Stop(tidy=True)
        self.open.pop()
        self.closers.pop()

    def _closes(self, container: Any, closer: str) -> bool:
        following = self._peek()
        if following == closer:
            self.at += 1
            return True
        # A closer was skipped: what follows belongs to an outer container.
        next_item = following == "{" and closer == "}" and self.closers[-2:-1] == ["]"]
        return bool(container) and (following in self.closers or next_item)

    def _comma_is_missing(self, value_end: int) -> bool:
        if self.closers[-1] == "]":
            return self.text[value_end - 1] == "}" and self.text.startswith("{", self.at)
        return self.at > value_end and _NEXT_KEY.match(self.text, self.at) is not None

    def _key(self, container: dict[Any, Any], closer: str) -> str | int:
        if closer == ")":
            keyword = self._take(_KEYWORD)
            return keyword[1] if keyword else len(container)
        bare = self._take(_BARE_KEY)
        key = bare[0] if bare else self._string()
        if self._peek() not in (":", "="):
            raise _Stop
        self.at += 1
        return key

    def _string(self) -> str:
        value, self.at = read_string(self.text, self.at)
        if value is None:
            raise _Stop
        return value

    def _scalar(self, key: object) -> Any:
        if STRING_START.match(self.text, self.at):
            return self._string()
        if constant := self._take(_CONSTANT):
            return _CONSTANTS[constant[0].casefold()]
        if number := self._take(_NUMBER):
            return _number(number)
        if self.bare_text and (bare := self._take(_BARE_TEXT)):
            return bare[0].strip()
        if key == "name" and self.closers == ["}"] and (bare := self._take(_BARE_NAME)):
            return bare[0]
        raise _Stop


def _number(match: re.Match[str]) -> int | float:
    if not any(match.groups()):
        return int(match[0])
    number = WrittenFloat(match[0])
    number.text = match[0]
    if not math.isfinite(number):
        raise _Stop
    return number
