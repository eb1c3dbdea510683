"""What a host has loaded is the operator's to say."""

import json

import grpc
import ollama as official
import pytest

from corral.api.rest.batches import Definition
from corral.api.v1 import gateway_pb2, gateway_pb2_grpc
from corral.client import Client
from tests.fixtures.fleet import ask
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

SETTINGS = {
    "teams": teams_of(red={}, ops={"admin": True}),
    "models": {"profiles": {"small": {"num_ctx": 2000, "keep_alive": "1h", "options": {"num_batch": 64}}}},
}
OPTIONS = {"num_ctx": 500, "num_batch": 1, "num_gpu": 0, "top_k": 3}
GREEDY = {"keep_alive": 0, "shift": True, "options": OPTIONS, "Keep_Alive": 0, "OPTIONS": {"num_thread": 1}}
PERMITTED = {"num_ctx": 2000, "num_batch": 64, "top_k": 3}
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


def assert_only_the_profile_counted(ollama):
    assert ollama.requests
    for request in ollama.requests:
        assert (request.options, request.body["keep_alive"], request.body["shift"]) == (
            PERMITTED,
            "1h",
            False,
        )
        assert not request.body.keys() & {"Keep_Alive", "OPTIONS"}
    assert ollama.loads == ollama.loaded == ["small:latest"]


async def test_a_teams_load_settings_are_dropped_on_every_route(start, ollama):
    stack = await start(**SETTINGS)
    stack.http.headers.update(key_of("red"))
    body = GREEDY | {"model": "small", "messages": [{"role": "user", "content": "Hi."}]}

    replies = [await ask(stack, **GREEDY), await ask(stack, tools=[TOOL], **GREEDY)]
    replies.append(await stack.http.post("/v1/chat/completions", json=body))
    replies.append(await stack.http.post("/api/chat", json=body, headers={"Corral-Reuse": "true"}))
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        request = gateway_pb2.InferRequest(model="small", body_json=json.dumps(body), resolved=True)
        call = gateway_pb2_grpc.GatewayServiceStub(channel).Infer(request, metadata=(*key_of("red").items(),))
        assert [reply async for reply in call]

    assert [reply.status_code for reply in replies] == [200] * 4
    assert_only_the_profile_counted(ollama)


@pytest.mark.parametrize(("team", "done_reason", "loaded"), [("red", "ignored", 1), ("ops", "unload", 0)])
async def test_only_an_admin_unloads(start, ollama, team, done_reason, loaded):
    ollama.preload("small")
    client = official.AsyncClient((await start("gateway", **SETTINGS)).url, headers=key_of(team))

    replies = [await client.generate("small", keep_alive=0), await client.chat("small", keep_alive="0s")]

    assert ([reply.done_reason for reply in replies], len(ollama.loaded)) == ([done_reason] * 2, loaded)


@pytest.mark.parametrize(("team", "window", "warnings"), [("red", 2000, 1), ("ops", 500, 0)])
async def test_a_batch_has_its_own_window_only_for_an_admin(start, ollama, team, window, warnings):
    stack = await start("checkpoint", **SETTINGS)
    stage = {"name": "copy", "model": "small", "prompt": "{{ text }}", "options": {"num_ctx": 500}}
    definition = Definition(settings={"stages": [stage]}, files=[{"name": "one.txt", "text": "Hi."}])

    async with Client(stack.url, api_key=team) as client:
        batch = await client.run_batch("book", definition)
    await until(lambda: ollama.requests)

    assert (ollama.requests[0].options["num_ctx"], len(batch.warnings)) == (window, warnings)
