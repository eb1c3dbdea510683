"""A tool's result as fields and as plain lines."""

import csv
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
from corral.text.ranking import rank

_MOST_CHARS = 8000
_LONGEST_RECORD = 500
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
_SENTENCE_END = re.compile(r"(?<=[.!。])\s|\n")
_BETWEEN_FIELDS = re.compile(r"[\n;|\t]|, | (?=\w{1,30}=)")
_FIELD = re.compile(r"[ *-]{0,8}([^\W\d][\w ]{0,30}?)(?: {0,20}: +| ?= ?)(.{1,80})")
_HEADING = re.compile(r"[^\W\d][\w.]*(?: [\w.()]+){0,2}")
_ELEMENT = re.compile(r"<(\w{1,30})>([^<\n]{1,80})</\1>")
_LABELLED = re.compile(r"\b([a-z]{1,20} (?:id|number|code)) #?([\w-]{0,20}\d[\w-]{0,40})", re.IGNORECASE)


@lru_cache(maxsize=64)
def _documents(text: str) -> tuple[Any, ...]:
    """An MCP server may send a list as one document after another, as Python writes it, or as a table."""
    documents, rest = [], text.strip()
    if rows := _table_rows(rest):
        return (rows,)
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


def _table_rows(text: str) -> list[dict[str, str]]:
    """Of a table with a header, in Markdown or with tabs or commas between its cells."""
    lines = [line.strip().strip("|") for line in text.splitlines() if line.strip("|-+: ")]
    separator = next((each for each in "\t|," if lines and each in lines[0]), "")
    if len(lines) < 2 or not separator or text.startswith(("{", "[")) or ", " in lines[0]:
        return []
    header, *rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator))
    is_table = all(map(_HEADING.fullmatch, header)) and all(len(row) == len(header) for row in rows)
    return [dict(zip(header, row, strict=True)) for row in rows] if is_table else []


def is_structured(text: str) -> bool:
    return len(text) <= _MOST_CHARS and bool(_documents(text))


def fields_in(text: str) -> list[tuple[str, Any]]:
    """Each plain value with its key, from JSON, a table, `key: value`, XML, or words like "show id 7"."""
    if is_structured(text):
        return list(_leaves(list(_documents(text)), ""))
    text = text[:_MOST_CHARS].replace("**", "")
    fields = (_FIELD.match(part) for part in _BETWEEN_FIELDS.split(text))
    pairs = [field.groups() for field in fields if field] or _ELEMENT.findall(text) or _LABELLED.findall(text)
    return [(key, value.strip(" .'\"")) for key, value in pairs]


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, member in value.items():
            if " " in str(name) and str(name).istitle():  # as in {"Ana Ruiz": 3}, where the key is data too
                yield key, name
            yield from _leaves(member, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    elif value not in (None, ""):
        yield key, value


def as_lines(text: str) -> str:
    """JSON costs a small model twice the tokens, and it reads fields better than braces."""
    return "\n".join(map(_spelt_out, _documents(text))) if is_structured(text) else text.strip()


def is_one_record(text: str) -> bool:
    """A sentence or two, or fields of which none repeats. A listing or a document is not."""
    keys, lines = [key for key, _ in fields_in(text)], as_lines(text).strip().splitlines()
    is_about_one = len(lines) == 1 or 2 * len(keys) > len(lines)
    return len(text) <= _LONGEST_RECORD and is_about_one and len(set(keys)) == len(keys)


def first_sentence(text: str) -> str:
    """Of a message, it says what happened. The rest is advice, which misleads a small model."""
    return _SENTENCE_END.split(text.strip(), maxsplit=1)[0]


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
