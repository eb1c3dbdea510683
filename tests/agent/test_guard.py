"""Tool calls of other programs' agents, on the compatible routes."""

import json

import pytest

from tests.edge.test_openai import ADD
from tests.fakes.ollama import Model, calls, fails, says

CALL = [("add", {"a": 2, "b": 3})]
WRITTEN = '<tool_call>{"name": "add", "arguments": {"a": "2", "b": 3}}</tool_call>'


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
async def chat(start, ollama, request):
    ollama.add_model(Model("plain", ("completion",)))
    ollama.add_model(Model("tiny", ("completion",), parameter_size="1.7B"))
    ollama.add_model(Model("tiny-tools", ("completion", "tools"), parameter_size="1.7B"))
    stack = await start()

    async def send(model="small", more=(), **headers):
        messages = [{"role": "user", "content": "Add 2 and 3."}, *more]
        body = {"model": model, "messages": messages, "tools": [ADD], "stream": request.param}
        response = await stack.http.post("/api/chat", json=body, headers=headers)
        lines = [json.loads(line) for line in response.text.splitlines()]
        assert (response.headers["corral-host"], [line["done"] for line in lines].index(True)) == (
            "gpu-1",
            len(lines) - 1,
        )
        made = [call["function"] for line in lines for call in line["message"].get("tool_calls", [])]
        return "".join(line["message"]["content"] for line in lines), [
            (f["name"], f["arguments"]) for f in made
        ]

    return send


@pytest.mark.parametrize(
    ("replies", "text", "made"),
    [
        ([calls("add", a=2, b=3)], "", CALL),
        (["No need, it is {5}."], "No need, it is {5}.", []),
        ([f"I'll add.{WRITTEN}"], "I'll add.", CALL),
        ([calls("add", a=2), calls("add", a=2, b=3)], "", CALL),
        (
            [fails(500, "error parsing tool call"), says({"tool": "add", "arguments": {"a": 2, "b": 3}})],
            "",
            CALL,
        ),
        ([WRITTEN.replace("add", "sum")] * 3, WRITTEN.replace("add", "sum"), []),
        ([WRITTEN.replace("add", "sum"), "Sorry."], WRITTEN.replace("add", "sum"), []),
    ],
)
async def test_the_caller_gets_proper_calls_or_the_models_text(chat, ollama, replies, text, made):
    ollama.will_say(*replies)

    assert await chat() == (text, made)
    assert len(ollama.requests) == len(replies)
    assert ollama.requests[0].body["tools"] == [ADD]


async def test_the_smallest_models_own_valid_calls_are_passed_on_as_they_are(chat, ollama):
    ollama.will_say(calls("add", a=1250, b=200))

    assert await chat("tiny-tools") == ("", [("add", {"a": 1250, "b": 200})])
    assert [request.body["tools"] for request in ollama.requests] == [[ADD]]


async def test_it_can_be_switched_off(chat, ollama):
    ollama.will_say(WRITTEN)
    assert await chat(**{"Corral-Guard": "off"}) == (WRITTEN, [])


async def test_guarded_calls_can_be_reused(chat, ollama):
    ollama.will_say(WRITTEN)
    assert [await chat(**{"Corral-Reuse": "true"}) for _ in range(2)] == [("", CALL)] * 2


@pytest.mark.parametrize(
    ("model", "answer"), [("plain", {"answer": "It is 5."}), ("tiny", {"answer": "It is 5."})]
)
async def test_it_gives_tools_to_a_model_whose_template_has_none(chat, ollama, model, answer):
    ollama.will_say(says({"tool": "add", "arguments": {"a": 2, "b": 3}}), says(answer))
    asked = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "add", "arguments": {"a": 2, "b": 3}}}],
    }

    assert await chat(model) == ("", CALL)
    assert await chat(model, [asked, {"role": "tool", "content": "5"}]) == ("It is 5.", [])
    assert "5" in ollama.requests[-1].body["messages"][-1]["content"]
