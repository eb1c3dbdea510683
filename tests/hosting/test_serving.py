import json
import socket

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from corral.api.v1 import agent_pb2, agent_pb2_grpc, checkpoint_pb2, checkpoint_pb2_grpc
from corral.client import Client
from corral.common.config.server import PEER_NAMES
from corral.common.peers import grpc_service_name
from scripts.parts.processes import free_port
from tests.fakes.ollama import hangs_after
from tests.fixtures.stack import until


@pytest.fixture
async def channel(start):
    async with grpc.aio.insecure_channel((await start()).grpc_target) as channel:
        yield channel


async def test_each_service_reports_its_health(channel):
    for name in ["", *map(grpc_service_name, PEER_NAMES)]:
        reply = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
        assert reply.status == health_pb2.HealthCheckResponse.SERVING


async def test_a_deadline_reaches_the_host(channel, ollama):
    ollama.will_say(hangs_after())
    request = agent_pb2.ExecuteRunRequest(task=agent_pb2.Task(input="Think."))

    with pytest.raises(grpc.aio.AioRpcError) as failure:
        await agent_pb2_grpc.AgentServiceStub(channel).ExecuteRun(request, timeout=2)

    assert failure.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    await until(lambda: ollama.disconnects == 1)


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
