"""A skill's `allowed-tools`. It only takes tools away: it grants none, and approves no call."""

import re
from collections.abc import Iterable, Sequence

from corral.broker.registry import matches
from corral.broker.tools import Tool

# Most published skills were written for Claude Code, and use its names.
_OURS_FOR = {
    "Read": "read_file",
    "Write": "write_file",
    "Glob": "list_files",
    "LS": "list_files",
    "Grep": "search_files",
    "WebFetch": "fetch_url",
}
_ALWAYS_ALLOWED = ("load_skill", "read_more")
_ENTRY = re.compile(r"""[^\s,\[\]()"']+(?:\([^)]*\))?""")


def entries_in(written: str) -> tuple[str, ...]:
    """The entries of `allowed-tools`, which may be separated by spaces or commas, or be a YAML list."""
    text = re.sub(r"(?m)(?:^|\s)#.*", "", written)
    return tuple(entry for entry in _ENTRY.findall(text) if entry.strip("-|>"))


def _pattern_for(entry: str) -> str:
    """The entry as a pattern of tool names.

    `Bash(git:*)` matches nothing: corral cannot restrict arguments.
    """
    if entry.startswith("mcp__"):
        server, _, tool = entry.removeprefix("mcp__").partition("__")
        return f"{server}/{tool or '*'}"
    return _OURS_FOR.get(entry, entry)


def patterns_for(entries: Sequence[str]) -> list[str]:
    return [*entries, *map(_pattern_for, entries), *_ALWAYS_ALLOWED]


def entries_without_a_tool(entries: Sequence[str], tools: Iterable[Tool]) -> list[str]:
    known = list(tools)
    return [
        entry
        for entry in entries
        if not any(matches(tool, entry) or matches(tool, _pattern_for(entry)) for tool in known)
    ]
