"""Gives each tool one name and its settings, and decides who sees it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from corral.broker.tools import Tool, always
from corral.common.config.policy import ToolPolicy, ToolRule

_UNFIT_FOR_A_NAME = re.compile(r"[^\w.-]+")
_RESERVED_NAME = "find_tools"


def register(own: Sequence[Tool], added: Sequence[Tool], rules: Mapping[str, ToolRule]) -> dict[str, Tool]:
    """All tools by name. An added tool whose name is taken becomes `SERVER_TOOL`, or `command_TOOL`."""
    added = _configured(added, rules)
    own = [tool for tool in _configured(own, rules) if not _gives_way(tool, added)]
    uses = Counter([*(tool.name for tool in [*own, *added]), _RESERVED_NAME])
    tools = {tool.name: tool for tool in own}
    for tool in added:
        name = tool.name
        if uses[name] > 1:
            name = _UNFIT_FOR_A_NAME.sub("_", tool.aliases[0])
            while name in uses or name in tools:
                name += "_"
            tool = replace(tool, name=name, aliases=(*tool.aliases, tool.name))
        tools[name] = tool
    return tools


def _gives_way(tool: Tool, others: Iterable[Tool]) -> bool:
    """Whether a built-in tool is left out, because a configured one does the same job."""
    return bool(tool.stands_in_for) and any(re.search(tool.stands_in_for, other.name) for other in others)


def _configured(tools: Iterable[Tool], rules: Mapping[str, ToolRule]) -> list[Tool]:
    configured = []
    for tool in tools:
        matching = [rule for pattern, rule in rules.items() if matches(tool, pattern)]
        offer = next((rule.offer for rule in reversed(matching) if rule.offer), "auto")
        if offer == "never":
            continue
        for policy in (tool.policy, *matching):
            tool = _with_policy(policy, tool)
        configured.append(replace(tool, useful_for=always) if offer == "always" else tool)
    return configured


def _with_policy(policy: ToolPolicy, tool: Tool) -> Tool:
    changes = policy.model_dump(include={*ToolRule.model_fields} - {"tags", "offer"}, exclude_none=True)
    return replace(tool, tags=tuple(dict.fromkeys([*tool.tags, *policy.tags])), **changes)


def matches(tool: Tool, pattern: str) -> bool:
    return any(fnmatchcase(name, pattern) for name in (tool.name, *tool.aliases))


def is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def allowed(tools: Mapping[str, Tool], patterns: Sequence[str] | None) -> dict[str, Tool]:
    return {
        name: tool
        for name, tool in tools.items()
        if patterns is None or any(matches(tool, pattern) for pattern in patterns)
    }


def has_tag(tags: Iterable[str], wanted: Sequence[str]) -> bool:
    return not wanted or any(tag in wanted for tag in tags)
