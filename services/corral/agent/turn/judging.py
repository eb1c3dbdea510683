"""What to make of a reply: calls to run, the answer, or a correction."""

from collections.abc import Sequence

from corral.agent import salvage
from corral.agent.state.records import Call, ModelReply
from corral.agent.turn.answer_field import answer_in
from corral.agent.turn.output import check_output
from corral.agent.turn.repeats import objection_to_repeat
from corral.agent.turn.state import ModelRequest, Turn
from corral.api.chat import ModelResponse, ToolCall
from corral.common.json_schema.validation import one_budget

_CUT_OFF = "The answer was cut off at the model's length limit; raise `num_predict` in its profile."
_LEAST = 1e-6  # a confidence of 0 says that the host gave none


def judge(turn: Turn, ask: ModelRequest, response: ModelResponse) -> ModelReply:
    content = response.message.text
    if ask.expecting == "label":
        confidence = response.probability
        return ModelReply(
            purpose=ask.purpose, raw=content, confidence=0 if confidence is None else max(confidence, _LEAST)
        )
    with one_budget():
        reply = _read(turn, ask, response)
    if not reply.correction and reply.calls and "correction" not in turn.config.without:
        objections = [objection_to_repeat(call, turn) for call in reply.calls]
        if all(objections):
            reply = _rejecting(reply, "repeat", objections[0])
        else:
            fresh = tuple(
                call for call, objection in zip(reply.calls, objections, strict=True) if not objection
            )
            reply = reply.model_copy(update={"calls": fresh})
    cut = (_CUT_OFF,) if response.cut_off and not reply.calls and not reply.correction else ()
    made = {"purpose": ask.purpose, "raw": content if content != reply.text else "", "cut_off": bool(cut)}
    return reply.model_copy(
        update=made | {"thinking": response.message.thinking, "warnings": ask.warnings + cut}
    )


def _read(turn: Turn, ask: ModelRequest, response: ModelResponse) -> ModelReply:
    if response.failure:
        return ModelReply(fault="unparsable", correction="Your reply could not be read. Write it again.")
    if ask.expecting in ("anything", "action"):
        if response.message.all(ToolCall):
            return _structured_calls(turn, response)
        if ask.expecting == "action" and (answer := answer_in(response.message.text)) is not None:
            return _answer(turn, answer)
        if written := _written_calls(turn, ask, response):
            return written
    return _answer(turn, response.message.text)


def _structured_calls(turn: Turn, response: ModelResponse) -> ModelReply:
    made = response.message.all(ToolCall)
    checked = [salvage.check_call(call.name, call.arguments, turn.schemas) for call in made]
    if problems := [each for each in checked if isinstance(each, salvage.Problem)]:
        tried = (
            Call(name=c.name, arguments=c.arguments if isinstance(c.arguments, dict) else {}) for c in made
        )
        return _objecting(ModelReply(text=response.message.text, calls=tuple(tried)), problems)
    calls = (
        Call(id=given.id, name=call.name, arguments=call.arguments)
        for given, call in zip(made, checked, strict=True)
        if isinstance(call, salvage.SalvagedCall)
    )
    return ModelReply(text=response.message.text, calls=tuple(calls))


def _written_calls(turn: Turn, ask: ModelRequest, response: ModelResponse) -> ModelReply | None:
    asked_for_json = ask.expecting == "action"
    if "salvage" in turn.config.without and not asked_for_json:
        return None
    found = salvage.salvage(response.message.text, turn.schemas, cut_off=response.cut_off)
    if found.problems:
        return _objecting(ModelReply(), found.problems)
    if not found.calls:
        broken = asked_for_json and response.cut_off and response.message.text.lstrip().startswith("{")
        return (
            ModelReply(fault="truncated", correction="Your reply was cut off. Keep it short.")
            if broken
            else None
        )
    as_asked = asked_for_json and not found.prose.strip() and response.message.text.lstrip().startswith("{")
    return ModelReply(
        text=found.prose.strip(), calls=_calls(found.calls), salvaged="" if as_asked else found.syntax
    )


def _calls(calls: Sequence[salvage.SalvagedCall]) -> tuple[Call, ...]:
    return tuple(Call(name=call.name, arguments=call.arguments) for call in calls)


def _answer(turn: Turn, text: str) -> ModelReply:
    if not text.strip():
        return ModelReply(fault="empty", correction="Your reply was empty. Reply again.")
    if turn.output_schema is None:
        if turn.uses("salvage") and (tool := salvage.tool_of_lone_call(text, turn.schemas)):
            return _rejecting(
                ModelReply(text=text), "unclear", f"That is a call of {tool}, and not an answer."
            )
        return ModelReply(text=text)
    output, problem = check_output(text, turn.output_schema)
    return _rejecting(ModelReply(text=text), "not_json", problem) if problem else ModelReply(text=output)


def _objecting(reply: ModelReply, problems: Sequence[salvage.Problem]) -> ModelReply:
    return _rejecting(reply, problems[0].kind, f"Nothing was run. {problems[0].message}")


def _rejecting(reply: ModelReply, fault: str, correction: str) -> ModelReply:
    return reply.model_copy(update={"fault": fault, "correction": correction})
