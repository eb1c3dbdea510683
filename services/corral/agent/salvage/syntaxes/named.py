"""A call whose opening gives the name. Models mix their syntaxes, so any style of arguments may follow."""

import re

from ..literals import read_literal
from ..markup import CALL_END, END_TAG
from ..names import resolve_tool
from ..shapes import Shape
from . import pythonic, tagged
from .base import Draft, Opening, Parsed, State, at_end, state_of

_BEFORE_ARGUMENTS = re.compile(
    r":?\s*+(?:<(?:parameters|arguments|args|params)>\s*+)?(?P<fence>`+(?:json)?\s*+)?"
)
_AFTER_ARGUMENTS = re.compile(r"(?:\s*+</(?:parameters|arguments|args|params)>)?")
_CLOSING_FENCE = re.compile(r"(?:\s*+`+)?")
_NO_ARGUMENTS = re.compile(rf"{CALL_END}|\[TOOL_CALLS\]")
_NO_INPUT = re.compile(r"(?i:none|null|n/a)(?=[ \t]*(?:[\r\n]|\Z))|(?=Observation:)")
_LINE = re.compile(r"[^\r\n]*")


def parse(opening: Opening) -> Parsed:
    text = opening.text
    before = _BEFORE_ARGUMENTS.match(text, opening.end)
    assert before  # every part of the pattern is optional
    start = before.end()
    if text.startswith(("{", '"{', "'{"), start):
        reading = read_literal(text, start, bare_text=True)
        end = _skip(_AFTER_ARGUMENTS, text, reading.end)
        end = _skip(_CLOSING_FENCE, text, end) if before["fence"] else end
        end += len(closer := f"</{opening.name}>") * text.startswith(closer, end)
        return Parsed(end, (Draft(opening.name, reading.value, state_of(reading, text)),))
    if text.startswith("(", start):
        return pythonic.parse(opening, start)
    if text.startswith("<", start):
        return tagged.parse(opening, start)
    if _NO_ARGUMENTS.match(text, start):
        return Parsed(start, (Draft(opening.name, {}),))
    if at_end(text, start):
        return Parsed(len(text), (Draft(opening.name, None, State.CUT),))
    return Parsed(opening.end, (Draft(opening.name, None, State.GARBLED, doubtful=True),))


def parse_glued(opening: Opening) -> Parsed:
    """GLM drops the first `<arg_key>`, which glues the key to the tool's name."""
    for split in range(len(opening.name) - 1, 0, -1):
        name, key = opening.name[:split], opening.name[split:]
        if name in opening.schemas and key in Shape.of(opening.schemas[name]).properties:
            unglued = Opening(opening.text, opening.start, opening.end, name, opening.schemas)
            return tagged.parse(unglued, opening.end, first=(key, opening.end))
    return Parsed(opening.end, (Draft(opening.name, None, State.GARBLED),))


def parse_react(opening: Opening) -> Parsed:
    """ReAct's input may also be nothing, keywords, or the plain text of a tool's one required parameter."""
    text = opening.text
    start = _skip(re.compile(r"\s*"), text, opening.end)
    if nothing := _NO_INPUT.match(text, start):
        return Parsed(nothing.end(), (Draft(opening.name, {}),))
    if at_end(text, start) or text.startswith(("{", '"{', "'{", "`", "(", "<"), start):
        return parse(opening)
    end = _skip(_LINE, text, start)
    line = text[start:end].strip()
    tool = resolve_tool(opening.name, opening.schemas)
    shape = Shape.of(opening.schemas[tool] if tool else {})
    keywords = pythonic.parse(Opening(f"({line})", 0, 0, opening.name, opening.schemas), 0)
    if keywords.end == len(line) + 2:
        return Parsed(end, keywords.drafts)
    plain = len(shape.properties) == 1 and not re.search(r"[=:\"']", line)
    if plain and (text.startswith("\nObservation", end) or END_TAG.match(text, end)):
        return Parsed(end, (Draft(opening.name, dict.fromkeys(shape.properties, line)),))
    return Parsed(end, (Draft(opening.name, None, State.GARBLED),))


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
