"""What real clients send unasked, and what they count on."""

import json

import pytest

from corral.api.chat import Message, with_one_system_prompt
from corral.api.v1.gateway_pb2 import PullModelResponse
from corral.edge.dialects import anthropic, openai_chat
from corral.edge.dialects.responses import items
from corral.edge.pulling import status_of

HI = [{"role": "user", "content": "Hi."}]
NOTE = "<system-reminder>\nS\n</system-reminder>"


def told(messages):
    return [(each.role, each.text) for each in messages]


def messages_in(**body):
    return anthropic.read(json.dumps(body).encode()).content.messages


def tool_round(call_id, content):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "Read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": content}]},
    ]


def test_each_turn_of_claude_code_starts_with_the_prompt_of_the_last():
    def turn(number):
        billing = f"x-anthropic-billing-header: cc_version=2.1; cch={number:05x};"
        messages = list(HI)
        for each in range(number):
            messages += [*tool_round(f"c{each}", "ok"), {"role": "system", "content": "S"}]
        system = [{"type": "text", "text": text} for text in (billing, "Be brief.")]
        return messages_in(system=system, messages=messages)

    assert turn(2)[:4] == turn(1)
    assert told(turn(1)) == [
        ("system", "Be brief."),
        ("user", "Hi."),
        ("assistant", ""),
        ("tool", f"ok\n{NOTE}"),
    ]


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ("system system user", [("system", "S\n\nS"), ("user", "U")]),
        ("user system", [("user", f"U\n{NOTE}")]),
        ("assistant system user", [("assistant", "A"), ("user", f"{NOTE}\nU")]),
        ("assistant system assistant", [("assistant", "A"), ("user", NOTE), ("assistant", "A")]),
        ("assistant system", [("assistant", "A"), ("user", NOTE)]),
    ],
)
def test_a_later_system_message_keeps_its_place(roles, expected):
    messages = [Message.of(role, role[0].upper()) for role in roles.split()]

    assert told(with_one_system_prompt(messages)) == expected


def test_a_result_that_no_model_can_read_does_not_end_the_conversation():
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "aGk="}}
    found = {"type": "tool_reference", "tool_name": "Grep"}
    output = {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_file"}]}

    left_out, reference = messages_in(messages=tool_round("c", [pdf, found]))[-1].text.splitlines()

    assert (left_out.startswith("[Left out"), reference) == (True, "You can now call Grep.")
    assert "`input_file`" in items.messages_of("", [output])[0].text


def test_an_empty_field_asks_for_nothing():
    body = {"messages": HI, "logit_bias": {}, "grammar": "", "guided_choice": [], "audio": None}

    assert openai_chat.read(json.dumps(body).encode()).ignored == []


def test_each_hosts_download_gets_a_progress_bar_of_its_own():
    def digest(host, done):
        step = PullModelResponse(host=host, status="pulling 8e4f", total_bytes=9, completed_bytes=done)
        return status_of(step)["digest"]

    assert digest("gpu-1", 1) == digest("gpu-1", 2) != digest("gpu-2", 1)
