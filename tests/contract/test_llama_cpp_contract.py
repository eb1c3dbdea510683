"""What corral relies on in llama-server, asked of the fake and the real one, so the fake cannot drift."""

import asyncio
import json
import math

import httpx
import pytest

from tests.fakes.llama_cpp import FakeLlamaCpp
from tests.fakes.ollama import Model, calls, embedding_model, says

PLAIN = Model("plain", capabilities=("completion",))
HELLO = [{"role": "user", "content": "Tell me a long story."}]
LONG_TEXT = "the quick brown fox " * 400
ADD = {
    "type": "function",
    "function": {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}},
}
both = pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.real)])


def like_smollm2(body):
    if body.get("tools"):
        return calls("add", a=2)
    return says('"yes"' if body.get("format") else "Once upon a time there was a fox.")


def client(url):
    # The real one closes a connection after a stream, without saying so.
    return httpx.AsyncClient(base_url=url, timeout=None, trust_env=False, headers={"Connection": "close"})


@both
async def single(request):
    async with FakeLlamaCpp(PLAIN, num_ctx=1024, reply=like_smollm2) as fake:
        url = request.getfixturevalue("real_llama_server") if request.param == "real" else fake.url
        async with client(url) as http:
            yield http


@both
async def router(request):
    models = PLAIN, "tools", embedding_model("minilm", context_length=512)
    async with FakeLlamaCpp(*models, router=True, num_ctx=1024, reply=like_smollm2) as fake:
        url = request.getfixturevalue("real_llama_router") if request.param == "real" else fake.url
        async with client(url) as http:
            yield http


async def chat(http, path="/v1/chat/completions", **fields):
    streamed = {"stream": True, "stream_options": {"include_usage": True}}
    asked = {} if "prompt" in fields else {"messages": HELLO}
    body = {"model": "plain", "max_tokens": 3, "temperature": 0} | asked | streamed | fields
    return await http.post(path, json=body)


def chunks(response):
    *events, done = [line.removeprefix("data: ") for line in response.text.splitlines() if line]
    assert (response.headers["content-type"], done) == ("text/event-stream", "[DONE]")
    return [json.loads(event) for event in events]


def deltas(response):
    return [chunk["choices"][0]["delta"] for chunk in chunks(response) if chunk["choices"]]


async def listed(http, name):
    return next(model for model in (await http.get("/v1/models")).json()["data"] if model["id"] == name)


async def test_it_tells_its_model_window_and_slots(single):
    model, props = await listed(single, "plain"), (await single.get("/props")).json()
    assert (model["owned_by"], model["meta"]["n_ctx_train"], "status" in model) == ("llamacpp", 8192, False)
    assert model["meta"]["n_params"] and model["meta"]["size"]
    assert (props["total_slots"], props["default_generation_settings"]["n_ctx"]) == (2, 1024)
    assert (props["chat_template_caps"]["supports_tools"], props["modalities"]["vision"]) == (False, False)
    assert props["model_path"] and props["chat_template"] and props["build_info"]


@pytest.mark.parametrize("path", ["/api/tags", "/api/version"])
async def test_it_has_none_of_ollamas_routes(single, path):
    response = await single.get(path)
    assert (response.status_code, response.json()["error"]["type"]) == (404, "not_found_error")


async def test_a_stream_ends_with_its_reason_and_then_its_counts(single):
    await chat(single)
    response = await chat(single, model="any name will do")
    *_, ending, counts = chunks(response)
    first, *tokens, _ = deltas(response)
    usage = counts["usage"]
    assert (first, [set(token) for token in tokens]) == (
        {"role": "assistant", "content": None},
        [{"content"}] * 3,
    )
    assert (ending["choices"][0]["finish_reason"], counts["choices"], usage["completion_tokens"]) == (
        "length",
        [],
        3,
    )
    assert usage["prompt_tokens_details"]["cached_tokens"] == usage["prompt_tokens"] - 1
    assert counts["timings"]["prompt_ms"] > 0 < counts["timings"]["predicted_ms"]


async def test_a_schema_binds_the_answer_and_its_tokens_have_logprobs(single):
    bound = {"type": "json_schema", "json_schema": {"name": "reply", "schema": {"enum": ["yes"]}}}
    response = await chat(single, response_format=bound, logprobs=True, top_logprobs=1, max_tokens=20)
    said = [chunk["choices"][0] for chunk in chunks(response)[:-1]]
    logprob = next(choice["logprobs"]["content"][0] for choice in said if "logprobs" in choice)
    assert json.loads("".join(choice["delta"].get("content") or "" for choice in said)) == "yes"
    assert (said[-1]["finish_reason"], len(logprob["top_logprobs"])) == ("stop", 1)
    assert set(logprob) >= {"token", "bytes", "logprob"}


