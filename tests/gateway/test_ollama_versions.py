"""Where Ollama's generations differ, a caller sees the same from both."""

import json

import pytest

from corral.gateway.engines.ollama import facts_in
from corral.gateway.engines.property_order import with_order_kept
from corral.gateway.faults import Kind, classify
from tests.fakes.ollama import Model, embedding_model
from tests.fixtures.fleet import ask
from tests.fixtures.stack import until

NEWER = "0.33.0"
CALL = {"type": "object", "properties": {"tool": {}, "arguments": {}}, "required": ["tool"]}
ORDERED = {
    "type": "object",
    "allOf": [
        {"properties": {"tool": {}}, "required": ["tool"]},
        {"anyOf": [{"properties": {"arguments": {}}}]},
    ],
}


@pytest.mark.parametrize(("version", "sent"), [("0.24.0", CALL), (NEWER, ORDERED)])
async def test_a_schemas_order_reaches_the_model(start, ollama, version, sent):
    ollama.version, ollama.reply = version, lambda body: json.dumps(body["format"])
    ollama.add_model(Model("small", jinja=True))

    seen = (await ask(await start("gateway"), format=CALL)).json()["message"]["content"]

    assert (json.loads(seen), seen.index("tool") < seen.index("arguments")) == (sent, True)


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {}, "b": {}}},
        CALL | {"additionalProperties": {"type": "string"}},
        {"properties": {"z": {}, "a": {"$ref": "#/properties/z"}}},
        {"allOf": [{"$ref": "#/$defs/call"}], "$defs": {"call": CALL}},
        {"const": CALL},
    ],
)
def test_a_schema_whose_meaning_could_change_is_left_alone(schema):
    assert with_order_kept(schema) == schema


def test_nested_objects_keep_their_order_too():
    assert with_order_kept({"anyOf": [{"items": CALL}], "$defs": {"call": CALL}}) == {
        "anyOf": [{"items": ORDERED}],
        "$defs": {"call": ORDERED},
    }


async def test_capabilities_follow_an_upgrade_and_outlast_an_outage(start, ollama):
    ollama.add_model(Model("small", jinja=True))
    stack = await start("gateway", gateway={"poll_seconds": 0.05})

    async def has_tools():
        return "tools" in (await stack.client.get_model("small")).capabilities

    assert not await has_tools()
    ollama.version = NEWER
    await until(has_tools)
    await stack.http.get("/api/tags")
    await ollama.go_down()
    await stack.restart()
    assert await has_tools()


async def test_a_warm_up_loads_what_calls_use_and_a_stored_answer_keeps_its_penalty(start, ollama):
    ollama.version = NEWER
    ollama.add_model(Model("own", parameters="repeat_penalty 1.3"))
    stack = await start("checkpoint")

    await stack.client.warm("small")
    await ask(stack)
    stack.http.headers["Corral-Reuse"] = "true"
    for more in ({}, {"options": {"repeat_penalty": 1}}, {"model": "own"}):
        await ask(stack, **more)

    assert [each.options.get("repeat_penalty") for each in ollama.requests[1:]] == [None, 1.1, 1, None]
    assert ollama.loads == ["small:latest", "own:latest"]


async def test_what_ollama_cannot_honour_is_refused_by_name(start):
    refused = await ask(await start("gateway"), chat_template_kwargs={"style": "terse"})

    assert (refused.status_code, "chat_template_kwargs" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (
            500,
            "The model produced output that does not match the expected peg-native format",
            Kind.MODEL_OUTPUT,
        ),
        (400, 'do embedding request: Post "http://127.0.0.1:1/embedding": EOF', Kind.HOST_ERROR),
        (400, "request (9 tokens) exceeds the available context size (8 tokens)", Kind.CONTEXT_OVERFLOW),
        (500, "logprobs is not supported with tools + stream", Kind.REQUEST),
    ],
)
def test_whose_fault_an_error_is(status, text, kind):
    assert classify(status, text).kind is kind


def test_it_is_known_which_models_run_one_call_at_a_time_and_which_share_weights():
    models = Model("a", weights="same"), Model("b", weights="same", family="qwen35"), embedding_model()

    first, second, third = (facts_in(model.shown()) for model in models)

    assert (first.slots, second.slots, third.slots) == (0, 1, 1)
    assert first.weights == second.weights != third.weights
