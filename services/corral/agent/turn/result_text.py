"""A tool's result as fields and as plain lines."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from corral.agent.salvage.literals import decode
from corral.agent.turn.state import Pair
from corral.api.errors import CorralError
from corral.common.jsontext import check_depth
from corral.common.ranking import rank

_MOST_CHARS = 8000
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
_FIELD = re.compile(r"(?:^|[;|,] )[ \t*-]{0,8}([^\W\d][\w ]{0,30}?)(?:: +|=)([^\n;|,]{1,80})", re.MULTILINE)


@lru_cache(maxsize=64)
def _documents(text: str) -> tuple[Any, ...]:
    """An MCP server may send a list as one document after another, or as Python writes it."""
    documents, rest = [], text.strip()
    try:
        while rest.startswith(("{", "[")):
            try:
                document, end = json.JSONDecoder().raw_decode(rest)
            except ValueError:
                document, end = decode(rest), len(rest)
            if not isinstance(document, dict | list):
                return ()
            check_depth(document, "A result")
            documents.append(document)
            rest = rest[end:].lstrip()
    except (RecursionError, CorralError):
        return ()
    return () if rest else tuple(documents)


def is_json(text: str) -> bool:
    return len(text) <= _MOST_CHARS and bool(_documents(text))


def fields_in(text: str) -> list[tuple[str, Any]]:
    """Each plain value with its key, from JSON or from `key: value` lines."""
    if is_json(text):
        return list(_leaves(list(_documents(text)), ""))
    return [(key, value.strip(" .'\"")) for key, value in _FIELD.findall(text[:_MOST_CHARS])]


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(member, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    elif value not in (None, ""):
        yield key, value


def as_lines(text: str) -> str:
    """JSON costs a small model twice the tokens, and it reads fields better than braces."""
    return "\n".join(map(_spelt_out, _documents(text))) if is_json(text) else text.strip()


def best_match(request: str, pairs: Sequence[Pair], *, any_line: bool = False) -> str:
    """The one record of a listing that has the most in common with the request."""
    lines = [line for _, result in pairs for line in as_lines(result.text).splitlines()]
    lines = [line for line in lines if line.startswith("- ")] or (lines if any_line else [])
    scores = rank(request, lines)
    if len(lines) < 2 or scores.count(best := max(scores)) > 1:
        return ""
    return lines[scores.index(best)].removeprefix("- ")[:300]


def _spelt_out(value: Any) -> str:
    if isinstance(value, dict):
        members = (
            f"{str(key).replace('_', ' ')}: {_spelt_out(v)}" for key, v in value.items() if v is not None
        )
        return ", ".join(members).replace("\n, ", "\n").replace(" \n", "\n")
    if isinstance(value, list):
        if any(isinstance(each, dict) for each in value):
            return "".join(f"\n- {_spelt_out(each)}" for each in value) + "\n"
        return "; ".join(map(_spelt_out, value)) or "none"
    if isinstance(value, str) and _TIMESTAMP.fullmatch(value):
        with suppress(ValueError):  # it would turn the hour into AM or PM itself, and wrongly
            return f"{datetime.fromisoformat(value):%-I:%M %p on %B %-d, %Y (%Z)}"
    return value if isinstance(value, str) else json.dumps(value)
