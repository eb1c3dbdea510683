import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.keys import KeyedCall, fingerprint
from corral.client import CorralError
from corral.common.trust import Caller, acting_as
from tests.fakes.ollama import calls, fails, stops_after
from tests.fixtures.fleet import Gate
from tests.fixtures.stack import metric, until

HI = {"messages": [{"role": "user", "content": "Hi."}]}


async def complete(stack, body=HI, **fields):
    request = pb.CompleteRequest(**{"model": "small", "body_json": json.dumps(body)} | fields)
    return [event async for event in stack.peers.checkpoint.Complete(request)][-1].answer


def test_the_key_format_is_fixed():
    """Another value here makes every stored answer miss."""
    key = KeyedCall("team", "salt", 0, "digest", "{}", "any").key
    assert key == "d4c17dcb0bbccb93ba481a1aa8a939cc2dfa079f7186206545862b7d07be0088"


@given(st.lists(st.text(max_size=3), max_size=3), st.lists(st.text(max_size=3), max_size=3))
def test_no_text_slides_between_fields(one, other):
    assert (fingerprint(*one) == fingerprint(*other)) == (one == other)


async def test_an_answer_is_paid_for_once_even_across_a_restart(database_url, start, ollama):
    stack, hits = await start("checkpoint", database=database_url), metric("store_hits_total", team="default")
    first = await complete(stack, HI | {"options": {"seed": 1, "top_k": 2}})
    await stack.restart()

    second = await complete(
        stack, {"options": {"top_k": 2.0, "seed": 1}, "keep_alive": 5} | HI, model="SMALL:latest"
    )

    assert (first.reused, second.reused, second.message_json) == (False, True, first.message_json)
    assert (len(ollama.requests), metric("store_hits_total", team="default")) == (1, hits + 1)


async def test_each_wire_input_is_in_the_key(start, ollama):
    stack = await start("checkpoint", gateway={"poll_seconds": 0.05})
    keys = [(await complete(stack, **fields)).key for fields in ({}, {"salt": "x"}, {"attempt": 1})]
    keys.append((await complete(stack, HI | {"format": "json"})).key)
    with acting_as(Caller("other")):
        keys.append((await complete(stack)).key)
    stack.reconfigure(models={"profiles": {"small": {"num_ctx": 99}}})
    keys.append((await complete(stack)).key)
    ollama.redigest("small")
    await stack.http.get("/api/tags")
    keys.append((await complete(stack)).key)

    assert len(set(keys)) == len(ollama.requests) == 7
    assert "seed" in ollama.requests[2].options


async def test_identical_calls_share_one_that_outlives_the_first_caller(start, ollama):
    stack, ollama.hook = await start("checkpoint"), Gate()
    first = asyncio.create_task(complete(stack))
    await until(lambda: ollama.in_flight)
    stream = stack.peers.checkpoint.Complete(pb.CompleteRequest(model="small", body_json=json.dumps(HI)))
    resolves = metric("grpc_requests_total", method="GatewayService/Resolve", code="ok")
    second = asyncio.create_task(anext(stream))
    await until(lambda: metric("grpc_requests_total", method="GatewayService/Resolve", code="ok") > resolves)
    await stack.client.health()

    first.cancel()
    ollama.hook.open()

    assert "echo: Hi." in (await second).answer.message_json
    assert len(ollama.requests) == 1


async def test_the_models_failure_is_stored_and_a_hosts_is_not(start, ollama):
    stack = await start("checkpoint")
    ollama.will_say(fails(500, "crashed"), stops_after("la la"), fails(500, "error parsing tool call: x"))
    for _ in range(2):
        with pytest.raises(CorralError):
            await complete(stack)

    answers = [await complete(stack), await complete(stack)]

    assert [("parsing" in answer.failure, answer.reused) for answer in answers] == [
        (True, False),
        (True, True),
    ]


async def test_an_answer_from_other_weights_is_not_stored(start, ollama):
    stack = await start("checkpoint")
    ollama.hook = lambda request: ollama.redigest("small") and None

    with pytest.raises(CorralError, match="changed during the call"):
        await complete(stack)


async def test_calls_are_stored_without_random_ids_or_order(start, ollama):
    ollama.will_say(calls("add", b=1, a=2))

    message = (await complete(await start("checkpoint"))).message_json

    assert '"tool_calls":[{"function":{"name":"add","arguments":{"a":2,"b":1}}}]' in message


async def test_the_routers_answer_is_reused_and_its_request_is_not_kept(start, ollama):
    categories = {name: {"description": name, "models": ["small"]} for name in ("code", "chat")}
    client = (await start(router={"model": "small", "categories": categories})).client
    ollama.reply = lambda body: '{"category": "chat"}'

    for _ in range(2):
        await client.route("swordfish")

    assert len(ollama.requests) == (await client.store_stats()).models[0].answers == 1
    assert [answer async for answer in client.export_answers()] == []
