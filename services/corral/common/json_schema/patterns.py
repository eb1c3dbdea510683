"""The regular expressions in schemas.

RE2 matches in linear time. What it lacks, such as look-arounds, goes to `regex`, which backtracks but can be
stopped in mid-match, as Python's own engine cannot.
"""

import re
from functools import lru_cache
from typing import Any

import re2
import regex

from corral.common.json_schema.worker import TooCostlyError, give_way

MOST_PATTERN_SIZE = 20_000

_BACKTRACKING_SECONDS = 0.05
_QUICK_PATTERN_SIZE, _QUICK_STEPS = 1_000, 500_000
_RE2_BYTES = 1 << 20
# To RE2 these cover only ASCII. To Python, and so to most tools' servers, they cover every script.
_UNICODE_CLASSES = {"w": r"\pL\pM\pN_", "d": r"\p{Nd}", "s": r"\s\pZ"}
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|.)", re.DOTALL)

_TOKEN = re.compile(
    r"\\u[0-9A-Fa-f]{4}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]?|(?P<unsupported>\(\?(?:#|[a-zA-Z0-9-]{0,20}(?:x|V1)))"
    r"|\{(?P<least>\d+)(?:,\d*)?\}|.",
    re.DOTALL,
)


class PatternError(ValueError):
    pass


def pattern_size(pattern: str) -> int:
    """The pattern's length with each repeat written out to its minimum, which is what the engine compiles."""
    if len(pattern) > MOST_PATTERN_SIZE:
        return len(pattern)
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["unsupported"]:  # brackets mean something else after these
            raise PatternError("a pattern may have no comments, and neither the flag x nor V1")
        if token[0] == "(":
            groups.append(0)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop() + 2
            groups[-1] += last
        elif token["least"] or token[0] == "+":
            groups[-1] += last * int((token["least"] or "1").lstrip("0")[:9] or "0") + 1
        else:
            last = 1
            groups[-1] += 1
    return max(sum(groups), len(pattern))


def check_pattern(pattern: str) -> None:
    if not _linear(pattern, for_ascii=True):
        _backtracking(pattern)


def matches(pattern: str, text: str) -> bool:
    if linear := _linear(pattern, for_ascii=text.isascii()):
        give_way(next_is_slow=linear.programsize * len(text) > _QUICK_STEPS)
        return linear.search(text.encode(errors="replace")) is not None
    give_way(next_is_slow=True)
    try:
        found = _backtracking(pattern).search(text, timeout=_BACKTRACKING_SECONDS, concurrent=False)
    except TimeoutError:
        raise TooCostlyError(f"matching it against the pattern {pattern[:80]!r} takes too long") from None
    return found is not None


@lru_cache(maxsize=64)
def _linear(pattern: str, *, for_ascii: bool) -> Any:
    """The pattern compiled by RE2.

    None if RE2 cannot compile it, or would read it differently from Python.
    """
    give_way(next_is_slow=len(pattern) > _QUICK_PATTERN_SIZE)
    if (size := pattern_size(pattern)) > MOST_PATTERN_SIZE:
        raise PatternError(f"a pattern is over {MOST_PATTERN_SIZE:,} characters with its repeats written out")
    if "{," in pattern or (not for_ascii and _is_ascii_only_in_re2(pattern)):
        return None
    translated = _TOKEN.sub(lambda token: _for_re2(token[0], for_ascii), pattern)
    # Compiling these is slow: a Unicode class is a thousand instructions, and case folding visits each member
    # of a range.
    has_large_classes = re.search(r"\\[pP]|\(\?\w*i", translated) is not None
    give_way(next_is_slow=has_large_classes or size > _QUICK_PATTERN_SIZE)
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = _RE2_BYTES, False, True
    try:
        return re2.compile(translated.encode(errors="replace"), options)
    except re2.error:
        return None
    finally:
        re2.purge()  # its own cache would keep the memory of patterns that ours has dropped


def _is_ascii_only_in_re2(pattern: str) -> bool:
    """Whether the pattern has `\\b`, or a negated or POSIX class in brackets, which RE2 matches in ASCII
    only.
    """
    return any(
        token[0] in (r"\b", r"\B") or (token[0][0] == "[" and re.search(r"\\[WDS]|\[:", token[0]))
        for token in _TOKEN.finditer(pattern)
    )


def _for_re2(token: str, for_ascii: bool) -> str:
    def spelt(escape: re.Match[str]) -> str:
        name = escape[1]
        if len(name) > 1:
            return rf"\x{{{name[1:]}}}"
        if for_ascii or not (members := _UNICODE_CLASSES.get(name.lower())):
            return escape[0]
        return members if token[0] == "[" else f"[{'^' * name.isupper()}{members}]"

    return _ESCAPE.sub(spelt, token)


@lru_cache(maxsize=128)
def _backtracking(pattern: str) -> Any:
    give_way(next_is_slow=True)
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise PatternError(f"{pattern[:80]!r} is not a regular expression: {error}") from error
