"""OpenAI's API as hosts speak it, to and from the typed chat."""

import json

import pytest

from corral.api.chat import Chat, Message, ToolCall, ToolResult, assistant, joined
from corral.common.answer_memory import AnswerMemory
from corral.common.config.fleet import HostConfig
from corral.gateway.engines.openai_replies import ReplyReader
from corral.gateway.engines.openai_requests import chat_body
from corral.gateway.faults import Fault, Kind


def event(finish_reason=None, **delta):
    return (
        b"data: %b\n\n" % json.dumps({"choices": [{"delta": delta, "finish_reason": finish_reason}]}).encode()
    )


def read(text):
    reader = ReplyReader(Chat(()), "small", AnswerMemory())
    return joined([*reader.read(text), *reader.ending()])


def test_a_sparing_server_is_understood():
    def piece(**function):
        return event(tool_calls=[{"function": function}])

    pieces = [
        b": ping\r\n",
        b"event: chunk\r\n",
        event(content="Hi").replace(b": ", b":", 1),
        piece(name="a"),
    ]
    pieces += [piece(name="b", arguments='{"x"'), piece(arguments=": 1}"), b"data: [DONE]\r\n"]

    reply = read(b"".join(pieces))

    assert [(call.name, call.arguments) for call in reply.message.all(ToolCall)] == [
        ("a", {}),
        ("b", {"x": 1}),
    ]
    assert (reply.message.text, reply.finish_reason, reply.usage.output_tokens) == ("Hi", "stop", 4)


def test_a_reply_that_just_stops_has_no_ending():
    assert read(event(content="Hi")).finish_reason == ""


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (b"<html>\n", Kind.MALFORMED),
        (b"data: junk\n", Kind.MALFORMED),
        (event(content=5), Kind.MALFORMED),
        (b'data: {"choices": [], "usage": {"prompt_tokens": 9e99}}\n', Kind.MALFORMED),
        (event("abort"), Kind.HOST_ERROR),
        (b'data: {"object": "error", "message": "no good", "code": 400}\n', Kind.REQUEST),
        (event("stop", tool_calls=[{"function": {"name": "a", "arguments": "[]"}}]), Kind.MODEL_OUTPUT),
    ],
)
def test_what_is_no_answer_is_a_named_fault(text, kind):
    with pytest.raises(Fault) as raised:
        read(text)
    assert raised.value.kind is kind


@pytest.mark.parametrize(("ids", "answered"), [(("x", "y"), 1), (("", ""), 0)])
def test_a_result_gets_the_id_of_its_call(ids, answered):
    called = assistant(calls=[ToolCall("a", {}, each) for each in ids])

    sent, result = chat_body(Chat((called, Message("tool", (ToolResult("a", "1", ids[1]),)))), None)[
        "messages"
    ]

    assert result["tool_call_id"] == sent["tool_calls"][answered]["id"]


@pytest.mark.parametrize(
    ("engine", "text", "url"),
    [
        ("llama.cpp", "gpu", "http://gpu:8080"),
        ("vllm", "gpu", "http://gpu:8000"),
        ("vllm", "https://gpu/llm/v1/", "https://gpu/llm"),
    ],
)
def test_an_address_is_read_as_the_engines_clients_write_it(engine, text, url):
    assert HostConfig(name="a", url=text, engine=engine).url == url
