"""Arguments written one to a tag. This is not XML: nothing is escaped, and closers go missing."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ..markup import CALL_END, CALL_START, CUT_CALL_END, TAG_PREFIX, TURN_TOKEN
from ..names import resolve_tool
from ..shapes import Shape
from .base import Draft, Opening, Parsed, State, at_end, unfinished

_KEY = r"[^\W\d][\w.-]{0,63}+"
_NEXT_CALL = rf"(?:{CALL_START}|<{TAG_PREFIX}(?:function|invoke)[= ])"
_HOLDER = r"(?:parameters|arguments|args|params)"
_HOLDER_END = re.compile(rf"(?:\s*+</(?:{_HOLDER}|parameter)>)+")
_BOTH_END_TAGS = re.compile(r"\n</function>\n</tool_call>")
_CDATA = re.compile(r"\s*+<!\[CDATA\[")
_ANOTHER_CALL = re.compile(_NEXT_CALL)
_AFTER_LAST_TAG = re.compile(
    rf"(?:\s*+(?:{CALL_END}|{TURN_TOKEN}|```|</think>)){{0,8}}\s*+(?:{_NEXT_CALL}|\Z)"
)


@dataclass(frozen=True)
class Style:
    opener: re.Pattern[str]
    """Matches all that comes before a value, with the parameter's name as group 1."""
    closer: str = ""
    """Empty when the closer is named after the parameter."""


PARAMETER = Style(
    re.compile(
        rf"<{TAG_PREFIX}(?:parameter|param|arg|argument)(?: name ?= ?| ?= ?|:| )[\"']?({_KEY})[\"']?"
        r"(?:(?: \w{1,20}=[\"']\w{0,20}[\"']){0,3} ?>|=|(?=\r?\n))"
    ),
    rf"</{TAG_PREFIX}(?:parameter|param|arg|argument)>",
)
KEY_AND_VALUE = Style(
    re.compile(rf"<arg_key>\s{{0,8}}({_KEY})\s{{0,8}}(?:(?:</arg_key>)?\s{{0,40}}<arg_value>|</arg_key>)"),
    "</arg_value>",
)
ELEMENT = Style(re.compile(rf"<({_KEY})>"))
STYLES = (PARAMETER, KEY_AND_VALUE, ELEMENT)


def parse(opening: Opening, start: int, first: tuple[str, int] | None = None) -> Parsed:
    """Reads tags from `start` to the call's end tag. `first` is a key and value start found elsewhere."""
    text, at = opening.text, start
    tool = resolve_tool(opening.name, opening.schemas)
    shape = Shape.of(opening.schemas[tool] if tool else {})
    end_tag = re.compile(rf"{CALL_END}|</{re.escape(opening.name)}>" if tool else CALL_END)
    arguments: dict[str, object] = {}
    state = None
    while state is None:
        at = _past_space(text, holder.end() if (holder := _HOLDER_END.match(text, at)) else at)
        tag = (KEY_AND_VALUE, *first) if first else _next_tag(text, at)
        first = None
        if (early := end_tag.match(text, at)) and PARAMETER.opener.match(
            text, _past_space(text, early.end())
        ):
            at = early.end()  # the call was closed before its last parameters
        elif early or (arguments and _ends_untidily(text, at)):
            state = State.COMPLETE
        elif tag is None:
            state = unfinished(text, at)
        else:
            style, key, value_start = tag
            value, at = _value(text, value_start, style, key, end_tag, shape.properties)
            if value is None:
                state = State.CUT if at_end(text, at) else State.GARBLED
            elif arguments.setdefault(key, value) != value:
                state = State.GARBLED
    if tool and text.startswith(f"</{opening.name}>", at):
        at += len(opening.name) + 3
    return Parsed(at, (Draft(opening.name, _nested(arguments, shape), state),))


def _past_space(text: str, at: int) -> int:
    return next(re.compile(r"\S|\Z").finditer(text, at)).start()


def _ends_untidily(text: str, at: int) -> bool:
    return re.compile(rf"{CUT_CALL_END}|{_NEXT_CALL}").match(text, at) is not None


def _next_tag(text: str, at: int) -> tuple[Style, str, int] | None:
    for style in STYLES:
        if tag := style.opener.match(text, at):
            return style, tag[1], tag.end()
    return None


def _value(
    text: str, start: int, style: Style, key: str, end_tag: re.Pattern[str], keys: Collection[str]
) -> tuple[str | None, int]:
    """A value and the end of its closer; None if it is not known where the value ends."""
    if cdata := _CDATA.match(text, start):
        stop = text.find("]]>", cdata.end())
        if stop < 0:
            return None, len(text)
        closer = re.compile(rf"(?:\s*+(?:{style.closer or '</>'}|</{re.escape(key)}>))?").match(
            text, stop + 3
        )
        return text[cdata.end() : stop], closer.end() if closer else stop + 3
    if not style.closer:
        stop = text.find(f"</{key}>", start)
        return (None, len(text)) if stop < 0 else (_trimmed(text[start:stop]), stop + len(key) + 3)
    searched, limit = start, len(text)
    for tag in _boundaries(style).finditer(text, start):
        if tag[1] is None:
            return _trimmed(text[start : tag.start()]), tag.end()
        if tag[1] in keys or text[tag.start() - 1] in "\n>" or end_tag.search(text, searched, tag.start()):
            limit = tag.start()
            break
        searched = tag.end()
    return _unclosed_value(text, start, limit, key, end_tag)


def _boundaries(style: Style) -> re.Pattern[str]:
    return re.compile(f"{style.opener.pattern}|{style.closer}")


def _unclosed_value(
    text: str, start: int, limit: int, key: str, end_tag: re.Pattern[str]
) -> tuple[str | None, int]:
    """No proper closer comes before `limit`, which is the next parameter or the end of the text."""
    ending = end_tag.search(text, start, limit)
    stop = ending.start() if ending else limit
    value = text[start:stop]
    if stop == len(text) or _ANOTHER_CALL.search(value):
        return None, limit
    if value.rstrip().endswith(f"</{key}>"):
        return _trimmed(value.rstrip().removesuffix(f"</{key}>")), stop
    if ending and not (_AFTER_LAST_TAG.match(text, ending.end()) or _BOTH_END_TAGS.match(text, stop - 1)):
        return None, limit  # the end tag may be part of a value that was cut
    if re.search(r"</(?:param|arg)\w{0,12}>?\s{0,40}\Z", value[-64:]):
        value = value[: value.rindex("</")]
    return _trimmed(value), stop


def _trimmed(value: str) -> str:
    """The template puts one newline on each side of a value; any other space is the value's own."""
    newline = "\r\n" if value.startswith("\r\n") else "\n"
    return value.removeprefix(newline).removesuffix(newline)


def _nested(arguments: dict[str, object], shape: Shape) -> dict[str, object]:
    """Reads `<minutes>5</minutes>` or `<item>a</item>` inside a value that cannot be a string."""
    for key, value in arguments.items():
        if isinstance(value, str) and value.lstrip().startswith("<"):
            member = shape.member(key)
            children = _CHILD.findall(value) if not member.allows("string") else []
            if children and not _CHILD.sub("", value).strip():
                pairs = [(name, _trimmed(child)) for name, child in children]
                arguments[key] = [child for _, child in pairs] if "array" in member.types else dict(pairs)
    return arguments


_CHILD = re.compile(rf"<({_KEY})>([^<]*+)</\1>")
