"""Which look-up to try while nothing has been found."""

import re

from corral.agent.state.records import Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.choosing import choose_reader, possible_readers
from corral.agent.turn.guided.identifiers import can_be_filled, candidates
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import (
    identifiers_of,
    required,
)
from corral.agent.turn.shortlist import searchable
from corral.agent.turn.stated import leaves
from corral.agent.turn.values import codes_in, mentions
from corral.text.ranking import terms

_MOST_DIGITS_OF_AN_AMOUNT = 3


def first_reader(job: Job, goal: Tool | None, tried: list[Tool]) -> Tool | None:
    """The goal, unless it would have to guess at an argument and another tool need not."""
    if goal is None or goal in tried:
        return next_reader(job, tried)
    is_name_enough = bool(identifiers_of(goal)) and not asked_about(job)  # its error often lists the codes
    if can_be_filled(job, goal) or is_name_enough or len(tried) > 1:
        return goal
    return next_reader(job, tried) or goal


def next_reader(job: Job, tried: list[Tool]) -> Tool | None:
    """One that has not been tried; or one that has, if a result has since given it something new to take."""
    options = [
        tool
        for tool in possible_readers(job)
        if can_be_filled(job, tool)
        and (tool not in tried or (tried.count(tool) == 1 and _is_outdated(job, tool)))
    ]
    if pointed_to := [tool for tool in asked_about(job) if tool in options]:
        return choose_reader(job, pointed_to)
    return choose_reader(job, options, prompts.SURVEY if _has_guessed(job) else "")


def _has_guessed(job: Job) -> bool:
    """A model that had to make a name up needs to see what there is."""
    if job.found or not job.made:
        return False
    texts = [value for value in leaves(job.made[-1][0].arguments) if isinstance(value, str)]
    return not all(mentions(job.request, text.rpartition("/")[2]) for text in texts)


def _is_outdated(job: Job, tool: Tool) -> bool:
    return bool(required(tool) and job.found and job.found[-1][0].name != tool.name)


def asked_about(job: Job) -> list[Tool]:
    """The untried readers that take a code or a choice of the request which has led nowhere yet."""
    used = " ".join(str(leaf) for call, _ in job.found for leaf in leaves(call.arguments))
    codes = {code for code in codes_in(job.request) if not mentions(used, code)}

    def takes_one(tool: Tool) -> bool:
        choices = [choice for each in required(tool).values() for choice in each.get("enum", ())]
        values = [str(value) for name in identifiers_of(tool) for value in candidates(job, tool, name)]
        values = [value for value in values if not _is_an_amount(job.request, value, tool)]
        is_chosen = any(mentions(job.request, each) and not mentions(used, each) for each in choices)
        return is_chosen or not codes.isdisjoint(values)

    return [
        t for t in possible_readers(job) if not job.calls_of(t) and can_be_filled(job, t) and takes_one(t)
    ]


def _is_an_amount(request: str, value: str, tool: Tool) -> bool:
    """As in "3 seats". In "task 3", the word before it is one of the tool's."""
    if not value.isdigit() or len(value) > _MOST_DIGITS_OF_AN_AMOUNT:
        return False
    label = re.search(rf"(\w+ |#){value}\b", request)
    return not (label and (label[1] == "#" or set(terms(label[1])) & set(terms(searchable(tool)))))
