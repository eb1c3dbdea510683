"""The small prompts of a guided task. Each begins with what is known, so the host's cache holds that."""

from collections.abc import Sequence
from typing import Any

from corral.agent.records import Call, Result, Tool
from corral.agent.rounds import Answered, Asked
from corral.agent.turn.actions import action_schema
from corral.agent.turn.guided.values import as_sentences, holds_a_timestamp
from corral.agent.turn.guided.wording import has_failed
from corral.agent.turn.state import Ask, Message, Pair, Turn

_ROLE = "You are a helpful assistant."
_LONGEST_CALL_TOKENS = 1024
# Ollama's default penalty varies by version. With none, a model that lacks the fact copies some other value
# from the results, and that passes for an answer. With it, the model invents one, and that is caught.
_SAMPLING = {"temperature": 0, "repeat_penalty": 1.1}
_LONGEST_RECORDS = 800  # more is a text to sum up, and no place to find one value
_GATE = (
    {"role": "system", "content": "Reply with just the answer, in one or two words."},
    {"role": "user", "content": "What is the largest ocean?"},
    {"role": "assistant", "content": "Pacific"},
    {"role": "user", "content": "Who manages the Tarn Annex?"},
    {"role": "assistant", "content": "Unknown"},
)


def for_gate(turn: Turn) -> Ask:
    """Asked whether it needs a tool, a small model guesses. How sure it is of its own answer tells more."""
    body = {
        "messages": [*_GATE, {"role": "user", "content": turn.task.text[-500:]}],
        "logprobs": True,
        "think": False,
        "options": {"temperature": 0, "num_predict": 7},
    }
    return Ask(body, "prose", purpose="gate")


def for_call(turn: Turn, known: Sequence[Pair], tools: Sequence[Tool], *, may_answer: bool) -> Ask:
    listing = "\n".join(map(_describe, tools))
    task = f"Request: {turn.task.text}\n\nTools:\n{listing}\n\n"
    task += 'Call a tool to go on with the request. Write {"tool": name, "arguments": {...}}.'
    body = {
        "messages": _messages(turn, known, task),
        "format": action_schema(tools, may_answer=may_answer),
        "think": False,
        "options": _SAMPLING | {"num_predict": _LONGEST_CALL_TOKENS},
    }
    return Ask(body, "action", foregone=None if may_answer or turn.rejected else _only_call(tools))


def _only_call(tools: Sequence[Tool]) -> Call | None:
    choices = {name: each.get("enum", ()) for name, each in tools[0].parameters.get("properties", {}).items()}
    if len(tools) > 1 or any(len(each) != 1 for each in choices.values()):
        return None
    return Call(name=tools[0].name, arguments={name: each[0] for name, each in choices.items()})


def for_answer(turn: Turn, known: Sequence[Pair], *, acted: bool = False) -> dict[str, Any]:
    known = known[-1:] if turn.was_unfounded else known  # with less before it, it reads better
    if not known:
        return {"messages": _messages(turn, known, turn.task.text)}
    closing = (
        "Tell the user in one sentence what was done."
        if acted
        else "Answer in one sentence, with the exact value from the facts."
    )
    if sum(len(result.text) for _, result in known) > _LONGEST_RECORDS and not acted:
        closing = "Answer briefly, from the facts above."
    if has_failed(known[-1][1]):
        closing = "That failed. Tell the user so in one sentence, and why. Do not guess."
    task = f"Question: {turn.task.text}\n{closing}"
    # A time's digits recur in its date and its offset, so under the penalty a model writes another hour.
    copies_a_time = any(holds_a_timestamp(result.text) for _, result in known)
    options = _SAMPLING | {"repeat_penalty": 1} if copies_a_time else _SAMPLING
    return {"messages": _messages(turn, known, task), "options": options}


def _describe(tool: Tool) -> str:
    parameters = tool.parameters.get("properties") or {}
    free = {name: each.get("description") for name, each in parameters.items() if "enum" not in each}
    notes = "".join(f" {name}: {text.rstrip('.')}." for name, text in free.items() if text)
    return f"- {tool.name}({', '.join(parameters)}): {tool.description}{notes}"


def _messages(turn: Turn, known: Sequence[Pair], task: str) -> list[Message]:
    messages: list[Message] = [{"role": "system", "content": turn.system or _ROLE}]
    for each in turn.rounds:
        if each.position < turn.task.position and isinstance(each, Asked | Answered):
            messages.append(
                {"role": "user" if isinstance(each, Asked) else "assistant", "content": each.text}
            )
    facts = "".join(f"{_fact(call, result)}\n" for call, result in known)
    corrections = "".join(f"\n{said.correction}" for said in turn.rejected[-1:])
    last: Message = {"role": "user", "content": (f"Facts:\n{facts}\n" if facts else "") + task + corrections}
    images = [*turn.task.images, *(image for _, result in known for image in result.images)]
    return [*messages, last | ({"images": images} if images and "vision" in turn.model.capabilities else {})]


def _fact(call: Call, result: Result) -> str:
    text = as_sentences(result.text)
    unsaid = [
        f"{name.replace('_', ' ')} {value}"
        for name, value in call.arguments.items()
        if str(value) not in text
    ]
    return f"- For {', '.join(unsaid)}: {text}" if unsaid and not result.keep else f"- {text}"
