"""The regular expressions in schemas, on an engine that can be stopped in mid-match, as Python's cannot."""

import re
from functools import lru_cache
from typing import Any

import regex

MOST_PATTERN_SIZE = 20_000

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]?|(?P<unsupported>\(\?(?:#|[a-zA-Z0-9-]{0,20}(?:x|V1)))"
    r"|\{(?P<least>\d+)(?:,\d*)?\}|.",
    re.DOTALL,
)


class PatternError(ValueError):
    pass


def pattern_size(pattern: str) -> int:
    """Its length with the least number of each repeat written out, which is what the engine compiles."""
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


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    if pattern_size(pattern) > MOST_PATTERN_SIZE:
        raise PatternError(f"a pattern is over {MOST_PATTERN_SIZE:,} characters with its repeats written out")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise PatternError(f"{pattern[:80]!r} is not a regular expression: {error}") from error
