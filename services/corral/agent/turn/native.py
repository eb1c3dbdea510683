"""The prompt for a model whose template has tools."""

from collections.abc import Iterator, Sequence
from typing import Any

from corral.agent.records import Call, Said, Tool
from corral.agent.rounds import Answered, Asked, Exchange, Round
from corral.agent.turn.state import ECHOED_CHARS, Message, Turn


def tool_definitions(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        }
        for tool in tools
    ]


def messages(turn: Turn) -> list[Message]:
    sees = "vision" in turn.model.capabilities
    return [
        *([{"role": "system", "content": turn.system}] if turn.system else []),
        *(message for each in turn.rounds for message in _round(each, sees)),
        *(message for said in turn.rejected for message in correction(said)),
    ]


def _round(each: Round, sees: bool) -> Iterator[Message]:
    match each:
        case Asked():
            yield {"role": "user", "content": each.text, **({"images": each.images} if each.images else {})}
        case Answered():
            yield {"role": "assistant", "content": each.text}
        case Exchange():
            yield calling(each.text, [call for call, _ in each.pairs])
            for call, result in each.pairs:
                images = {"images": result.images} if sees and result.images else {}
                yield {"role": "tool", "content": result.text, "tool_name": call.name, **images}


def calling(text: str, calls: Sequence[Call]) -> Message:
    functions = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    return {"role": "assistant", "content": text, "tool_calls": functions}


def correction(said: Said) -> Iterator[Message]:
    """Where it can be, a correction is the call's result, which is where such a model was trained to look."""
    if said.calls:
        yield calling("", said.calls)
        for call in said.calls:
            yield {"role": "tool", "content": said.correction, "tool_name": call.name}
        return
    if written := (said.raw or said.text)[:ECHOED_CHARS].strip():
        yield {"role": "assistant", "content": written}
    yield {"role": "user", "content": said.correction}
