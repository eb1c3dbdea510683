"""Which tool comes next. Ranking decides what the model is shown first, and the model chooses."""

import re
from collections.abc import Sequence

from corral.agent.salvage.names import resolve_tool
from corral.agent.state.records import Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.job import Job
from corral.agent.turn.shortlist import searchable, with_neighbours
from corral.text.ranking import terms

_MOST_STEPS = 3
_RUNNERS_UP = 3


def possible_readers(job: Job) -> list[Tool]:
    """A server that marks some tools read-only has said that the rest are not."""
    tools = job.tools
    marking = {tool.source for tool in tools if tool.read_only and tool.source.startswith("mcp:")}
    return [
        tool
        for tool in tools
        if tool.read_only or (tool.source not in marking and job.reads.get(tool.name, True))
    ]


def possible_writers(job: Job) -> list[Tool]:
    return [tool for tool in job.tools if not (tool.read_only or job.reads.get(tool.name))]


def only_reads(job: Job, tool: Tool) -> bool:
    """By its mark, or else by the model's word."""
    if not tool.read_only and tool.name not in job.reads:
        is_open = tool in possible_readers(job)
        job.reads[tool.name] = is_open and job.choose(prompts.http_method(tool))[0] == "GET"
    return tool.read_only or job.reads[tool.name]


def ranked(job: Job, tools: Sequence[Tool]) -> list[Tool]:
    """The likeliest first. The next tool of a chain is often listed beside one that has worked."""
    every, used = job.tools, job.used
    near = with_neighbours([tool.name in used for tool in every], every)
    worth = {
        tool.name: job.relevance[tool.name] + bool(beside) for tool, beside in zip(every, near, strict=True)
    }
    return sorted(tools, key=lambda tool: -worth[tool.name])


def shortlisted(job: Job, tools: Sequence[Tool]) -> list[Tool]:
    """In the tools' own order, so that similar tasks share the start of their prompts."""
    limit = job.turn.config.max_tools
    if len(job.tools) <= limit or not job.turn.uses("shortlist"):
        return list(tools)
    best = {tool.name for tool in ranked(job, tools)[: max(limit * 2 // 3, 1)]}
    return [tool for tool in tools if tool.name in best]


def plan(job: Job, tools: Sequence[Tool], clause: str = "") -> tuple[list[Tool], float]:
    """The tools that the model names for the request or for one clause of it, and how sure it is."""
    if not tools:
        return [], 0
    entries = [(tool.name, tool.description) for tool in shortlisted(job, tools)]
    reply, confidence = job.choose(prompts.plan(job.turn, entries, clause))
    by_name = {tool.name: tool for tool in tools}
    names = names_in_reply(reply)
    known = [by_name[name] for each in names if (name := resolve_tool(each, by_name))]
    if known or not names or names[0].lower() == prompts.NONE:
        return list({tool.name: tool for tool in known}.values())[:_MOST_STEPS], confidence
    alike = _described_by(names[0], tools)
    name, confidence = job.choose(prompts.look_up(job.turn, alike, clause)) if alike else ("", 0)
    return [tool for tool in alike if tool.name == name], confidence


def _described_by(made_up: str, tools: Sequence[Tool]) -> list[Tool]:
    """A second chance for a model that wants `rename_file`, where a tool is to "move or rename files"."""
    wanted = set(terms(made_up))
    return [tool for tool in tools if wanted <= set(terms(searchable(tool)))][:_RUNNERS_UP]


def names_in_reply(reply: str) -> list[str]:
    first_line = reply.strip().partition("\n")[0]
    return [name[0] for part in first_line.split(",") if (name := re.search(r"\w(?:[\w./-]*\w)?", part))]


def choose_among(job: Job, tools: Sequence[Tool]) -> tuple[Tool | None, float]:
    name, confidence = job.choose(prompts.choice(job.turn, tools)) if tools else ("", 0)
    return next((tool for tool in tools if tool.name == name), None), confidence


def choose_reader(job: Job, tools: Sequence[Tool], wish: str = "") -> Tool | None:
    """Only a tool that is known to be read-only is taken without the model's say."""
    left = shortlisted(job, tools)
    while left:
        is_only_way = len(left) == 1 and left[0].read_only
        name = left[0].name if is_only_way else job.choose(prompts.look_up(job.turn, left, wish))[0]
        if (tool := next((each for each in left if each.name == name), None)) is None:
            return next((each for each in ranked(job, left) if each.read_only), None)
        if only_reads(job, tool):
            return tool
        left.remove(tool)
    return None
