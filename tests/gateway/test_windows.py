"""A window grows for a long chat, up to the operator's limit. Past it, the chat is refused, or cut."""

import json

import pytest

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import ModelsConfig
from corral.gateway.models import Facts
from corral.gateway.ollama_format.requests import prompt_chars
from corral.gateway.windows import largest_window, windows_to_try
from tests.fakes.llama_cpp import FakeLlamaCpp
from tests.fakes.ollama import Model, embedding_model
from tests.fakes.vllm import FakeVllm
from tests.fixtures.fleet import ask, hosts_config

LONG = Facts(("completion",), context_length=131_072)
GROWING = {"num_ctx": 100, "max_num_ctx": 1000}


def words(count):
    """Each is a token, and so short that only the host can tell how many tokens there are."""
    return "a " * count


@pytest.mark.parametrize(
    ("models", "facts", "largest"),
    [
        ({}, LONG, 32_768),
        ({}, Facts((), context_length=10_000), 10_000),
        ({"num_ctx": 8192}, LONG, 8192),
        ({"max_num_ctx": 999_999}, LONG, 131_072),
        ({"profiles": {"m": {"num_ctx": 8192}}}, LONG, 8192),
        ({"profiles": {"m": {"num_ctx": 8192, "max_num_ctx": 9000}}}, LONG, 9000),
        ({}, Facts((), num_ctx=8192), 8192),
        ({}, Facts((), fixed_window=8192), 8192),
    ],
)
def test_a_window_that_the_operator_named_stays(models, facts, largest):
    assert largest_window("m", 8192, facts, ModelsConfig(**models)) == largest


@pytest.mark.parametrize(
    ("chars", "windows"), [(10, (8192, 32_768, 100_000)), (60_000, (32_768, 100_000)), (10**7, (100_000,))]
)
def test_there_are_few_steps_and_those_too_small_are_skipped(chars, windows):
    assert windows_to_try(8192, 100_000, chars) == windows


async def test_a_long_chat_is_served_by_default_with_one_load(start, ollama):
    ollama.add_model(Model("small", context_length=131_072))
    stack = await start("gateway")
    body = {"model": "small", "messages": [{"role": "user", "content": "word " * 12_000}], "max_tokens": 5}

    long, short = await stack.http.post("/v1/chat/completions", json=body), await ask(stack)

    assert (long.status_code, short.status_code, len(ollama.loads)) == (200, 200, 1)
    assert [each.options["num_ctx"] for each in ollama.requests] == [32_768] * 2


@pytest.mark.parametrize("reuse", ["false", "true"])
async def test_it_grows_when_the_host_says_so_and_then_refuses(start, ollama, reuse):
    stack = await start("checkpoint", models=GROWING)
    stack.http.headers["Corral-Reuse"] = reuse
    ollama.reply = lambda body: "Fine."

    grown = await ask(stack, words(150))
    assert [each.options["num_ctx"] for each in ollama.requests] == [100, 400]
    assert (grown.json()["done_reason"], "corral-failed" in grown.headers) == ("stop", False)
    again = await ask(stack, words(150))
    assert (again.is_success, len(ollama.requests)) == (True, 2 if reuse == "true" else 3)

    refused = await ask(stack, words(1100))
    assert (refused.status_code, "(1000 tokens)" in refused.text) == (400, True)
    assert (await ask(stack, words(150), options={"num_ctx": 120, "num_batch": 8})).status_code == 400


async def test_a_profile_lets_a_clients_chat_be_cut_and_a_header_says_so(start, ollama):
    stack = await start("agent", models=GROWING | {"profiles": {"small": {"truncate": True}}})
    ollama.reply = lambda body: "Fine."
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]

    fits, cut, guarded = [
        await ask(stack, words(n), **more) for n, more in [(900, {}), (1100, {}), (1100, {"tools": tools})]
    ]

    assert [each.headers.get("corral-truncated") for each in (fits, cut, guarded)] == [None, "true", "true"]
    assert (ollama.requests[-1].body["truncate"], ollama.requests[-1].options["num_ctx"]) == (True, 1000)
    assert (await ask(stack, words(1100), truncate=False)).status_code == 400
    stack.http.headers["Corral-Reuse"] = "true"
    assert (await ask(stack, words(1100))).status_code == 400


