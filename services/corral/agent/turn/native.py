"""The strategy for a model whose template has tools: it calls them in its own syntax."""

from collections.abc import Iterator, Sequence

from corral.agent.state.conversation import FinalAnswer, Round, ToolExchange, UserInput
from corral.agent.state.records import Call, ModelReply
from corral.agent.turn.answering import ask_for_answer, must_answer
from corral.agent.turn.grammar import ask_for_action
from corral.agent.turn.state import ECHOED_CHARS, ModelRequest, Turn
from corral.api.chat import Chat, Image, Message, ToolCall, ToolDefinition, ToolResult

# After these, the model's own syntax has failed it, and only a grammar will get a call out of it.
_NEED_A_GRAMMAR = ("unparsable", "empty", "not_done", "unclear")


class NativeCalls:
    def next_step(self, turn: Turn) -> ModelRequest:
        if must_answer(turn):
            return ask_for_answer(turn, _messages(turn))
        faults = [reply.fault for reply in turn.rejected if reply.fault != "repeat"]
        if turn.must_call or len(faults) > 1 or any(fault in _NEED_A_GRAMMAR for fault in faults):
            return ask_for_action(turn)
        tools = (ToolDefinition(tool.name, tool.description, tool.parameters) for tool in turn.offered)
        return ModelRequest(Chat(_messages(turn), tuple(tools)), "anything")


def _messages(turn: Turn) -> tuple[Message, ...]:
    sees = "vision" in turn.model.capabilities
    return (
        *([Message.of("system", turn.system)] if turn.system else []),
        *(message for each in turn.rounds for message in _round(each, sees)),
        *(message for reply in turn.rejected for message in _correction(reply)),
    )


def _round(each: Round, sees: bool) -> Iterator[Message]:
    match each:
        case UserInput():
            yield Message.of("user", each.text, *map(Image, each.images))
        case FinalAnswer():
            yield Message.of("assistant", each.text)
        case ToolExchange():
            yield calling(each.text, [call for call, _ in each.pairs])
            for call, result in each.pairs:
                images = map(Image, result.images if sees else ())
                yield Message("tool", (ToolResult(call.name, result.text, call.id), *images))


def calling(text: str, calls: Sequence[Call]) -> Message:
    return Message.of("assistant", text, *(ToolCall(call.name, call.arguments, call.id) for call in calls))


def _correction(reply: ModelReply) -> Iterator[Message]:
    """Where it can be, a correction is the call's result, which is where such a model was trained to look."""
    if reply.calls:
        yield calling("", reply.calls)
        for call in reply.calls:
            yield Message("tool", (ToolResult(call.name, reply.correction, call.id),))
        return
    if written := (reply.raw or reply.text)[:ECHOED_CHARS].strip():
        yield Message.of("assistant", written)
    yield Message.of("user", reply.correction)
