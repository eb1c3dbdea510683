"""What corral relies on in Ollama, asked of both the fake and the real one, so that the fake cannot drift."""

import json
import math
import re
from datetime import datetime

import httpx
import ollama
import pytest

from corral.gateway.engines.ollama import facts_in
from tests.fakes.ollama import FakeOllama, Model, calls, embedding_model, says

CHAT, TOOLS, EMBED = "smollm2:135m", "smollm2-tools:135m", "all-minilm"
HELLO = [{"role": "user", "content": "Tell me a long story."}]
SHORT = {"num_predict": 3, "temperature": 0}
LONG_TEXT = "the quick brown fox " * 200
METRICS = {"total_duration", "load_duration", "prompt_eval_duration", "eval_duration"}
COUNTS = {"prompt_eval_count", "eval_count"}
DETAILS = {"parent_model", "format", "family", "families", "parameter_size", "quantization_level"}
ADD = {
    "type": "function",
    "function": {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}},
}


def like_smollm2(body):
    if body.get("tools"):
        return calls("add", a=2)
    return says("yes" if body.get("format") else "Once upon a time there was a fox.")


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.real)])
async def url(request):
    if request.param == "real":
        host = request.getfixturevalue("real_ollama")
        for name in (CHAT, TOOLS, EMBED):
            host.need(name)
        yield host.url
        return
    models = Model(CHAT, capabilities=("completion",), weights="same"), Model(TOOLS, weights="same")
    async with FakeOllama(*models, embedding_model(EMBED, context_length=512), reply=like_smollm2) as host:
        yield host.url


@pytest.fixture
async def http(url):
    async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as http:
        yield http


async def chat(http, **fields):
    return await http.post("/api/chat", json={"model": CHAT, "messages": HELLO, "options": SHORT} | fields)


async def entry(http, path, name):
    return next((m for m in (await http.get(path)).json()["models"] if m["name"] == name), None)


def lines(response):
    return [json.loads(line) for line in response.text.splitlines()]


async def test_signs_of_life(http):
    assert (await http.head("/")).status_code == 200
    assert (await http.get("/")).text == "Ollama is running"
    assert re.match(r"\d+\.\d+\.\d+", (await http.get("/api/version")).json()["version"])


async def test_wrong_paths_and_methods_get_plain_text(http):
    unknown, wrong = await http.get("/api/nothing"), await http.get("/api/chat")
    assert (unknown.status_code, unknown.text) == (404, "404 page not found")
    assert (wrong.status_code, wrong.text) == (405, "405 method not allowed")


async def test_tags_give_a_tag_and_a_bare_digest(http):
    model = await entry(http, "/api/tags", f"{EMBED}:latest")
    assert set(model) >= {"name", "model", "modified_at", "size", "digest", "details"}
    assert set(model["details"]) >= DETAILS
    assert re.fullmatch("[0-9a-f]{64}", model["digest"])


@pytest.mark.parametrize(
    ("name", "capabilities", "window"),
    [(CHAT, {"completion"}, 8192), (TOOLS, {"completion", "tools"}, 8192), (EMBED, {"embedding"}, 512)],
)
@pytest.mark.parametrize("key", ["model", "name"])
async def test_show_gives_capabilities_and_the_trained_window(http, key, name, capabilities, window):
    shown = (await http.post("/api/show", json={key: name})).json()
    info = shown["model_info"]
    assert set(shown["capabilities"]) == capabilities
    assert info[f"{info['general.architecture']}.context_length"] == window
    assert re.fullmatch(r"[\d.]+[MB]", shown["details"]["parameter_size"])
    assert "digest" not in shown


async def test_chat_streams_by_default_and_ends_with_metrics(http):
    response = await chat(http)
    *tokens, last = lines(response)
    assert response.headers["content-type"] == "application/x-ndjson"
    assert [set(token) for token in tokens] == [{"model", "created_at", "message", "done"}] * 3
    assert all(token["message"]["content"] and token["done"] is False for token in tokens)
    assert set(last) == {"model", "created_at", "message", "done", "done_reason"} | METRICS | COUNTS
    assert last["message"] == {"role": "assistant", "content": ""}
    assert (last["done"], last["done_reason"], last["eval_count"]) == (True, "length", 3)
    assert datetime.fromisoformat(last["created_at"]).tzinfo


async def test_a_whole_answer_is_the_stream_joined_and_counts_the_whole_prompt_again(http):
    streamed, response = lines(await chat(http)), await chat(http, stream=False)
    whole = response.json()
    assert response.headers["content-type"] == "application/json; charset=utf-8"
    assert set(whole) == set(streamed[-1])
    assert whole["message"]["content"] == "".join(line["message"]["content"] for line in streamed)
    assert whole["prompt_eval_count"] == streamed[-1]["prompt_eval_count"]


