"""One tool's arguments: identifiers are bound, and the rest is written freely and checked afterwards."""

import re
from collections.abc import Sequence
from typing import Any

from corral.agent import salvage
from corral.agent.state.records import Call, Tool
from corral.agent.turn.answering import as_json
from corral.agent.turn.grammar import arguments_schema
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.identifiers import candidates, untried
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import first_text, identifiers_of, required, takes_one_name
from corral.agent.turn.result_text import best_match
from corral.agent.turn.state import Pair
from corral.agent.turn.stated import (
    cut_amount,
    is_composition,
    is_stated,
    may_be_stated,
    without_made_up_folders,
)
from corral.agent.turn.values import mentions, names_in, numbers_in

Choices = dict[str, list[Any]]


def fill(job: Job, tool: Tool, *, writes: bool, among: Sequence[Any] = (), note: str = "") -> Call | str:
    """The call, or what is missing for one. Its first text is bound to those of `among` that are new."""
    choices = _choices(job, tool, among, writes)
    # A small model writes null wherever it may, so only a field that the request names can be cleared.
    nullable = arguments_schema(tool)["properties"]
    properties = {
        name: nullable[name] if writes and is_stated(name, job.request) else each
        for name, each in tool.parameters.get("properties", {}).items()
        if name in required(tool)
        or may_be_stated(name, each, job.request, any_text=writes or not required(tool))
    }
    if all(len(choices.get(name, ())) == 1 for name in properties):
        return Call(name=tool.name, arguments={name: values[0] for name, values in choices.items()})
    schema = {"type": "object", **tool.parameters}
    schema["properties"] = properties | {name: {"enum": values} for name, values in choices.items()}
    if any(len(values) > 1 for values in choices.values()):
        record = best_match(job.request, job.found[-1:], any_line=True)
        note = f"Best match: {record}" if record else note
    for _ in range(2):
        written = job.ask(prompts.arguments(job.turn, tool, schema, _facts(job, tool), note))
        checked = salvage.check_call(tool.name, written.raw, job.turn.schemas)
        if isinstance(checked, salvage.Problem):
            note = checked.message
            continue
        call = Call(name=tool.name, arguments=_without_unstated(job, tool, checked.arguments))
        if missing := _made_up(job, tool, call, writes=writes):
            return f"the request does not give `{missing}`"
        if not (note := _mistake(job, call)):
            return call
    return f"its arguments were wrong: {note}"


def _choices(job: Job, tool: Tool, among: Sequence[Any], writes: bool) -> Choices:
    if not job.turn.uses("grounding"):
        return {}
    choices = {name: candidates(job, tool, name) for name in identifiers_of(tool)}
    for name, values in choices.items():
        if not writes:  # with no code at hand, a look-up may try a name: its error often lists the codes
            choices[name] = values or untried(job, tool, name, names_in(job.request))
        elif failed := job.failed_calls_of(tool):
            choices[name] = [failed[0].arguments[name]]
        elif not job.found and all(str(value).isdigit() for value in values):
            choices[name] = []  # a bare number of the request may as well be an amount
    name = first_text(tool)
    takes_a_query = any(is_composition(call.arguments.get(name)) for call, _ in job.calls_of(tool))
    if name and not (choices or takes_a_query):
        choices[name] = untried(job, tool, name, among)
    return {name: values for name, values in choices.items() if values}


def _facts(job: Job, tool: Tool) -> list[Pair]:
    """A dead end stays out of the prompt, unless it is this tool's latest: its error is the correction."""
    if not job.turn.uses("take_back"):
        return job.made
    return [
        *job.found,
        *(pair for pair in job.calls_of(tool)[-1:] if pair not in job.found and _is_current(job, pair)),
    ]


def _is_current(job: Job, pair: Pair) -> bool:
    """Nothing has been found since."""
    return not any(each in job.found for each in job.made[job.made.index(pair) :])


def _without_unstated(job: Job, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """A small model fills in optional parameters that nobody has asked for."""
    return {
        name: without_made_up_folders(value, job.sources) if job.turn.uses("grounding") else value
        for name, value in arguments.items()
        if name in required(tool)
        or (value is None and is_stated(name, job.request))
        or cut_amount(value, job.request)
        or is_stated(value, job.sources if isinstance(value, str) else job.request)
    }


def _made_up(job: Job, tool: Tool, call: Call, *, writes: bool) -> str:
    """A look-up may guess at a name, since a wrong guess only fails. A guessed time gives a wrong result."""
    if not job.turn.uses("grounding"):
        return ""
    for name, value in call.arguments.items():
        if name in identifiers_of(tool):
            is_made_up = not mentions(job.sources, value) and value not in candidates(job, tool, name)
        elif isinstance(value, str) and re.fullmatch(r"\d[\d:./ TZ+-]*", value):
            from_user = f"{job.request}\n{job.background.removeprefix(job.turn.system)}"
            is_made_up = not (numbers_in(from_user) or mentions(job.sources, value))
        elif isinstance(value, int | float) and writes:  # "a kettle" is one
            is_made_up = value not in (1, False) and not numbers_in(job.sources)
        elif isinstance(value, int | float):
            is_made_up = bool(job.found) and not is_stated(value, job.sources)
        else:
            about = tool.parameters.get("properties", {}).get(name, {})
            is_free = isinstance(value, str) and "enum" not in about
            is_made_up = (
                bool(writes or (job.found and takes_one_name(tool)))
                and is_free
                and not (is_composition(value) or is_stated(value, job.sources))
            )
        if is_made_up:
            return name
    return ""


def _mistake(job: Job, call: Call) -> str:
    for name, value in call.arguments.items():
        if whole := cut_amount(value, job.request):
            return f"The {name} is {whole} in full, not {value}."
        twins = [other for other, each in call.arguments.items() if each == value and isinstance(each, str)]
        if len(twins) > 1 and job.request.count(value) < len(twins):
            return f"{' and '.join(twins)} cannot both be {as_json(value)}."
    return ""
