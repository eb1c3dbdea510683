"""corral in front of a real llama-server."""

import json

import httpx
import ollama
import openai
import pytest

from corral.api.rest.batches import Definition
from corral.gateway.engines.property_order import with_order_kept
from tests.fixtures.fleet import ask
from tests.fixtures.stack import until

pytestmark = pytest.mark.real

SHORT = {"num_predict": 4, "temperature": 0}
ADD = {
    "type": "function",
    "function": {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}},
}


def on(url):
    return [{"name": "llama", "url": url, "engine": "llama.cpp"}]


async def test_one_model_serves_chats_runs_and_batches(start, real_llama_server):
    profile = {"options": {"num_predict": 8, "temperature": 0}, "guidance": "none"}
    stack = await start(hosts=on(real_llama_server), models={"profiles": {"plain": profile}})
    (host,), (model,) = (await stack.client.hosts()).hosts, (await stack.client.models()).data
    assert (host.slots, model.num_ctx, model.capabilities) == (2, 1024, ["completion"])

    async with openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key="none") as client:
        hello = [{"role": "user", "content": "Tell me a story."}]
        for _ in range(2):  # on a connection that was kept, the second would fail
            reply = await client.chat.completions.create(
                model="plain", messages=hello, max_tokens=3, logprobs=True
            )
    assert (reply.choices[0].finish_reason, len(reply.choices[0].logprobs.content)) == ("length", 3)
    assert reply.usage.prompt_tokens_details.cached_tokens == reply.usage.prompt_tokens - 1

    raw = {"model": "plain", "prompt": "One, two,", "raw": True, "stream": False, "options": SHORT}
    assert "three" in (await stack.http.post("/api/generate", json=raw)).json()["response"]
    assert (await ask(stack, model="plain", format="json", options=SHORT)).json()["message"]["content"][
        0
    ] == "{"
    too_long = await ask(stack, "fox " * 1100, "plain")
    assert (too_long.status_code, "(1024 tokens)" in too_long.text) == (400, True)
    assert (await stack.client.run("Say hello.", model="plain")).output

    before = sum(each.answers for each in (await stack.client.store_stats()).models)
    stage = {"name": "copy", "model": "plain", "prompt": "Repeat: {{ text }}", "options": SHORT}
    await stack.client.run_batch(
        "book", Definition(settings={"stages": [stage]}, files=[{"name": "a.txt", "text": "Hi."}])
    )

    async def is_stored():
        return sum(each.answers for each in (await stack.client.store_stats()).models) > before

    await until(is_stored, 120)


async def test_a_router_loads_models_on_demand_and_their_digests_last(start, real_llama_router):
    stack = await start("gateway", hosts=on(real_llama_router))
    client = ollama.AsyncClient(stack.url, headers={"Corral-Guard": "off"})
    asked = {"role": "user", "content": "Add 2."}
    called = {"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 2}}}]}
    messages, options = [*[asked, called] * 3, asked], {"temperature": 0, "num_predict": 40}

    for logprobs in (False, True):
        reply = await client.chat("tools", messages, tools=[ADD], options=options, logprobs=logprobs)
        assert (dict(reply.message.tool_calls[0].function.arguments), bool(reply.logprobs)) == (
            {"a": 2},
            logprobs,
        )
    vectors = (await client.embed("minilm", ["a cat", "fox " * 900], dimensions=64)).embeddings
    assert [len(vector) for vector in vectors] == [64, 64]

    loaded = await stack.client.get_model("tools")
    assert (await client.generate("tools", keep_alive=0)).done_reason == "unload"
    await stack.restart()
    unloaded = await stack.client.get_model("tools")
    assert (unloaded.digest, unloaded.capabilities) == (loaded.digest, ["completion", "tools"])


def test_a_schemas_order_survives_the_sorting_of_its_keys(real_llama_server):
    """Ollama from 0.30 sorts them, and hands the schema to llama-server."""
    inner = {"type": "object", "properties": {"y": {"const": 2}, "b": {"const": 3}}, "required": ["y", "b"]}
    properties = {"z": {"const": 1}, "inner": {"$ref": "#/$defs/inner"}}
    schema = {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "$defs": {"inner": inner},
    }

    def written(schema):
        bound = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        body = {
            "messages": [{"role": "user", "content": "JSON."}],
            "response_format": bound,
            "temperature": 0,
        }
        url = f"{real_llama_server}/v1/chat/completions"
        reply = httpx.post(url, content=json.dumps(body, sort_keys=True), timeout=None, trust_env=False)
        return "".join(reply.json()["choices"][0]["message"]["content"].split())

    assert written(schema) == '{"inner":{"b":3,"y":2},"z":1}'
    assert written(with_order_kept(schema)) == '{"z":1,"inner":{"y":2,"b":3}}'