async def test_a_finished_answer_stops_and_counts_its_end_token(http):
    *tokens, last = lines(await chat(http, format={"enum": ["yes"]}, options={"temperature": 0}))
    assert (last["done_reason"], last["eval_count"]) == ("stop", len(tokens) + 1)


async def test_generate_has_response_and_context(http):
    *tokens, last = lines(
        await http.post("/api/generate", json={"model": CHAT, "prompt": "Hi", "options": SHORT})
    )
    assert [set(token) for token in tokens] == [{"model", "created_at", "response", "done"}] * 3
    assert (
        set(last) == {"model", "created_at", "response", "done", "done_reason", "context"} | METRICS | COUNTS
    )


async def test_a_tool_call_arrives_whole_before_the_last_chunk(http):
    # So small a model writes a call only by copying one.
    asked = {"role": "user", "content": "Add 2."}
    called = {"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 2}}}]}
    messages = [*[asked, called] * 3, asked]
    response = await chat(http, model=TOOLS, tools=[ADD], messages=messages, options={"temperature": 0})
    *chunks, last = lines(response)
    [call] = [call for chunk in chunks for call in chunk["message"].get("tool_calls", [])]
    assert re.fullmatch("call_[a-z0-9]{8}", call.pop("id"))
    assert call == {"function": {"index": 0, "name": "add", "arguments": {"a": 2}}}
    assert (last["done_reason"], last["message"]) == ("stop", {"role": "assistant", "content": ""})


@pytest.mark.parametrize(
    "name", ["SmolLM2:135M", f"library/{CHAT}", f"https://registry.ollama.ai/library/{CHAT}"]
)
async def test_other_spellings_find_the_model_and_are_echoed(http, name):
    assert lines(await chat(http, model=name))[-1]["model"] == name


async def test_switched_off_features_need_no_capability(http):
    assert lines(await chat(http, tools=[], think=False))[-1]["done"]


TEXT_ARGUMENTS = [{"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": "{}"}}]}]
OVERFLOW = {"messages": [{"role": "user", "content": LONG_TEXT}], "options": SHORT | {"num_ctx": 256}}
REFUSALS = {
    "absent": ({"model": "nope"}, 404, "model 'nope' not found"),
    "other tag": ({"model": "smollm2"}, 404, "model 'smollm2' not found"),
    "no name": ({"model": ""}, 400, "model is required"),
    "digest in name": ({"model": f"{CHAT}@sha256:{'0' * 64}"}, 400, ""),
    "tools": ({"tools": [ADD]}, 400, f"registry.ollama.ai/library/{CHAT} does not support tools"),
    "thinking": ({"think": True}, 400, f'"{CHAT}" does not support thinking'),
    "embedding model": ({"model": EMBED}, 400, f'"{EMBED}" does not support chat'),
    "too long": (OVERFLOW | {"truncate": False}, 400, "the input length exceeds the context length"),
    "list as content": ({"messages": [{"role": "user", "content": []}]}, 400, "cannot unmarshal"),
    "text as arguments": ({"messages": TEXT_ARGUMENTS}, 400, ""),
    "bad think": ({"think": "very"}, 400, 'invalid think value: "very"'),
    "bad keep_alive": ({"keep_alive": "10"}, 400, 'missing unit in duration "10"'),
    "bad option": ({"options": {"temperature": "0"}}, 500, 'option "temperature" must be of type float32'),
    "text as stop": ({"options": {"stop": "x"}}, 500, 'option "stop" must be of type array'),
    "bad format": ({"format": "yaml"}, 500, "invalid format"),
}


@pytest.mark.parametrize(("fields", "status", "error"), REFUSALS.values(), ids=REFUSALS)
@pytest.mark.parametrize("stream", [True, False])
async def test_chat_refusals_have_a_real_status(http, stream, fields, status, error):
    response = await chat(http, stream=stream, **fields)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert error in response.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "error"),
    [
        ("show", {"model": "nope"}, 404, "model 'nope' not found"),
        ("delete", {"model": "nope"}, 404, "model 'nope' not found"),
        ("generate", {"model": "nope", "prompt": "a"}, 404, "model 'nope' not found"),
        ("generate", {"prompt": "a"}, 404, "model '' not found"),
        ("embed", {"input": "a"}, 404, "model '' not found"),
        ("embed", {"model": "nope", "input": "a"}, 404, 'model "nope" not found, try pulling it first'),
        ("embed", {"model": EMBED, "input": LONG_TEXT, "truncate": False}, 400, "exceeds the context length"),
        ("embeddings", {"model": EMBED, "prompt": LONG_TEXT}, 500, "exceeds the context length"),
    ],
)
async def test_other_refusals(http, path, body, status, error):
    response = await http.request("DELETE" if path == "delete" else "POST", f"/api/{path}", json=body)
    assert response.status_code == status
    assert error in response.json()["error"]


