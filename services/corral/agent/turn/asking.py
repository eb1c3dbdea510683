"""What to ask the model next."""

from typing import Any

from corral.agent.turn import actions, native
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.leading import has_acted, known, lead
from corral.agent.turn.guided.progress import Progress
from corral.agent.turn.state import Ask, Message, Turn

# After these, the model's own syntax has failed it, and only a grammar will get a call out of it.
_GARBLED = ("unparsable", "empty")


def next_ask(turn: Turn) -> Ask:
    if turn.must_call:
        return _ask_for_action(turn)
    if reason := _reason_to_wrap_up(turn):
        return _ask_for_answer(turn, reason)
    if not turn.offered or any(said.fault == "not_json" for said in turn.rejected):
        return _ask_for_answer(turn)
    if turn.model.guided:
        return lead(turn) or _ask_for_answer(turn)
    if "tools" in turn.model.capabilities and not _needs_grammar(turn):
        return Ask(
            {"messages": native.messages(turn), "tools": native.tool_definitions(turn.offered)}, "anything"
        )
    return _ask_for_action(turn)


def _ask_for_action(turn: Turn) -> Ask:
    schema = actions.action_schema(turn.offered, may_answer=not turn.must_call)
    body = {"messages": actions.messages(turn, turn.offered), "format": schema}
    return Ask(body | {"think": False}, "action")  # with thinking, Ollama may never apply the grammar


def _reason_to_wrap_up(turn: Turn) -> str:
    if not turn.offered:
        return ""
    if turn.out_of_rounds:
        return f"The model was still calling tools after {turn.config.max_iterations} rounds"
    if len(turn.rejected) > turn.config.max_corrections:
        return f"The model's last {len(turn.rejected)} replies could not be used"
    return ""


def _needs_grammar(turn: Turn) -> bool:
    faults = [said.fault for said in turn.rejected if said.fault != "repeat"]
    return len(faults) > 1 or any(fault in _GARBLED for fault in faults)


def _ask_for_answer(turn: Turn, reason: str = "") -> Ask:
    warnings = (f"{reason}, so it was asked to answer without tools.",) if reason else ()
    body = _body_for_answer(turn, must_stop=bool(reason))
    if turn.output_schema is None:
        return Ask(body, "prose", warnings)
    body["messages"].append(_user(f"Answer in JSON, by this schema: {actions.as_json(turn.output_schema)}"))
    return Ask(body | {"format": turn.output_schema, "think": False}, "json", warnings)


def _body_for_answer(turn: Turn, *, must_stop: bool) -> dict[str, Any]:
    if turn.model.guided and turn.offered:
        progress = Progress(turn)
        return prompts.for_answer(turn, known(progress, to_answer=True), acted=has_acted(progress))
    messages = native.messages(turn) if "tools" in turn.model.capabilities else actions.messages(turn, ())
    if must_stop:
        messages.append(_user(f"Use no more tools. Answer now, from what you have: {turn.task.text[-500:]}"))
    return {"messages": messages}


def _user(content: str) -> Message:
    return {"role": "user", "content": content}
