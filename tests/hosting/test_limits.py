"""Oversized input, sent to a server that has little memory to spare."""

import asyncio
import json
import resource
import sys

import grpc
import httpx
import psutil
import pytest
from pydantic import ValidationError

from corral.api.rest.batches import Definition
from corral.api.v1 import gateway_pb2, gateway_pb2_grpc
from scripts.chaos.memory import peak_memory
from tests.fixtures.fleet import Gate, ask
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

MIB = 1 << 20
LIMIT = 32 * MIB


async def gigabyte():
    for _ in range(1024):
        yield b" " * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps another process's memory")
async def test_too_large_and_too_deep_are_refused_under_a_cap_on_memory(corral):
    child, ready = await corral.serve()
    cap = psutil.Process(child.pid).memory_info().data + 400 * MIB
    resource.prlimit(child.pid, resource.RLIMIT_DATA, (cap, cap))
    deep = ['{"messages": ' + "[" * depth + "]" * depth + "}" for depth in (65, 5000, LIMIT // 2 - 20)]
    wide = '{"messages": [' + "{}," * (16 * MIB // 3) + "{}]}"

    async with httpx.AsyncClient(base_url=ready["http"], timeout=60, trust_env=False) as http:
        for path in ("/v1/runs", "/api/chat", "/v1/chat/completions"):
            assert (await http.post(path, content=b" " * (LIMIT + 1))).status_code == 413
            for body in deep:
                reply = await http.post(path, content=body)
                assert (reply.status_code, "nested more than 64" in reply.text) == (400, True), reply.text
            reply = await http.post(path, content=wide)
            assert (reply.status_code, "over 1,000,000 values" in reply.text) == (413, True), reply.text
        assert (await http.post("/api/chat", content=gigabyte())).status_code == 413

        async with grpc.aio.insecure_channel(ready["grpc"]) as channel:
            resolve = gateway_pb2_grpc.GatewayServiceStub(channel).Resolve
            for body in deep:
                call = resolve(gateway_pb2.ResolveRequest(model="small", body_json=body))
                assert "nested more than 64" in await call.details()
            assert (
                "values" in await resolve(gateway_pb2.ResolveRequest(model="small", body_json=wide)).details()
            )
            import_answers = channel.unary_unary("/corral.api.v1.CheckpointService/ImportAnswers")
            assert "over 1,000,000 values" in await import_answers(b"\x0a\x00" * (LIMIT // 2)).details()
            assert await import_answers(b"\xff").code() is grpc.StatusCode.INVALID_ARGUMENT
            call = resolve(gateway_pb2.ResolveRequest(model="small", body_json=" " * 3 * LIMIT))
            assert await call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED

        brackets = "[" * 100 + '\\"' + "{" * 100  # within a string, they are no nesting
        assert (await http.post("/v1/runs", json={"input": brackets})).json()["output"] == f"echo: {brackets}"


async def test_a_waiting_body_is_held_once(corral, ollama):
    ollama.hook = Gate()
    child, ready = await corral.serve()
    server, size, count = psutil.Process(child.pid), 4 * MIB, 16
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": "🙂" + "x" * size}]})

    async with httpx.AsyncClient(base_url=ready["http"], timeout=60, trust_env=False) as http:
        calls = []

        async def all_have_arrived():
            return (await http.get("/v1/hosts")).json()["waiting"] + ollama.in_flight == len(calls)

        async def send_more():
            for path in ("/api/chat", "/v1/chat/completions") * (count // 2):
                calls.append(asyncio.ensure_future(http.post(path, content=body)))
                await until(all_have_arrived)
            return server.memory_info().rss

        before, after = await send_more(), await send_more()
        for call in calls:
            call.cancel()

    assert after - before < 1.9 * size * count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells another process's peak memory")
async def test_many_large_grpc_requests_are_not_all_read_before_they_are_refused(corral):
    corral.configure(teams=teams_of(red={}), request_memory_bytes=16 * MIB)
    child, ready = await corral.serve()
    junk, count, resolve = b"\xff" * 8 * MIB, 40, "/corral.api.v1.GatewayService/Resolve"
    before = peak_memory(child.pid)

    async with grpc.aio.insecure_channel(ready["grpc"]) as channel:

        async def codes_of(method, **key):
            calls = [channel.unary_unary(method)(junk, metadata=(*key.items(),)) for _ in range(count)]
            codes = asyncio.as_completed([call.code() for call in calls])
            first = {(await next(codes)).name for _ in range(3)}  # the others wait their turn
            for call in calls:
                call.cancel()
            return first

        assert await codes_of(resolve) == {"UNAUTHENTICATED"}
        assert await codes_of(resolve, **key_of("red")) <= {"INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"}
        assert "OK" not in await codes_of("/grpc.health.v1.Health/Check")

    assert peak_memory(child.pid) - before < count * len(junk) / 2


async def test_a_grpc_request_that_never_comes_is_given_up(start):
    stack = await start("gateway", stall_seconds=0.1)

    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        resolve = channel.stream_unary("/corral.api.v1.GatewayService/Resolve")
        assert "did not arrive" in await resolve().details()


async def test_past_its_share_of_memory_a_team_is_refused_and_another_is_not(start, ollama):
    stack = await start("gateway", teams=teams_of(red={}, blue={}), request_memory_bytes=MIB)
    ollama.hook, text, held = Gate(), "x" * 20_000, []
    stack.http.headers.update(key_of("red"))

    async def has_arrived():
        return held[-1].done() or (await stack.http.get("/v1/hosts")).json()["waiting"] == len(held) - 1

    while not (held and held[-1].done()):
        held.append(ask(stack, text))
        await until(lambda: ollama.in_flight)
        await until(has_arrived)
    refusal = held.pop().result()
    body = {"model": "small", "messages": [{"role": "user", "content": text}], "stream": False}
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        request = gateway_pb2.InferRequest(model="small", body_json=json.dumps(body))
        call = gateway_pb2_grpc.GatewayServiceStub(channel).Infer(request, metadata=(*key_of("red").items(),))
        assert await call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    held.append(asyncio.ensure_future(stack.http.post("/api/chat", json=body, headers=key_of("blue"))))
    await until(has_arrived)
    ollama.hook.open()

    assert (refusal.status_code, refusal.headers["retry-after"], len(held) > 20) == (429, "1", True)
    assert {reply.status_code for reply in await asyncio.gather(*held)} == {200}
    assert (await ask(stack, text)).status_code == 200


async def test_what_could_never_be_served_is_too_large(start):
    stack = await start("gateway", request_memory_bytes=16 * MIB)
    tools = [{"type": "function", "function": {"name": "add"}}]

    guarded = await ask(stack, "x" * MIB, tools=tools)
    endless = await ask(stack, messages=[{"role": "user"}] * 20_001)

    assert (guarded.status_code, "request_memory_bytes" in guarded.text) == (413, True)
    assert (endless.status_code, "20,000 messages" in endless.text) == (413, True)


async def test_a_body_that_stops_coming_is_given_up(start):
    stack = await start("gateway", stall_seconds=0.1)
    reader, writer = await asyncio.open_connection(*stack.url.removeprefix("http://").split(":"))

    writer.write(b"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n{")

    assert b" 408 " in await reader.readline()
    writer.close()


@pytest.mark.parametrize("glossary", [[{}] * 5000, [{f"key{n}": 1 for n in range(5000)}]])
def test_a_bodys_problems_are_not_all_collected(glossary):
    with pytest.raises(ValidationError) as raised:
        Definition(
            settings={"stages": [{"name": "a", "model": "b", "prompt": "c"}]}, files=[], glossary=glossary
        )
    assert raised.value.error_count() <= 2
