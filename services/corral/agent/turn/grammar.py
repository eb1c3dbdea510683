"""The strategy that gives tools to any model: they are described in words, and a schema binds the reply."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from corral.agent.salvage.shapes import Shape
from corral.agent.state.conversation import FinalAnswer, Round, ToolExchange, UserInput
from corral.agent.state.records import Call, ModelReply, Result, Tool
from corral.agent.turn.answering import as_json, ask_for_answer, must_answer
from corral.agent.turn.state import ECHOED_CHARS, ModelRequest, Turn
from corral.api.chat import Chat, Image, Message

_HOW_TO_REPLY = (
    'Reply in JSON. To use a tool: {"tool": "<name>", "arguments": {...}}. '
    'To answer the user: {"answer": "<text>"}.'
)


class GrammarCalls:
    def next_step(self, turn: Turn) -> ModelRequest:
        return ask_for_answer(turn, _messages(turn, ())) if must_answer(turn) else ask_for_action(turn)


def ask_for_action(turn: Turn) -> ModelRequest:
    schema = _action_schema(turn.offered, may_answer=not turn.must_call)
    # With thinking, Ollama may never apply the grammar.
    return ModelRequest(Chat(_messages(turn, turn.offered), output=schema, think=False), "action")


def _action_schema(tools: Sequence[Tool], *, may_answer: bool) -> dict[str, Any]:
    options = [_object(tool={"const": tool.name}, arguments=arguments_schema(tool)) for tool in tools]
    if may_answer:
        options.append(_object(answer={"type": "string"}))
    return {"anyOf": options}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def arguments_schema(tool: Tool) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}, **tool.parameters}
    return _with_nulls(schema, Shape.of(tool.input_schema)) if tool.input_schema else schema


def _with_nulls(shown: dict[str, Any], checked: Shape) -> dict[str, Any]:
    """The schema that a model is shown leaves null out, but a grammar must let it clear a value."""
    inner = {}
    if isinstance(members := shown.get("properties"), dict):
        inner["properties"] = {name: _or_null(each, checked.member(name)) for name, each in members.items()}
    if "items" in shown:
        inner["items"] = _or_null(shown["items"], checked.item())
    return shown | inner


def _or_null(shown: Any, checked: Shape) -> Any:
    if not isinstance(shown, dict):
        return shown
    shown = _with_nulls(shown, checked)
    is_missing = checked.types and checked.allows_null() and not Shape.of(shown).allows_null()
    return {"anyOf": [shown, {"type": "null"}]} if is_missing else shown


def describe_tools(tools: Sequence[Tool]) -> str:
    return "\n".join(map(_describe_tool, tools))


def _describe_tool(tool: Tool) -> str:
    properties, required = (
        _keyword(tool.parameters, "properties", dict),
        _keyword(tool.parameters, "required", list),
    )
    fields = {name: schema if isinstance(schema, dict) else {} for name, schema in properties.items()}
    signature = ", ".join(
        f"{name}{'' if name in required else '?'}: {kind_of(s)}" for name, s in fields.items()
    )
    notes = "".join(f"\n  {name}: {s['description']}" for name, s in fields.items() if s.get("description"))
    return f"- {tool.name}({signature}): {tool.description}{notes}"


def kind_of(schema: Mapping[str, Any]) -> str:
    if choices := _keyword(schema, "enum", list):
        return " | ".join(map(as_json, choices))
    if isinstance(schema.get("items"), dict):
        return f"[{kind_of(schema['items'])}]"
    if options := [option for option in _keyword(schema, "anyOf", list) if isinstance(option, dict)]:
        return " | ".join(map(kind_of, options))
    if members := {
        name: each for name, each in _keyword(schema, "properties", dict).items() if isinstance(each, dict)
    }:
        return "{" + ", ".join(f"{name}: {kind_of(each)}" for name, each in members.items()) + "}"
    kind = schema.get("type", "any")
    return " | ".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _keyword(schema: Mapping[str, Any], name: str, kind: type) -> Any:
    """Empty where it is of another type, since a client's schema may be broken."""
    return value if isinstance(value := schema.get(name), kind) else kind()


def written_call(call: Call) -> str:
    return as_json({"tool": call.name, "arguments": call.arguments})


def _messages(turn: Turn, tools: Sequence[Tool]) -> tuple[Message, ...]:
    """With no tools, the same conversation asks for plain text."""
    guide = f"You have these tools:\n{describe_tools(tools)}\n\n{_HOW_TO_REPLY}" if tools else ""
    system = "\n\n".join(part for part in (turn.system, guide) if part)
    sees = "vision" in turn.model.capabilities
    return (
        *([Message.of("system", system)] if system else []),
        *(message for each in turn.rounds for message in _round(each, sees, in_json=bool(tools))),
        *(message for reply in turn.rejected for message in _correction(reply)),
    )


def _round(each: Round, sees: bool, *, in_json: bool) -> Iterator[Message]:
    match each:
        case UserInput():
            yield Message.of("user", each.text, *map(Image, each.images))
        case FinalAnswer():
            yield Message.of("assistant", as_json({"answer": each.text}) if in_json else each.text)
        case ToolExchange():
            for call, result in each.pairs:
                yield Message.of("assistant", written_call(call))
                yield Message.of("user", _reported(result), *map(Image, result.images if sees else ()))


def _reported(result: Result) -> str:
    return f"{'Error from' if result.is_error else 'Result of'} {result.name}:\n{result.text}"


def _correction(reply: ModelReply) -> Iterator[Message]:
    written = "\n".join(map(written_call, reply.calls)) or reply.raw or reply.text
    if written.strip():
        yield Message.of("assistant", written[:ECHOED_CHARS])
    yield Message.of("user", reply.correction)
