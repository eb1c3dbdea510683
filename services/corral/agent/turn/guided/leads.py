"""The look-ups that structure points to, where a request or a result holds what a tool's parameter takes."""

import re
from typing import Any

from corral.agent.records import Call, Tool
from corral.agent.shortlist import searchable
from corral.agent.turn.guided.choosing import possible_readers, ranked
from corral.agent.turn.guided.identifiers import (
    candidates,
    first_text,
    identifiers_of,
    is_callable,
    new_values,
    untried,
    values_under,
)
from corral.agent.turn.guided.job import Job
from corral.agent.turn.result_text import fields_in, is_json
from corral.agent.turn.stated import is_composition, is_stated, leaves
from corral.agent.turn.values import codes_in, mentions, numbers_in
from corral.common.ranking import terms

_LETTERED = re.compile(r"\b[A-Za-z]{1,20}-?\d[\w-]*")  # the digits of PX-4821 are no amount


def _required(tool: Tool) -> dict[str, dict[str, Any]]:
    properties = tool.parameters.get("properties", {})
    return {name: properties.get(name, {}) for name in tool.parameters.get("required", ())}


def can_be_filled(job: Job, tool: Tool) -> bool:
    """Whether its identifiers, amounts and choices are at hand."""
    for schema in _required(tool).values():
        if "enum" in schema and not is_stated(schema["enum"], job.sources):
            return False
        if schema.get("type") in ("integer", "number") and not numbers_in(_LETTERED.sub(" ", job.sources)):
            return False
    return is_callable(job, tool)


def asked_about(job: Job) -> list[Tool]:
    """The untried readers that take a code or a choice of the request which has led nowhere yet."""
    used = " ".join(str(leaf) for call, _ in job.found for leaf in leaves(call.arguments))
    codes = {code for code in codes_in(job.request) if not mentions(used, code)}

    def takes_one(tool: Tool) -> bool:
        choices = [choice for each in _required(tool).values() for choice in each.get("enum", ())]
        values = (str(value) for name in identifiers_of(tool) for value in candidates(job, tool, name))
        is_chosen = any(mentions(job.request, each) and not mentions(used, each) for each in choices)
        return is_chosen or not codes.isdisjoint(values)

    return [
        t for t in possible_readers(job) if not job.calls_of(t) and can_be_filled(job, t) and takes_one(t)
    ]


def probes(job: Job) -> list[Call]:
    """The value that a look-up did not know, for each read-only tool that takes just one text."""
    given = [leaf for call, _ in job.made[:1] for leaf in leaves(call.arguments) if isinstance(leaf, str)]
    stated = [text for text in given if mentions(job.request, text) and not is_composition(text)]
    values = [*stated, *(code for code in codes_in(job.request) if not code.isdigit())]
    if job.found or not values:
        return []
    is_code = bool(codes_in(values[0]))
    return [
        Call(name=tool.name, arguments={name: values[0]})
        for tool in ranked(job, [tool for tool in job.tools if tool.read_only and not job.calls_of(tool)])
        if list(_required(tool)) == [name := first_text(tool)] and (is_code or not identifiers_of(tool))
    ]


def next_leads(job: Job, goal: Tool | None) -> list[Tool]:
    """The goal, once results have what it takes; else what leads towards it, or to what is still open."""
    used = {call.name for call, _ in job.found}
    unused = [tool for tool in possible_readers(job) if tool.name not in used and can_be_filled(job, tool)]
    keyed = ranked(job, [tool for tool in unused if _takes_a_found_value(job, tool)])
    if goal in keyed:
        return [goal]
    named = ranked(job, [t for t in unused if _may_take_a_name(job, t) and not _was_just_tried(job, t)])
    if goal is not None and goal.name not in used:
        return [goal] if goal in named else keyed or [tool for tool in named if first_text(tool)]
    covered = [searchable(tool) for tool in job.tools if tool.name in used] + [r.text for _, r in job.found]
    still_open = set(terms(job.request)) - set(terms(" ".join(covered)))
    wanted = [tool for tool in keyed if still_open & set(terms(searchable(tool))) or _only_names(job)]
    if not is_json(job.found[-1][1].text):  # prose has no keys to go by
        wanted += [tool for tool in named if first_text(tool) and still_open & set(terms(searchable(tool)))]
    return wanted or [tool for tool in asked_about(job) if any("enum" in s for s in _required(tool).values())]


def _was_just_tried(job: Job, tool: Tool) -> bool:
    """Since the latest result that gave something."""
    return any(call.name == tool.name for call, _ in job.made[job.made.index(job.found[-1]) + 1 :])


def _takes_a_found_value(job: Job, tool: Tool) -> bool:
    """A category is no lead: it gives other things of its kind."""
    texts = [name for name, each in _required(tool).items() if "enum" not in each]
    values = [value for name in identifiers_of(tool) for value in candidates(job, tool, name)]
    values += [value for name in texts for value in untried(job, tool, name, values_under(job, name))]
    return any(not mentions(job.request, value) for value in values)


def _may_take_a_name(job: Job, tool: Tool) -> bool:
    if identifiers_of(tool):
        return False
    name = first_text(tool)
    return bool(untried(job, tool, name, new_values(job)) if name else _required(tool))


def _only_names(job: Job) -> bool:
    """Whether the latest result adds only one value, as a search does that finds an id."""
    added = [key for key, value in fields_in(job.found[-1][1].text) if not mentions(job.request, value)]
    return len(added) == 1 and not (added[0] and set(terms(added[0])) <= set(terms(job.request)))