async def test_a_completion_has_text_and_the_logprobs_of_a_chat(single):
    first = chunks(await chat(single, "/v1/completions", prompt="A fox", logprobs=1))[0]["choices"][0]
    assert first["text"] == first["logprobs"]["content"][0]["token"]


async def test_a_template_without_tools_leaves_them_out_without_a_word(single):
    counts = [
        chunks(await chat(single, max_tokens=1, **more))[-1]["usage"] for more in ({}, {"tools": [ADD]})
    ]
    assert counts[0]["prompt_tokens"] == counts[1]["prompt_tokens"]


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
REFUSALS = {
    "too long": (
        {"messages": [{"role": "user", "content": LONG_TEXT}]},
        400,
        "exceeds the available context",
    ),
    "logprobs of calls": ({"tools": [ADD], "logprobs": True}, 400, "logprobs is not supported with tools"),
    "image": ({"messages": [{"role": "user", "content": [IMAGE]}]}, 500, "image input is not supported"),
}


@pytest.mark.parametrize(("fields", "status", "words"), REFUSALS.values(), ids=REFUSALS)
async def test_a_refusal_is_an_object_with_a_real_status(single, fields, status, words):
    response = await chat(single, **fields)
    assert (response.status_code, response.json()["error"]["code"]) == (status, status)
    assert words in response.json()["error"]["message"]


async def test_a_chat_model_does_not_embed(single):
    assert (await single.post("/v1/embeddings", json={"input": "a"})).status_code == 501


async def test_a_router_describes_a_model_only_once_it_is_loaded(router):
    await router.post("/models/unload", json={"model": "minilm"})
    while (before := await listed(router, "minilm"))["status"]["value"] != "unloaded":
        await asyncio.sleep(0.05)
    refused = await router.get("/props", params={"model": "minilm", "autoload": "false"})
    assert (refused.status_code, refused.json()["error"]["message"]) == (400, "model is not loaded")
    assert ("meta" in before, "--embeddings" in before["status"]["args"]) == (False, True)

    props = (await router.get("/props", params={"model": "minilm"})).json()

    after = await listed(router, "minilm")
    changed = [
        pair
        for pair in zip(before["status"]["args"], after["status"]["args"], strict=True)
        if len({*pair}) > 1
    ]
    assert (after["status"]["value"], after["meta"]["n_ctx_train"], props["total_slots"] > 0) == (
        "loaded",
        512,
        True,
    )
    assert [old for old, _ in changed] == [
        before["status"]["args"][before["status"]["args"].index("--port") + 1]
    ]
    assert (await router.get("/props")).json()["role"] == "router"


async def test_a_router_says_with_a_400_that_it_lacks_a_model(router):
    response = await chat(router, model="nope")
    assert (response.status_code, response.json()["error"]["message"]) == (400, "model 'nope' not found")


async def test_a_calls_arguments_come_in_pieces(router):
    # So small a model writes a call only by copying one.
    asked = {"role": "user", "content": "Add 2."}
    call = {"id": "call00000", "type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
    messages = [*[asked, {"role": "assistant", "content": "", "tool_calls": [call]}] * 3, asked]
    response = await chat(router, model="tools", tools=[ADD], messages=messages, max_tokens=40)
    first, *rest = pieces = [piece for delta in deltas(response) for piece in delta.get("tool_calls", ())]
    assert (first["function"]["name"], {piece["index"] for piece in rest}) == ("add", {0})
    assert json.loads("".join(piece["function"].get("arguments", "") for piece in pieces)) == {"a": 2}
    assert chunks(response)[-2]["choices"][0]["finish_reason"] == "tool_calls"


async def test_embeddings_are_of_unit_length_and_a_long_text_is_a_500(router):
    async def embed(*texts):
        return await router.post("/v1/embeddings", json={"model": "minilm", "input": texts, "dimensions": 4})

    good, long, none = await embed("a cat", "a dog"), await embed("a cat", LONG_TEXT), await embed()
    vector = good.json()["data"][1]["embedding"]
    assert (len(vector), math.hypot(*vector)) == (384, pytest.approx(1, abs=1e-3))
    assert (long.status_code, none.status_code, "too large to process" in long.text) == (500, 500, True)
