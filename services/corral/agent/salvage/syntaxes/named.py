"""A call whose opening gives the name. Models mix their syntaxes, so any style of arguments may follow."""

import re

from ..literals import decode, read_literal
from ..markup import CALL_END
from ..names import resolve_tool
from ..shapes import Shape
from . import pythonic, tagged
from .base import Draft, Opening, Parsed, State, at_end, past_tag_end, state_of, unfinished

_BEFORE_ARGUMENTS = re.compile(
    r":?\s*+(?:<(?:parameters|arguments|args|params)>\s*+)?(?P<fence>`+(?:json)?\s*+)?"
)
_AFTER_ARGUMENTS = re.compile(r"(?:\s*+</(?:parameters|arguments|args|params)>)?")
_CLOSING_FENCE = re.compile(r"(?:\s*+`+)?")
_NO_ARGUMENTS = re.compile(rf"{CALL_END}|\[TOOL_CALLS\]")
_NO_INPUT = re.compile(r"(?i:none|null|n/a)(?=[ \t]*(?:[\r\n]|\Z))|(?=Observation:)")
_AFTER_PLAIN_INPUT = re.compile(r"\s*+(?:Observation|\Z)")
_ATTRIBUTE = re.compile(r"""\s++([\w-]++)=(?:"([^"]*+)"|'([^']*+)')""")
_EMPTY_TAG_END = re.compile(r"\s*+/>")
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


def parse_in_tag(opening: Opening) -> Parsed:
    parsed = parse(opening)
    return Parsed(past_tag_end(opening.text, parsed.end), parsed.drafts)


def parse_glued(opening: Opening) -> Parsed:
    """GLM drops the first `<arg_key>`, which glues the key to the tool's name."""
    for split in range(len(opening.name) - 1, 0, -1):
        name, key = opening.name[:split].strip(), opening.name[split:]
        if name in opening.schemas and key in Shape.of(opening.schemas[name]).properties:
            unglued = Opening(opening.text, opening.start, opening.end, name, opening.schemas)
            return tagged.parse(unglued, opening.end, first=(key, opening.end))
    return Parsed(opening.end, (Draft(opening.name, None, State.GARBLED),))


def parse_attributes(opening: Opening) -> Parsed:
    """An empty element whose attributes are the arguments."""
    arguments, at = {}, opening.end
    while attribute := _ATTRIBUTE.match(opening.text, at):
        arguments[attribute[1]], at = attribute[2] or attribute[3] or "", attribute.end()
    if closer := _EMPTY_TAG_END.match(opening.text, at):
        return Parsed(closer.end(), (Draft(opening.name, arguments),))
    return Parsed(at, (Draft(opening.name, None, unfinished(opening.text, at), doubtful=True),))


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
    if "=" in line and keywords.end == len(line) + 2 and (line[-1] in "\"'" or end < len(text)):
        return Parsed(end, keywords.drafts)
    wanted = shape.required or tuple(shape.properties)
    value = decode(line) if line[0] in "\"'" else line
    # Plain text has no closer, so only the next line shows that it was not cut.
    closed = value is not line or (end < len(text) and _AFTER_PLAIN_INPUT.match(text, end))
    if (
        len(wanted) == 1
        and closed
        and not any(f"{key}:" in line or f"{key}=" in line for key in shape.properties)
    ):
        return Parsed(end, (Draft(opening.name, {wanted[0]: value}),))
    return Parsed(end, (Draft(opening.name, None, State.GARBLED),))


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
