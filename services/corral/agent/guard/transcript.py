"""Reads another agent's chat request as a turn of ours."""

from typing import Any

from corral.agent.records import Call, ModelTraits, Result, Tool
from corral.agent.rounds import Answered, Asked, Exchange, Round
from corral.agent.turn.state import Turn
from corral.common.config.agent import AgentConfig
from corral.common.errors import invalid


def turn_of(body: dict[str, Any], model: ModelTraits, config: AgentConfig, *, must_call: bool) -> Turn:
    messages, tools = _list_of_objects(body, "messages"), tuple(map(_tool, _list_of_objects(body, "tools")))
    rounds = _rounds(messages)
    if not any(isinstance(each, Asked) for each in rounds):
        rounds.insert(0, Asked((0, -1), ""))
    asked_at = max(each.position for each in rounds if isinstance(each, Asked))
    exchanges = [each for each in rounds if isinstance(each, Exchange) and each.position > asked_at]
    return Turn(
        model=model,
        config=config,
        system="\n\n".join(_text(message) for message in messages if message.get("role") == "system"),
        rounds=tuple(rounds),
        tools=tools,
        offered=tools,
        # Whether a capable model may repeat a call is for its own agent to say.
        done=tuple(pair for each in exchanges for pair in each.pairs) if model.guided else (),
        must_call=must_call,
        output_schema=body["format"] if isinstance(body.get("format"), dict) else None,
    )


def _list_of_objects(holder: dict[str, Any], name: str) -> list[dict[str, Any]]:
    items = holder.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise invalid(f"`{name}` must be a list of objects.")
    return items


def _tool(given: dict[str, Any]) -> Tool:
    function: Any = given.get("function")
    match function:
        case {"name": str(name)} if isinstance(function.get("parameters") or {}, dict):
            description, parameters = function.get("description") or "", function.get("parameters") or {}
            return Tool(name=name, description=str(description), parameters=parameters)
    raise invalid("Each of `tools` must be a `function` with a `name`, and a schema as its `parameters`.")


def _text(message: dict[str, Any]) -> str:
    if not isinstance(content := message.get("content") or "", str):
        raise invalid("A message's `content` must be a string.")
    return content


def _rounds(messages: list[dict[str, Any]]) -> list[Round]:
    rounds: list[Round] = []
    for index, message in enumerate(messages):
        role, position = message.get("role"), (0, index)
        if role == "user":
            rounds.append(Asked(position, _text(message), tuple(message.get("images") or ())))
        elif role == "assistant" and (calls := _list_of_objects(message, "tool_calls")):
            results = messages[index + 1 : index + 1 + len(calls)]
            pairs = [
                _pair(f"{index}_{number}", call, result)
                for number, (call, result) in enumerate(zip(calls, results, strict=False))
                if result.get("role") == "tool"
            ]
            rounds.append(Exchange(position, _text(message), tuple(pairs)))
        elif role == "assistant":
            rounds.append(Answered(position, _text(message)))
    return rounds


def _pair(call_id: str, call: dict[str, Any], result: dict[str, Any]) -> tuple[Call, Result]:
    function: Any = call.get("function")
    match function:
        case {"name": str(name)} if isinstance(function.get("arguments") or {}, dict):
            made = Call(id=call_id, name=name, arguments=function.get("arguments") or {})
            return made, Result(call_id=call_id, name=name, text=_text(result))
    raise invalid(
        "Each of `tool_calls` must be a `function` with a `name`, and an object as its `arguments`."
    )