@pytest.mark.parametrize("raw", [b"", b"{nope", b"[]"])
async def test_a_body_that_is_no_json_object_is_a_400(http, raw):
    response = await http.post("/api/chat", content=raw)
    assert (response.status_code, list(response.json())) == (400, ["error"])


async def test_overflow_is_silent_by_default(http):
    assert lines(await chat(http, **OVERFLOW))[-1]["prompt_eval_count"] <= 256


async def test_an_answer_ends_with_its_window_only_without_shift(http):
    window = lines(await chat(http))[-1]["prompt_eval_count"] + 2
    options = {"num_ctx": window, "num_predict": 8, "temperature": 0}

    shifted, cut = [lines(await chat(http, options=options, **more))[-1] for more in ({}, {"shift": False})]

    assert shifted["prompt_eval_count"] + shifted["eval_count"] > window + 1
    assert cut["done_reason"] == "length"
    assert window <= cut["prompt_eval_count"] + cut["eval_count"] <= window + 1


async def test_no_messages_loads_and_another_window_reloads(http):
    for asked, given in [(512, 512), (1024, 1024), (100_000, 8192)]:
        [loaded] = lines(await chat(http, messages=[], options={"num_ctx": asked}))
        running = await entry(http, "/api/ps", CHAT)
        assert (loaded["done"], loaded["done_reason"], running["context_length"]) == (True, "load", given)
    assert set(running) >= {"name", "model", "size", "digest", "details", "expires_at", "size_vram"}
    assert running["digest"] == (await entry(http, "/api/tags", CHAT))["digest"]


async def test_names_with_the_same_weights_share_a_blob_and_a_runner(http):
    shown = [(await http.post("/api/show", json={"model": name})).json() for name in (CHAT, TOOLS, EMBED)]
    chat_blob, tools_blob, other = (facts_in(each).weights for each in shown)
    for name in (CHAT, TOOLS):
        await chat(http, model=name, messages=[], options={"num_ctx": 600})
    assert chat_blob == tools_blob != other
    assert [bool(await entry(http, "/api/ps", name)) for name in (CHAT, TOOLS)] == [True, False]


async def test_keep_alive_zero_unloads(http):
    await chat(http)
    [unloaded] = lines(await http.post("/api/generate", json={"model": CHAT, "keep_alive": "0s"}))
    assert (unloaded["done"], unloaded["done_reason"]) == (True, "unload")
    while await entry(http, "/api/ps", CHAT):  # the real one unloads after it has answered
        pass


async def test_embeddings_are_of_unit_length_and_near_for_like_texts(http):
    texts = ["the cat sat on the mat", "a cat sat on a mat", "quarterly revenue fell"]
    body = (await http.post("/api/embed", json={"model": EMBED, "input": texts})).json()
    cat, like, unlike = body["embeddings"]
    assert set(body) == {"model", "embeddings", "total_duration", "load_duration", "prompt_eval_count"}
    assert (len(cat), math.hypot(*cat)) == (384, pytest.approx(1, abs=1e-3))
    assert math.dist(cat, like) < math.dist(cat, unlike)


async def test_embed_takes_one_text_or_none_and_cuts_a_long_one(http):
    async def embed(**fields):
        return (await http.post("/api/embed", json={"model": EMBED, **fields})).json()["embeddings"]

    [short] = await embed(input="the cat sat on the mat by the door", dimensions=256)
    assert (len(short), math.hypot(*short)) == (256, pytest.approx(1, abs=1e-3))
    assert await embed(input=[]) == []
    assert len(await embed(input=LONG_TEXT)) == 1


async def test_a_chat_model_embeds_without_complaint(http):
    response = await http.post("/api/embed", json={"model": CHAT, "input": "a cat"})
    assert len(response.json()["embeddings"]) == 1


async def test_the_old_embeddings_route_gives_one_vector(http):
    body = (await http.post("/api/embeddings", json={"model": EMBED, "prompt": "a cat"})).json()
    assert (list(body), len(body["embedding"])) == (["embedding"], 384)


async def test_the_official_client_reads_every_reply(url):
    client = ollama.AsyncClient(url, trust_env=False)
    parts = [part async for part in await client.chat(CHAT, HELLO, options=SHORT, stream=True)]
    assert parts[-1].eval_count == 3
    assert CHAT in [model.model for model in (await client.list()).models]
    assert (await client.ps()).models[0].context_length
    assert (await client.show(CHAT)).capabilities == ["completion"]
    await client.close()
