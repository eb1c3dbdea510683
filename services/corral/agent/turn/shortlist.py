"""Offers a few of many tools, and `find_tools` to reach the rest."""

from collections.abc import Sequence
from heapq import nlargest
from statistics import median

from corral.agent.state.records import Call, Result, Tool
from corral.text.ranking import rank

FIND_TOOLS = Tool.search(
    "find_tools",
    "Search for more tools, when none of these can do what is needed.",
    "What the tool should do",
)
_FOUND_AT_ONCE = 4
_NEIGHBOURS = 6
_SHARE_OF_NEIGHBOURS = 0.5


def shortlist(query: str, tools: Sequence[Tool], limit: int) -> list[Tool]:
    """In the tools' own order, so that similar inputs share the start of their prompts."""
    worth = dict(zip((tool.name for tool in tools), relevance(query, tools), strict=True))
    ranked = sorted(tools, key=lambda tool: (not tool.keep_results, -worth[tool.name]))
    chosen = {tool.name for tool in ranked[:limit] if worth[tool.name] or tool.keep_results}
    return [tool for tool in tools if tool.name in chosen]


def relevance(query: str, tools: Sequence[Tool]) -> list[float]:
    """How likely each tool is to be needed, from 0 to 1."""
    by_words = _scaled(rank(query, [searchable(tool) for tool in tools]))
    middle = median(tool.likeness for tool in tools) if tools else 0
    by_meaning = _scaled([max(tool.likeness - middle, 0) ** 2 for tool in tools])
    scores = with_neighbours(
        [0.5 * words + meaning for words, meaning in zip(by_words, by_meaning, strict=True)], tools
    )
    return [max(score, tool.called_for) for score, tool in zip(scores, tools, strict=True)]


def with_neighbours(scores: Sequence[float], tools: Sequence[Tool]) -> list[float]:
    """A chain's first call often has nothing in common with the question, but is listed near its last."""

    def best_near(index: int) -> list[float]:
        near = range(max(index - _NEIGHBOURS, 0), min(index + _NEIGHBOURS + 1, len(tools)))
        return nlargest(2, (scores[other] for other in near if tools[other].source == tools[index].source))

    return _scaled(
        [score + _SHARE_OF_NEIGHBOURS * sum(best_near(index)) for index, score in enumerate(scores)]
    )


def _scaled(scores: Sequence[float]) -> list[float]:
    top = max(scores, default=0) or 1
    return [score / top for score in scores]


def searchable(tool: Tool) -> str:
    return f"{tool.name} {tool.description} {' '.join(tool.parameters.get('properties') or ())}"


def find_tools(call: Call, tools: Sequence[Tool]) -> Result:
    others = [
        tool.model_copy(update={"likeness": 0, "called_for": False})
        for tool in tools
        if tool != FIND_TOOLS and not tool.keep_results
    ]
    found = shortlist(str(call.arguments.get("query", "")), others, _FOUND_AT_ONCE)
    text = f"You can now call: {', '.join(tool.name for tool in found)}." if found else "No tool matches."
    return Result(call_id=call.id, name=call.name, text=text, unlocked=tuple(found))
