"""Carries out a request for a change, and then whatever part of it the model's plan has left out."""

import re

from corral.agent.state.records import ModelReply, Tool
from corral.agent.turn.endings import without_effect
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.choosing import (
    choose_among,
    only_reads,
    plan,
    possible_readers,
    possible_writers,
    shortlisted,
)
from corral.agent.turn.guided.concluding import answered, falls_short, write_answer
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.looking_up import look_up
from corral.agent.turn.guided.parameters import required
from corral.agent.turn.guided.reading import read
from corral.agent.turn.guided.writing import uses, write
from corral.agent.turn.stated import is_stated, leaves
from corral.agent.turn.values import clauses_in, listed_with, mentions, quotations_in
from corral.text.ranking import terms

_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")


class _NotDone(Exception):
    """With the cause, as a sentence."""


def change(job: Job, steps: list[Tool]) -> ModelReply:
    try:
        _take_steps(job, steps)
        clause = _open_clause(job)
        if clause and job.choose(prompts.access(job.turn, clause))[0] == prompts.READ:
            readers, _ = plan(job, possible_readers(job), clause)
            return look_up(job, next((tool for tool in readers if only_reads(job, tool)), None))
        if clause:
            _do_clause(job, clause)
        if value := _unused_value(job):
            _do_with(job, value)
    except _NotDone as cause:
        return _not_done(job, str(cause))
    if doubts := [doubt for pair in job.written if (doubt := without_effect(pair))]:
        return falls_short(job, " ".join(doubts))
    closing = "It has been done. Tell the user so in one sentence."
    return answered(job, write_answer(job, job.written, closing, "Request"))


def _take_steps(job: Job, steps: list[Tool]) -> None:
    for tool, note in zip(steps, _notes(job.request, steps), strict=True):
        if only_reads(job, tool):
            read(job, tool)
        elif cause := write(job, tool, note):
            raise _NotDone(cause)
        elif len(steps) == 1:
            _repeat_for_listed(job, tool)


def _notes(request: str, steps: list[Tool]) -> list[str]:
    """Which part of the request each step is for. A model tries to do all of it in the first."""
    if len(clauses := clauses_in(request)) == len(steps) > 1:
        return [f"Do only this part: {clause}" for clause in clauses[:-1]] + [""]
    later = (", ".join(each.name for each in steps[number + 1 :]) for number in range(len(steps)))
    return [names and f"Do only the first part. The rest is for {names}." for names in later]


def _repeat_for_listed(job: Job, tool: Tool) -> None:
    """Does for B what was done for A, in "cancel A and B"."""
    used = [str(value) for value in leaves(job.written[-1][0].arguments)]
    for item, is_alike in [each for value in used for each in listed_with(value, job.request)]:
        if any(uses(call, item) for call, _ in job.written):
            continue
        if not is_alike or write(job, tool, f"Now do it for {item}.", must_use=item):
            raise _NotDone(f'No call used "{item}".')


def _open_clause(job: Job) -> str:
    """The request's last clause, if there were fewer writing calls than clauses and none took its words."""
    clauses = clauses_in(job.request)
    if len(clauses) <= max(len(job.written), 1):
        return ""
    used = set(terms(" ".join(f"{call.name} {call.arguments}" for call, _ in job.written)))
    words = terms(clauses[-1])
    return clauses[-1] if words[1:] and words[0] not in used and not used.issuperset(words[1:]) else ""


def _do_clause(job: Job, clause: str) -> None:
    named, _ = plan(job, possible_writers(job), clause)
    if not named or only_reads(job, named[0]):
        raise _NotDone(f'No call did "{clause}".')
    if job.calls_of(named[0]):  # the model says that this call was for both
        return
    if cause := write(job, named[0], f"Do only this part: {clause}"):
        raise _NotDone(cause)


def _unused_value(job: Job) -> str:
    """A quotation or a date that no call took shows that a step or an argument is missing."""
    used = " ".join(f"{call.arguments} {result.text}" for call, result in job.found)
    unused = [each for each in quotations_in(job.request) if not is_stated(each, used)]
    unused += [each for each in _DATE.findall(job.request) if not mentions(used, each)]
    return unused[0] if unused else ""


def _do_with(job: Job, value: str) -> None:
    others = [tool for tool in possible_writers(job) if required(tool) and not job.calls_of(tool)]
    tool, _ = choose_among(job, shortlisted(job, others))
    if not tool or only_reads(job, tool) or write(job, tool, must_use=value):
        raise _NotDone(f'No call used "{value}".')


def _not_done(job: Job, cause: str) -> ModelReply:
    if any(result.outcome_unknown for _, result in job.made):
        return falls_short(job, f"I do not know whether that was done. {cause}")
    done = ", ".join(call.name for call, _ in job.written)
    opening = f"I did only a part of that ({done})." if done else "I could not do that."
    return falls_short(job, f"{opening} {cause}")
