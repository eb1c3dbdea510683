"""Finds the declared name that a model meant: by prefix, letter case or a leaked token, never by likeness."""

import re
from collections.abc import Collection

MAX_NAME = 200
NAMESPACES = "functions?|tools?|default_api"

_LEAKED_BEFORE = re.compile(r"^(?:<[^<>]*>|\[[A-Z_]+\]|to=|[\s\"'`*=])+")
_LEAKED_AFTER = re.compile(r"(?:[<>\[\"'`*\n]|\(\)|:\d+$|\.call$).*", re.DOTALL)
_PREFIX_END = re.compile(rf"[.:/]+|__|^(?:{NAMESPACES})_")


def fold(name: str) -> str:
    """The same for get_forecast, GetForecast and get-forecast."""
    return re.sub(r"[-_.\s\\]", "", name).casefold()


def match_name(written: str, declared: Collection[str]) -> str | None:
    """The one declared name that differs from `written` in style at most."""
    if written in declared:
        return written
    folded = fold(written)
    alike = [name for name in declared if fold(name) == folded]
    return alike[0] if len(alike) == 1 else None


def resolve_tool(written: str, tools: Collection[str]) -> str | None:
    if written in tools:
        return written
    if len(written) > MAX_NAME:
        return None
    name = _LEAKED_AFTER.sub("", _LEAKED_BEFORE.sub("", written)).strip()
    for start in (0, *(prefix.end() for prefix in _PREFIX_END.finditer(name))):
        if tool := match_name(name[start:], tools):
            return tool
    name = re.sub(rf"^(?:{NAMESPACES})\.", "", name)
    owners = [tool for tool in tools if fold(re.split(r"__|[./:]", tool)[-1]) == fold(name)]
    return owners[0] if name and len(owners) == 1 else None


def tool_pattern(tools: Collection[str]) -> str:
    """A regular expression for the declared names, in any style and under a generic namespace."""
    spellings = {
        r"[-_.]{0,2}".join(re.escape(word) for word in re.findall(r"[A-Z]?[^-_.A-Z]+|[A-Z]", spelling))
        for tool in tools
        for spelling in (tool, tool.rpartition("__")[2])
    } - {""}
    names = "|".join(sorted(spellings, key=lambda spelling: (-len(spelling), spelling))) or r"[^\s\S]"
    return rf"(?:(?:{NAMESPACES})\.)?(?i:{names})"
