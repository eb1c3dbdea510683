"""The typed chat gives a host the bytes that stored answers are keyed by."""

import json
from dataclasses import replace

import pytest

from corral.api.chat import Logprob, ModelResponse, TokenUsage, ToolCall, assistant, joined
from corral.edge.dialects import openai_chat
from corral.inference.ollama_chat import (
    CALL_IDS,
    call_ids,
    prompt_body,
    read_prompt,
    read_request,
    read_responses,
    request_body,
    response_line,
)

TOOL = {"function": {"parameters": {"type": "object"}, "name": "weather", "strict": True}, "type": "function"}


def body_of(openai_request):
    return request_body(openai_chat.read(json.dumps(openai_request).encode()).content)


def weather(call_id, arguments):
    return {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": arguments}}


def test_a_request_survives_the_typed_form():
    body = {
        "messages": [
            {"role": "user", "content": "Look.", "images": ["aGk="]},
            {
                "role": "assistant",
                "content": "",
                "thinking": "Hm.",
                "tool_calls": [{"function": {"name": "weather", "arguments": {"z": 1, "a": 2}}}],
            },
            {"role": "tool", "content": "Rain", "tool_name": "weather"},
        ],
        "tools": [TOOL],
        "format": {"type": "object"},
        "options": {"temperature": 0, "num_predict": 9, "top_k": 3},
        "think": False,
        "keep_alive": "1h",
    }

    again = request_body(read_request(body))

    assert again == body
    assert list(again["tools"][0]["function"]) == ["parameters", "name", "strict"]


def test_a_prompt_survives_the_typed_form():
    body = {"prompt": "a", "system": "b", "suffix": "c", "images": ["aGk="], "options": {"top_k": 3}}

    assert prompt_body(read_prompt(body)) == body


def test_call_ids_travel_beside_the_messages():
    made = {"role": "assistant", "tool_calls": [weather("a", {}), weather("b", {})]}
    chat = read_request({"messages": [made, *({"role": "tool", "tool_call_id": each} for each in "ab")]})

    body = request_body(chat) | {CALL_IDS: call_ids(chat)}

    assert "id" not in body["messages"][0]["tool_calls"][0]
    assert read_request(body) == chat


@pytest.mark.parametrize("to_prompt", [False, True])
def test_a_streamed_reply_survives_the_wire(to_prompt):
    calls = [] if to_prompt else [ToolCall("weather", {"city": "Oslo"}, "c1")]
    logprobs = (Logprob("A", -0.5, [65], (Logprob("B", -2),)),)
    last = ModelResponse(assistant("b", calls=calls), "length", TokenUsage(9, 2, 1.5, 7, 0.25), model="m")
    pieces = [ModelResponse(assistant("A\u2028", "Hm."), logprobs=logprobs, model="m"), last]

    read = read_responses("".join(response_line(each, to_prompt=to_prompt) for each in pieces))

    assert read == pieces
    assert joined(read) == replace(last, message=assistant("A\u2028b", "Hm.", calls), logprobs=logprobs)


def test_openai_results_reach_the_model_in_the_order_of_their_calls():
    made = [weather("a", '{"city": "Oslo"}'), weather("b", '{"city": "Cairo"}')]
    results = [
        {"role": "tool", "tool_call_id": id_, "content": text} for id_, text in (("b", "35"), ("a", "2"))
    ]

    body = body_of({"messages": [{"role": "assistant", "tool_calls": made}, *results]})

    assert [message["content"] for message in body["messages"]] == ["", "2", "35"]


def test_an_old_call_that_was_cut_off_is_carried_along():
    body = body_of({"messages": [{"role": "assistant", "tool_calls": [weather("a", '{"city": "Os')]}]})

    assert body["messages"][0]["tool_calls"][0]["function"]["arguments"] == {"unparsed": '{"city": "Os'}
