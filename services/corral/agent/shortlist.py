"""Offers a few of many tools, and `find_tools` to reach the rest."""

from collections.abc import Sequence

from corral.agent.records import Call, Result, Tool
from corral.common.ranking import rank

FIND_TOOLS = Tool(
    name="find_tools",
    description="Search for more tools, when none of these can do what is needed.",
    parameters={
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What the tool should do"}},
        "required": ["query"],
    },
    source="agent",
    read_only=True,
    idempotent=True,
)
_FOUND_AT_ONCE = 4
_SHARE_OF_NEIGHBOUR = 0.5


def shortlist(query: str, tools: Sequence[Tool], limit: int) -> list[Tool]:
    """In the tools' own order, so that similar inputs share the start of their prompts."""
    scores = rank(query, [searchable(tool) for tool in tools])
    best: dict[str, float] = {}
    for tool, score in zip(tools, scores, strict=True):
        best[tool.source] = max(score, best.get(tool.source, 0))
    # The first call of a chain often shares no word with the question, but it is on the same server.
    worth = {t.name: s + _SHARE_OF_NEIGHBOUR * best[t.source] for t, s in zip(tools, scores, strict=True)}
    ranked = sorted(tools, key=lambda tool: (not tool.keep_results, -worth[tool.name]))
    chosen = {tool.name for tool in ranked[:limit] if worth[tool.name] or tool.keep_results}
    return [tool for tool in tools if tool.name in chosen]


def searchable(tool: Tool) -> str:
    return f"{tool.name} {tool.description} {' '.join(tool.parameters.get('properties') or ())}"


def find_tools(call: Call, tools: Sequence[Tool]) -> Result:
    others = [tool for tool in tools if tool != FIND_TOOLS and not tool.keep_results]
    found = shortlist(str(call.arguments.get("query", "")), others, _FOUND_AT_ONCE)
    text = f"You can now call: {', '.join(tool.name for tool in found)}." if found else "No tool matches."
    return Result(call_id=call.id, name=call.name, text=text, unlocked=tuple(found))
