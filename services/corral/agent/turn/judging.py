"""What to make of a reply: calls to run, the answer, or a correction."""

import json
from collections.abc import Sequence

from corral.agent import salvage
from corral.agent.records import Call, Said
from corral.agent.turn.answer_field import answer_in
from corral.agent.turn.guided.doubts import doubt_about_answer
from corral.agent.turn.output import check_output
from corral.agent.turn.repeats import objection_to_repeat
from corral.agent.turn.state import Ask, Reply, Turn

_CUT_OFF = "The answer was cut off at the model's length limit; raise `num_predict` in its profile."


def judge(turn: Turn, ask: Ask, reply: Reply) -> Said:
    if ask.purpose != "turn":
        return Said(
            purpose=ask.purpose, raw=reply.content, confidence=0 if reply.cut_off else reply.confidence
        )
    said = _read(turn, ask, reply)
    if not said.correction and said.calls and "correction" not in turn.config.without:
        objections = [objection_to_repeat(call, turn) for call in said.calls]
        if all(objections):
            said = _rejecting(said, "repeat", objections[0])
        else:
            fresh = tuple(
                call for call, objection in zip(said.calls, objections, strict=True) if not objection
            )
            said = said.model_copy(update={"calls": fresh})
    cut = (_CUT_OFF,) if reply.cut_off and not said.calls and not said.correction else ()
    raw = reply.content if reply.content != said.text else ""
    return said.model_copy(update={"raw": raw, "thinking": reply.thinking, "warnings": ask.warnings + cut})


def _read(turn: Turn, ask: Ask, reply: Reply) -> Said:
    if reply.failure:
        return Said(fault="unparsable", correction="Your reply could not be read. Write it again.")
    if ask.expecting in ("anything", "action"):
        if reply.calls:
            return _structured_calls(turn, reply)
        if ask.expecting == "action" and (answer := answer_in(reply.content)) is not None:
            return _answer(turn, answer)
        if written := _written_calls(turn, ask, reply):
            return written
    if ask.expecting == "prose" and turn.model.guided and (doubt := doubt_about_answer(reply.content, turn)):
        return Said(fault="unfounded", correction=doubt)
    return _answer(turn, reply.content)


def _structured_calls(turn: Turn, reply: Reply) -> Said:
    checked = [salvage.check_call(name, arguments, turn.schemas) for name, arguments in reply.calls]
    if problems := [each for each in checked if isinstance(each, salvage.Problem)]:
        attempted = [Call(name=name, arguments=a if isinstance(a, dict) else {}) for name, a in reply.calls]
        return _objecting(Said(text=reply.content, calls=tuple(attempted)), problems)
    return Said(
        text=reply.content, calls=_distinct([each for each in checked if isinstance(each, salvage.Call)])
    )


def _written_calls(turn: Turn, ask: Ask, reply: Reply) -> Said | None:
    asked_for_json = ask.expecting == "action"
    if "salvage" in turn.config.without and not asked_for_json:
        return None
    found = salvage.salvage(reply.content, turn.schemas, cut_off=reply.cut_off)
    if found.problems:
        return _objecting(Said(), found.problems)
    if not found.calls:
        broken = asked_for_json and reply.cut_off and reply.content.lstrip().startswith("{")
        return (
            Said(fault="truncated", correction="Your reply was cut off. Keep it short.") if broken else None
        )
    as_asked = asked_for_json and not found.prose.strip() and reply.content.lstrip().startswith("{")
    return Said(
        text=found.prose.strip(), calls=_distinct(found.calls), salvaged="" if as_asked else found.syntax
    )


def _distinct(calls: Sequence[salvage.Call]) -> tuple[Call, ...]:
    by_content = {json.dumps([call.name, call.arguments], sort_keys=True): call for call in calls}
    return tuple(Call(name=call.name, arguments=call.arguments) for call in by_content.values())


def _answer(turn: Turn, text: str) -> Said:
    if not text.strip():
        return Said(fault="empty", correction="Your reply was empty. Reply again.")
    if turn.output_schema is None:
        return Said(text=text)
    output, problem = check_output(text, turn.output_schema)
    return _rejecting(Said(text=text), "not_json", problem) if problem else Said(text=output)


def _objecting(said: Said, problems: Sequence[salvage.Problem]) -> Said:
    return _rejecting(said, problems[0].kind, f"Nothing was run. {problems[0].message}")


def _rejecting(said: Said, fault: str, correction: str) -> Said:
    return said.model_copy(update={"fault": fault, "correction": correction})
