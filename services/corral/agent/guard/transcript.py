"""Reads another agent's chat as a turn of ours."""

from collections.abc import Sequence
from itertools import takewhile

from corral.agent.state.conversation import FinalAnswer, Round, ToolExchange, UserInput
from corral.agent.state.records import Call, ModelTraits, Result
from corral.agent.turn.client_tools import client_tool
from corral.agent.turn.state import Pair, Turn
from corral.api.chat import Chat, Image, Message, ToolCall, ToolResult
from corral.common.config.agent import AgentConfig
from corral.common.errors import invalid


def turn_of(chat: Chat, model: ModelTraits, config: AgentConfig, *, must_call: bool) -> Turn:
    """The chat as a turn, with corral's check of the answer off: the client's own loop judges that."""
    tools = tuple(client_tool(tool.name, tool.description, tool.parameters) for tool in chat.tools)
    rounds = _rounds(chat.messages)
    if not any(isinstance(each, UserInput) for each in rounds):
        rounds.insert(0, UserInput((0, -1), ""))
    return Turn(
        model=model,
        config=config.model_copy(update={"without": [*config.without, "check"]}),
        system="\n\n".join(message.text for message in chat.messages if message.role == "system"),
        rounds=tuple(rounds),
        tools=tools,
        offered=tools,
        must_call=must_call,
        output_schema=chat.output if isinstance(chat.output, dict) else None,
    )


def _rounds(messages: Sequence[Message]) -> list[Round]:
    rounds: list[Round] = []
    for index, message in enumerate(messages):
        position = (0, index)
        if message.role == "user":
            rounds.append(
                UserInput(position, message.text, tuple(image.base64 for image in message.all(Image)))
            )
        elif message.role == "assistant" and (calls := message.all(ToolCall)):
            following = takewhile(
                lambda each: each.role == "tool", messages[index + 1 : index + 1 + len(calls)]
            )
            results = [result for each in following for result in each.all(ToolResult)]
            rounds.append(ToolExchange(position, message.text, _pairs(calls, results)))
        elif message.role == "assistant":
            rounds.append(FinalAnswer(position, message.text))
    return rounds


def _pairs(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> tuple[Pair, ...]:
    """Matches results to calls: by id where every call has one, and else by position."""
    by_id = {call.id: call for call in calls if call.id}
    is_keyed = len(by_id) == len(calls)
    pairs = []
    for place, result in enumerate(results):
        call = by_id.get(result.call_id, calls[place]) if is_keyed else calls[place]
        if not isinstance(call.arguments, dict):
            raise invalid("Each of `tool_calls` must have an object as its `arguments`.")
        made = Call(id=call.id, name=call.name, arguments=call.arguments)
        pairs.append((made, Result(call_id=call.id, name=call.name, text=result.text)))
    return tuple(pairs)
