"""Tool calls of other programs' agents, on the compatible routes."""

import json

import pytest
from jsonschema import Draft202012Validator

from corral.agent.state.records import ModelTraits, Tool
from corral.agent.turn.grammar import ask_for_action
from corral.agent.turn.state import Turn
from corral.common.config.agent import AgentConfig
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

    async def send(model="small", more=(), text="Add 2 and 3.", tool=ADD, **headers):
        messages = [{"role": "user", "content": text}, *more]
        body = {"model": model, "messages": messages, "tools": [tool], "stream": request.param}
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
    ollama.will_say(calls("add", a=1250, b=200) + calls("add", a=1250, b=200))

    made = await chat("tiny-tools", text="Twice, add 1,250 and two hundred.")

    assert made == ("", [("add", {"a": 1250, "b": 200})] * 2)
    assert ([request.body["tools"] for request in ollama.requests], ollama.checks) == ([[ADD]], [])


@pytest.mark.parametrize(
    ("replies", "outcome"), [(["none", "Add what?"], ("Add what?", [])), (["add"], ("", CALL))]
)
async def test_a_call_with_made_up_arguments_needs_the_smallest_models_word(chat, ollama, replies, outcome):
    ollama.will_say(calls("add", a=2, b=3), *replies)

    assert await chat("tiny-tools", text="Zwei plus drei?") == outcome


@pytest.mark.parametrize(("written", "added"), [({"days": 5}, {"days": 5}), ({"days": 7}, {}), ("junk", {})])
async def test_an_optional_argument_that_the_request_states_is_added(chat, ollama, written, added):
    properties = {"city": {"type": "string"}, "days": {"type": "integer"}}
    function = {"name": "forecast", "parameters": {"properties": properties, "required": ["city"]}}
    ollama.will_say(calls("forecast", city="Oslo"), says(written))

    made = await chat("tiny-tools", text="Oslo, for 5 days.", tool={"type": "function", "function": function})

    assert made == ("", [("forecast", {"city": "Oslo"} | added)])


@pytest.mark.parametrize("model", ["small", "plain"])
async def test_results_are_paired_with_their_calls_by_id(chat, ollama, model):
    made = [{"id": f"c{n}", "function": {"name": "add", "arguments": {"a": n, "b": n}}} for n in (1, 4)]
    results = [{"role": "tool", "tool_call_id": f"c{n}", "content": f"sum {2 * n}"} for n in (4, 1)]
    ollama.will_say(says({"answer": "Done."}))

    await chat(model, [{"role": "assistant", "tool_calls": made}, *results])

    texts = [message.get("content", "") for message in ollama.requests[0].body["messages"]]
    assert [text[-5:] for text in texts if "sum " in text] == ["sum 2", "sum 8"]


async def test_the_answer_follows_thinking_that_had_no_opening_tag(chat, ollama):
    ollama.will_say(f"I could write {WRITTEN} but no.\n</think>\n\nIt is 5.")

    text, made = await chat()

    assert (text.endswith("It is 5."), made) == (True, [])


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


def test_a_grammar_lets_a_model_write_each_null_that_the_schema_allows():
    text, nullable = {"type": "string"}, {"type": ["string", "null"]}
    shown = {"properties": {"title": text, "due": text, "tags": {"type": "array", "items": text}}}
    checked = {"properties": {"title": text, "due": nullable, "tags": {"type": "array", "items": nullable}}}
    tool = Tool(name="update", parameters=shown, input_schema=checked)
    turn = Turn(ModelTraits(name="m", num_ctx=512), AgentConfig(), "", (), (tool,), (tool,))

    grammar = Draft202012Validator(ask_for_action(turn).chat.output)

    written = [{"due": None}, {"tags": [None]}, {"title": None}, {"tags": None}]
    assert [grammar.is_valid({"tool": "update", "arguments": each}) for each in written] == [
        True,
        True,
        False,
        False,
    ]
