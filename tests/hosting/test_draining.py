import asyncio

import grpc
import httpx
import pytest

from corral.api.v1.agent_pb2 import WatchRunRequest
from corral.api.v1.agent_pb2_grpc import AgentServiceStub
from corral.client import Client, CorralError
from corral.common.tasks import in_background
from scripts.parts.processes import free_port
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, hangs_after
from tests.fixtures.fleet import Gate, ask
from tests.fixtures.stack import until


async def test_sigterm_fails_readiness_and_then_lets_a_run_finish(corral, ollama):
    probes = f"127.0.0.1:{free_port()}"
    corral.configure(
        metrics_listen=probes, mcpServers={"kit": mcp_server("add")}, shutdown={"notice_seconds": 0}
    )
    child, ready = await corral.serve()
    ollama.hook = gate = Gate()
    ollama.will_say(calls("add", a=2, b=3), "It is 5.")

    async with Client(ready["http"]) as client, httpx.AsyncClient(trust_env=False) as http:

        async def status(url):
            try:
                return (await http.get(url)).status_code
            except httpx.TransportError:
                return None

        async def is_(url, expected):
            return await status(url) == expected

        assert await status(f"http://{probes}/readyz") == 200
        running = asyncio.ensure_future(client.run("Add 2 and 3."))
        await until(lambda: ollama.in_flight)
        child.terminate()
        await until(lambda: is_(f"{ready['http']}/v1/health", None))
        assert [await status(f"http://{probes}/{probe}") for probe in ("readyz", "livez")] == [503, 200]
        gate.open()

        assert (await running).output == "It is 5."
    assert await child.wait() == 0


async def test_during_the_notice_it_fails_health_and_still_serves(start):
    stack = await start("gateway", shutdown={"notice_seconds": 600})

    async with in_background(stack.process.drain()):
        await stack.process.stopping.wait()
        health, chat = await stack.http.get("/v1/health"), await ask(stack)

    assert (health.status_code, chat.status_code) == (503, 200)


async def test_the_watch_of_a_waiting_run_does_not_hold_up_the_drain(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("erase")}, shutdown={"notice_seconds": 0})
    ollama.will_say(calls("erase"))
    run = await stack.client.run("Erase.")

    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        watch = AgentServiceStub(channel).WatchRun(WatchRunRequest(id=run.id, from_index=len(run.steps)))
        await watch.read()
        await stack.process.drain()

        assert "This replica is stopping" in await watch.details()


async def test_a_drain_ends_the_stream_of_a_run_that_waits_and_not_of_one_that_is_silent(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("erase")}, shutdown={"notice_seconds": 0})
    ollama.will_say(calls("erase"))
    waiting = stack.client.watch_run((await stack.client.run("Erase.")).id)
    ollama.hook = gate = Gate()
    silent = stack.client.stream_run("Hi.", background=True)
    await asyncio.gather(anext(waiting), anext(silent), until(lambda: ollama.in_flight))

    async with in_background(stack.process.drain()):
        with pytest.raises(CorralError, match="follow it again later"):
            _ = [event async for event in waiting]
        gate.open()

        assert [event async for event in silent][-1].step.end.output == "echo: Hi."


async def test_a_background_run_finishes_its_tool_and_is_handed_on(start, ollama, tmp_path):
    log, signal = tmp_path / "calls", tmp_path / "go"
    stack = await start(mcpServers={"kit": mcp_server("wait_for", log=log)}, shutdown={"notice_seconds": 0})
    ollama.will_say(calls("wait_for", path=str(signal)), "Done.")
    run = await stack.client.run("Wait.", background=True)
    await until(lambda: calls_in(log))

    draining = asyncio.ensure_future(stack.process.drain())
    await stack.process.stopping.wait()
    signal.touch()
    await draining
    assert len(ollama.requests) == 1
    await stack.restart()

    steps = [event.step async for event in stack.client.watch_run(run.id) if event.step]
    assert [step.tool_result.text for step in steps if step.tool_result] == ["It is there."]
    assert (steps[-1].end.output, len(calls_in(log))) == ("Done.", 1)


async def test_draining_ends_at_its_limit(start, ollama):
    stack = await start("gateway", shutdown={"notice_seconds": 0, "drain_seconds": 0.1})
    ollama.will_say(hangs_after())
    reply = ask(stack)
    await until(lambda: ollama.in_flight)

    await stack.process.drain()

    assert not reply.done()
    reply.cancel()
