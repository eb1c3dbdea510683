import asyncio
import json
import socket
from contextlib import AsyncExitStack

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from corral.api.v1 import agent_pb2, agent_pb2_grpc, checkpoint_pb2, checkpoint_pb2_grpc, gateway_pb2
from corral.client import Client
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import PEER_NAMES
from corral.common.peers import grpc_service_name
from corral.hosting.process import run_process
from scripts.parts.processes import free_port
from tests.fixtures.fleet import Gate
from tests.fixtures.stack import Stack, until


@pytest.fixture
async def channel(start):
    async with grpc.aio.insecure_channel((await start()).grpc_target) as channel:
        yield channel


async def test_each_service_reports_its_health(channel):
    for name in ["", *map(grpc_service_name, PEER_NAMES)]:
        reply = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
        assert reply.status == health_pb2.HealthCheckResponse.SERVING


async def test_a_deadline_reaches_the_host(channel, ollama):
    ollama.hook, seconds = Gate(), 0.5
    request = agent_pb2.ExecuteRunRequest(task=agent_pb2.Task(input="Think."))

    while not ollama.requests:  # on a slow machine, a deadline can pass before the host is reached
        call = agent_pb2_grpc.AgentServiceStub(channel).ExecuteRun(request, timeout=seconds)
        assert await call.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        seconds *= 2

    await until(lambda: ollama.disconnects == len(ollama.requests))


async def test_a_call_with_no_request_is_refused(channel):
    resolve = channel.stream_unary("/corral.api.v1.GatewayService/Resolve")

    assert "has no request" in await resolve(iter(())).details()


async def test_errors_have_their_codes(channel):
    agent, checkpoint = (
        agent_pb2_grpc.AgentServiceStub(channel),
        checkpoint_pb2_grpc.CheckpointServiceStub(channel),
    )
    for call, code in [
        (agent.ExecuteRun(agent_pb2.ExecuteRunRequest()), "INVALID_ARGUMENT"),
        (
            agent.ExecuteRun(agent_pb2.ExecuteRunRequest(task={"input": "Hi.", "model": "absent"})),
            "NOT_FOUND",
        ),
        (checkpoint.ForgetSalts(checkpoint_pb2.ForgetSaltsRequest()), "PERMISSION_DENIED"),
    ]:
        assert (await call.code()).name == code


@pytest.mark.parametrize("key", ["listen", "grpc_listen"])
async def test_a_port_in_use_is_one_line(corral, key):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        corral.configure(**{key: f"127.0.0.1:{taken.getsockname()[1]}"})
        outcome = await corral("serve")

    assert (outcome.code, outcome.stderr.count("\n"), f"set another `{key}`" in outcome.stderr) == (
        1,
        1,
        True,
    )


async def test_a_call_waits_a_moment_for_a_replica_that_is_coming_back(ollama, tmp_path, monkeypatch):
    monkeypatch.setattr("corral.common.peers._RECONNECT_SECONDS", 60)
    target, shared = f"127.0.0.1:{free_port()}", {"service_secret": "s3"}
    edge = Stack(tmp_path / "edge.yaml", ["edge"], shared | {"peers": {"gateway": target}})
    hosts = [{"name": "gpu-1", "url": ollama.url}]
    gateway = Stack(tmp_path / "gateway.yaml", ["gateway"], shared | {"grpc_listen": target, "hosts": hosts})
    async with AsyncExitStack() as exits:
        for stack in (edge, gateway):
            exits.push_async_callback(stack.stop)
        await edge.start()
        listing = asyncio.create_task(edge.client.hosts())
        await asyncio.wait([listing], timeout=0.5)  # gRPC's own retries are over by then

        await gateway.start()

        assert [host.name for host in (await listing).hosts] == ["gpu-1"]


async def test_a_gateway_that_has_just_started_does_not_call_its_hosts_down(ollama, tmp_path):
    settings = {"grpc_listen": "127.0.0.1:0", "hosts": [{"name": "gpu-1", "url": ollama.url}]}
    async with run_process(LiveConfig(None, Config(state_dir=tmp_path, **settings)), ["gateway"]) as process:
        assert not process.ready.is_set()
        listing = await process.services["gateway"].servicer.ListModels(gateway_pb2.ListModelsRequest())

    assert [list(model.hosts) for model in listing.models] == [["gpu-1"]]


async def test_services_can_run_apart(corral):
    target = f"127.0.0.1:{free_port()}"
    corral.configure(service_secret="s3", grpc_listen=target)
    (corral.folder / "corral.yaml").rename(corral.folder / "gateway.yaml")
    await corral.serve("gateway", "--config", "gateway.yaml")
    corral.configure(service_secret="s3", peers={"gateway": target})
    _, ready = await corral.serve("edge", "agent", "router", "broker", "checkpoint")

    async with Client(ready["http"]) as client:
        assert (await client.run("Hi.")).output == "echo: Hi."
    async with httpx.AsyncClient(base_url=ready["http"], trust_env=False) as http:
        reply = await http.post("/api/generate", json={"model": "small", "prompt": "Hi."})
    assert "".join(json.loads(line)["response"] for line in reply.text.splitlines()) == "echo: Hi."
