"""What to ask the model next."""

from corral.agent.turn import actions, native
from corral.agent.turn.state import Ask, Message, Turn

# After these, the model's own syntax has failed it, and only a grammar will get a call out of it.
_GARBLED = ("unparsable", "empty")


def next_ask(turn: Turn) -> Ask:
    if reason := _reason_to_wrap_up(turn):
        return _ask_for_answer(turn, reason)
    if not turn.offered or any(said.fault == "not_json" for said in turn.rejected):
        return _ask_for_answer(turn)
    if "tools" in turn.model.capabilities and not _needs_grammar(turn):
        return Ask(
            {"messages": native.messages(turn), "tools": native.tool_definitions(turn.offered)}, "anything"
        )
    body = {"messages": actions.messages(turn, turn.offered), "format": actions.action_schema(turn.offered)}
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
    messages = native.messages(turn) if "tools" in turn.model.capabilities else actions.messages(turn, ())
    warnings = (f"{reason}, so it was asked to answer without tools.",) if reason else ()
    if reason:
        messages.append(_user(f"Use no more tools. Answer now, from what you have: {turn.task.text[-500:]}"))
    if turn.output_schema is None:
        return Ask({"messages": messages}, "prose", warnings)
    messages.append(_user(f"Answer in JSON, by this schema: {actions.as_json(turn.output_schema)}"))
    return Ask({"messages": messages, "format": turn.output_schema, "think": False}, "json", warnings)


def _user(content: str) -> Message:
    return {"role": "user", "content": content}
