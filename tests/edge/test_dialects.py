"""Whatever a body holds, a dialect reads it or refuses it, and the guard can describe its tools."""

import json
from contextlib import suppress

import pytest

from corral.agent.guard.transcript import turn_of
from corral.agent.state.records import ModelTraits
from corral.agent.turn.grammar import ask_for_action
from corral.api.errors import CorralError
from corral.common.config.agent import AgentConfig
from corral.edge.agent_chat import task_of
from corral.edge.dialects import anthropic, openai_chat
from corral.edge.dialects.responses import items, reading
from corral.inference.ollama_chat import client_json, read_request

SCHEMA = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/A"}, "b": {"anyOf": [{"type": ["string", "null"]}], "enum": ["x"]}},
    "required": ["a"],
    "$defs": {"A": {"type": "array", "items": {"properties": {"again": {"$ref": "#/$defs/A"}}}}},
}
PICTURE = "data:image/png;base64,aGk="
FUNCTION = {"name": "f", "description": "d", "parameters": SCHEMA}
CHAT = {
    "messages": [
        {
            "role": "user",
            "content": [{"type": "text", "text": "t"}, {"type": "image_url", "image_url": {"url": PICTURE}}],
        },
        {
            "role": "assistant",
            "reasoning": "r",
            "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "t"},
    ],
    "tools": [{"type": "function", "function": FUNCTION}],
    "tool_choice": {"allowed_tools": {"mode": "auto", "tools": [{"function": {"name": "f"}}]}},
    "response_format": {"type": "json_schema", "json_schema": {"schema": {}}},
    "reasoning": {"effort": "low"},
    "chat_template_kwargs": {"enable_thinking": True},
    "options": {"top_k": 1},
    "stop": "s",
}
RESPONSES = {
    "input": [
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "t"}, {"type": "input_image", "image_url": PICTURE}],
        },
        {"type": "reasoning", "summary": [{"text": "r"}]},
        {"type": "custom_tool_call", "call_id": "c", "name": "g", "input": "t"},
        {"type": "function_call_output", "call_id": "c", "output": "t"},
    ],
    "tools": [
        {"type": "namespace", "name": "n", "tools": [{"type": "function", **FUNCTION}]},
        {"type": "custom", "name": "g", "format": {"definition": "d"}},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f", "namespace": "n"}]},
    "text": {"format": {"type": "json_schema", "schema": {}}},
    "reasoning": {"effort": "low"},
    "include": ["x"],
    "truncation": "auto",
}
MESSAGES = {
    "system": [{"type": "text", "text": "t"}],
    "messages": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "t"}]}
            ],
        },
    ],
    "tools": [{"name": "f", "description": "d", "input_schema": SCHEMA}],
    "tool_choice": {"type": "auto"},
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": {}}},
    "metadata": {"user_id": "u"},
}
READERS = {
    "chat": (CHAT, lambda body: openai_chat.read(json.dumps(body).encode())),
    "responses": (RESPONSES, lambda body: reading.read(body, items.input_of(body))),
    "messages": (MESSAGES, lambda body: anthropic.read(json.dumps(body).encode())),
}
WRONG = [None, True, 7, "", "x", [], ["x"], [[]], [{}], {}, {"type": {}}]


def with_one_value_wrong(value):
    """Every way to put one of `WRONG` in the place of one value."""
    places = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for place in places:
        for other in (*WRONG, *with_one_value_wrong(value[place])):
            changed = value.copy()
            changed[place] = other
            yield changed


def use(asked):
    chat = read_request(json.loads(client_json(asked.content)))
    ask_for_action(turn_of(chat, ModelTraits(name="m", num_ctx=512), AgentConfig(), must_call=False))
    return task_of("a", chat, asked.user)


@pytest.mark.parametrize("dialect", READERS)
def test_a_wrong_value_anywhere_is_read_or_refused(dialect):
    sound, read = READERS[dialect]

    assert use(read(sound)).functions
    for body in with_one_value_wrong(sound):
        with suppress(CorralError):
            use(read(body))
