"""A second look at the valid calls of the smallest models. No argument that the model wrote is changed.

Such a model calls a tool that does not fit, with arguments that it makes up, and it leaves out optional
arguments that the request states. Each is asked about only when the call shows signs of it.
"""

from typing import Any

from corral.agent import salvage
from corral.agent.salvage.literals import decode
from corral.agent.state.records import Call, Tool
from corral.agent.turn.answering import as_json
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.choosing import plan
from corral.agent.turn.guided.job import Job
from corral.agent.turn.stated import is_composition, is_stated, leaves
from corral.agent.turn.values import mentions, numbers_in
from corral.text.ranking import terms

# A value may be derived, as a city's latitude is, so a call stays unless the model itself doubts the tool.
_TOOL_CONFIDENCE, _NO_TOOL_CONFIDENCE = 0.55, 0.7
_MOST_COMPLETED = 8
_SIMPLE_KEYWORDS = ("type", "enum")


def does_not_fit(job: Job, calls: tuple[Call, ...]) -> bool:
    """Asked if no message gives a required argument, or if the calls came only after an unusable reply."""
    if job.turn.shown:  # a later call follows from results, which the question does not show
        return False
    was_retried = any(reply.fault in ("empty", "unknown_tool") for reply in job.turn.rejected)
    if not (was_retried or all(_has_unstated(call, job.tool_of(call), job.sources) for call in calls)):
        return False
    tools, confidence = plan(job, job.tools)
    if not tools:
        return was_retried or confidence >= _NO_TOOL_CONFIDENCE
    return confidence < _TOOL_CONFIDENCE / len(job.tools)


def _has_unstated(call: Call, tool: Tool, sources: str) -> bool:
    for name in tool.parameters.get("required", ()):
        value, schema = call.arguments.get(name), _properties(tool).get(name, {})
        is_listed = "enum" in schema or (
            isinstance(value, int) and mentions(str(schema.get("description")), value)
        )
        if list(leaves(value)) and not (is_listed or is_composition(value) or is_stated(value, sources)):
            return True
    return False


def _properties(tool: Tool) -> dict[str, dict[str, Any]]:
    given = tool.parameters.get("properties")
    return (
        {name: each for name, each in given.items() if isinstance(each, dict)}
        if isinstance(given, dict)
        else {}
    )


def completed(job: Job, calls: tuple[Call, ...]) -> tuple[Call, ...]:
    """With the optional arguments that the request states, and that no call has taken."""
    if job.turn.shown or len(calls) > _MOST_COMPLETED:
        return calls
    taken = " ".join(str(leaf) for call in calls for leaf in leaves(call.arguments))
    added: dict[str, dict[str, Any]] = {}
    for call in calls:
        if call.name not in added:
            added[call.name] = _left_out(job, call, taken)
    return tuple(call.model_copy(update={"arguments": added[call.name] | call.arguments}) for call in calls)


def _left_out(job: Job, call: Call, taken: str) -> dict[str, Any]:
    tool = job.tool_of(call)
    absent = {
        name: {key: each[key] for key in _SIMPLE_KEYWORDS if key in each}
        for name, each in _properties(tool).items()
        if name not in call.arguments and _could_take_a_leftover(each, job.request, taken)
    }
    if not absent:
        return {}
    schema = {"type": "object", "properties": absent}
    note = f"Already given: {as_json(call.arguments)}"
    written = decode(job.ask(prompts.arguments(job.turn, tool, schema, (), note)).raw)
    stated = {
        name: value
        for name, value in (written.items() if isinstance(written, dict) else ())
        if name in absent and _is_leftover(value, job.request, taken)
    }
    is_valid = isinstance(
        salvage.check_call(call.name, call.arguments | stated, job.turn.schemas), salvage.SalvagedCall
    )
    return stated if is_valid else {}


def _could_take_a_leftover(schema: dict[str, Any], request: str, taken: str) -> bool:
    if isinstance(choices := schema.get("enum"), list):
        return any(_is_leftover(choice, request, taken) for choice in choices)
    if schema.get("type") in ("integer", "number"):
        return any(_is_leftover(number, request, taken) for number in numbers_in(request))
    return schema.get("type") == "string"


def _is_leftover(value: Any, request: str, taken: str) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    if isinstance(value, str):
        return mentions(request, value) and not set(terms(value)) & set(terms(taken))
    return is_stated(value, request) and not any(value in (n, n * 100, n / 100) for n in numbers_in(taken))