async def test_a_long_text_to_embed_is_cut_as_ollama_would(start, ollama):
    ollama.add_model(embedding_model(context_length=50))
    stack = await start("gateway")

    body = {"model": "all-minilm", "input": ["a", words(99)]}
    by_grpc = pb.InferRequest(endpoint=pb.ENDPOINT_EMBED, model="all-minilm", body_json=json.dumps(body))

    replies = [await stack.http.post(path, json=body) for path in ("/v1/embeddings", "/api/embed")]
    old = await stack.http.post("/api/embeddings", json={"model": "all-minilm", "prompt": words(99)})

    assert ([each.headers["corral-truncated"] for each in replies], old.status_code) == (["true"] * 2, 400)
    assert (len(replies[0].json()["data"]), "may_truncate" in ollama.requests[0].body) == (2, False)
    with pytest.raises(CorralError, match="exceeds the context length"):
        _ = [each async for each in stack.peers.gateway.Infer(by_grpc)]


async def test_automatic_truncation_waits_until_the_window_has_grown(start, ollama):
    stack = await start("gateway", models=GROWING)
    ollama.reply = lambda body: "Fine."
    body = {"model": "small", "truncation": "auto", "store": False}

    replies = [await stack.http.post("/v1/responses", json=body | {"input": words(n)}) for n in (900, 1100)]

    assert [(each.status_code, each.headers.get("corral-truncated")) for each in replies] == [
        (200, None),
        (200, "true"),
    ]


def test_tools_and_calls_count_towards_the_window():
    call = {"function": {"name": "write", "arguments": {"text": "x" * 1000}}}
    body = {"messages": [{"role": "assistant", "tool_calls": [call]}], "tools": [{"description": "x" * 1000}]}

    assert 2000 < prompt_chars(body) < 2100


async def test_a_chat_moves_from_a_small_fixed_window_to_one_that_holds_it(start, ollama, new_host):
    hosts = [
        await new_host(fake=FakeLlamaCpp, num_ctx=120),
        await new_host(fake=FakeVllm, num_ctx=2000),
        ollama,
    ]
    settings = [each | {"priority": -n} for n, each in enumerate(hosts_config(hosts))]
    stack = await start("gateway", hosts=settings, models=GROWING, gateway={"policy": "least_inflight"})

    served = [(await ask(stack, words(count))).headers["corral-host"] for count in (5, 130, 1500)]
    refused = await ask(stack, words(2500))

    assert (served, refused.status_code, "(2000 tokens)" in refused.text) == (
        ["gpu-1", "gpu-2", "gpu-2"],
        400,
        True,
    )


@pytest.mark.parametrize("fake", [FakeLlamaCpp, FakeVllm])
async def test_other_engines_lose_the_oldest_turns_but_no_system_message(start, new_host, fake):
    host = await new_host(fake=fake, num_ctx=100)
    stack = await start(
        "gateway", hosts=hosts_config([host]), models={"profiles": {"small": {"truncate": True}}}
    )
    turn = [{"role": "user", "content": words(20)}, {"role": "assistant", "content": words(10)}]
    messages = [{"role": "system", "content": "Be brief."}, *turn * 8, {"role": "user", "content": "Hi."}]

    reply = await ask(stack, messages=messages, options={"num_predict": 4000})

    assert (reply.json()["message"]["content"], reply.headers["corral-truncated"]) == ("echo: Hi.", "true")
    assert host.requests[-1].body["messages"] == [messages[0], *messages[-5:]]


@pytest.mark.parametrize(
    ("version", "fields", "ending"),
    [("0.24.0", {}, "stop"), ("0.24.0", {"shift": False}, "length"), ("0.32.10", {}, "length")],
)
async def test_the_answer_to_a_truncated_chat_gets_room_where_that_costs_no_load(
    start, ollama, version, fields, ending
):
    ollama.version, ollama.reply = version, lambda _: "A few more words."
    stack = await start("gateway", models={"profiles": {"small": {"num_ctx": 100, "truncate": True}}})

    reply = await ask(stack, words(200), **fields)

    assert (reply.json()["done_reason"], len(ollama.loads)) == (ending, 1)
