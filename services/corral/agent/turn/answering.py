"""The last question to a model that makes its own calls: the answer, with no tools."""

import json
from collections.abc import Sequence

from corral.agent.turn.state import ModelRequest, Turn
from corral.api.chat import Chat, Message


def as_json(value: object) -> str:
    """With the spaces that models have mostly seen."""
    return json.dumps(value, ensure_ascii=False)


def must_answer(turn: Turn) -> bool:
    is_about_form = any(reply.fault == "not_json" for reply in turn.rejected)
    return not turn.must_call and (not turn.offered or is_about_form or bool(_reason_to_stop(turn)))


def _reason_to_stop(turn: Turn) -> str:
    if not turn.offered:
        return ""
    if turn.out_of_rounds:
        return f"The model was still calling tools after {turn.config.max_iterations} rounds"
    if len(turn.rejected) > turn.config.max_corrections:
        return f"The model's last {len(turn.rejected)} replies could not be used"
    return ""


def ask_for_answer(turn: Turn, messages: Sequence[Message]) -> ModelRequest:
    prompt, warnings = list(messages), []
    if reason := _reason_to_stop(turn):
        warnings.append(f"{reason}, so it was asked to answer without tools.")
        stop = f"Use no more tools. Answer now, from what you have: {turn.task.text[-500:]}"
        prompt.append(Message.of("user", stop))
    if turn.output_schema is None:
        return ModelRequest(Chat(tuple(prompt)), "prose", warnings=tuple(warnings))
    prompt.append(Message.of("user", f"Answer in JSON, by this schema: {as_json(turn.output_schema)}"))
    return ModelRequest(
        Chat(tuple(prompt), output=turn.output_schema, think=False), "json", warnings=tuple(warnings)
    )
