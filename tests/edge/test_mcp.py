"""Agents over MCP, through the SDK's client in both of its eras."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from corral.client import Client
from corral.common.tasks import cancel_all
from tests.edge.test_agent_models import runs_of
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, hangs_after, says
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

SUM = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])


@asynccontextmanager
async def connected(stack, team="red", mode="auto"):
    async with (
        httpx2.AsyncClient(headers=key_of(team), timeout=60, trust_env=False) as http,
        mcp.Client(streamable_http_client(f"{stack.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.fixture
async def stack(start, tmp_path):
    kit = mcp_server("add", "erase", log=tmp_path / "calls")
    stack = await start(teams=teams_of(red={}, blue={}), mcpServers={"kit": kit})
    adder = {"description": "Adds.", "model": "small", "tools": ["add", "erase"]}
    for name, settings in {
        "adder": adder,
        "typed": {"model": "small", "tools": [], "output_schema": SUM},
    }.items():
        (await stack.http.put(f"/v1/agents/{name}", json=settings, headers=key_of("red"))).raise_for_status()
    return stack


@pytest.fixture
async def red(stack):
    async with Client(stack.url, api_key="red") as client:
        yield client


@ERAS
async def test_an_agent_is_a_tool_that_reports_progress(stack, ollama, tmp_path, mode):
    ollama.will_say(calls("add", a=2, b=3), "It is 5.", says({"sum": 5}), calls("erase"))
    reports = []

    async def note(progress, total, message):
        reports.append(message)

    async with connected(stack, mode=mode) as client:
        tools = (await client.list_tools()).tools
        added = await client.call_tool("adder", {"input": "Add 2 and 3."}, progress_callback=note)
        typed = await client.call_tool("typed", {"input": "Add 2 and 3."})
        waiting = await client.call_tool("adder", {"input": "Erase."})
        wrong = await client.call_tool("adder", {"text": "Hi."})

    assert ([tool.name for tool in tools], tools[0].description) == (
        ["adder", "typed", "search_knowledge"],
        "Adds.",
    )
    assert (added.content[0].text, added.is_error, reports[1:]) == ("It is 5.", False, ["Calling add."])
    assert typed.structured_content == {"sum": 5}
    assert (waiting.is_error, f"{stack.url}/ui#/runs/run_" in waiting.content[0].text) == (True, True)
    assert (wrong.is_error, "`input`" in wrong.content[0].text) == (True, True)
    assert [name for name, _ in calls_in(tmp_path / "calls")] == ["add"]


@ERAS
async def test_a_cancel_stops_the_run(stack, red, ollama, mode):
    ollama.will_say(hangs_after("Let me"))

    async with connected(stack, mode=mode) as client:
        calling = asyncio.create_task(client.call_tool("adder", {"input": "Think."}))
        await until(lambda: ollama.requests)
        calling.cancel()

        await until(lambda: runs_of(red, status="cancelled"))


async def test_a_cancel_that_leaves_the_stream_open_stops_only_that_clients_run(stack, red, ollama):
    ollama.reply = lambda body: hangs_after("Let me")

    def post(session, method, params, **more):
        headers = key_of("red") | {"accept": "application/json, text/event-stream", "mcp-session-id": session}
        return stack.http.post(
            "/mcp", json={"jsonrpc": "2.0", "method": method, "params": params, **more}, headers=headers
        )

    async def both_run():
        return len(await runs_of(red, status="running")) == 2

    params = {"name": "adder", "arguments": {"input": "Think."}}
    mine, theirs = (asyncio.create_task(post(session, "tools/call", params, id=1)) for session in "ab")
    await until(both_run)

    await post("a", "notifications/cancelled", {"requestId": 1})

    assert "was cancelled" in (await mine).text
    assert len(await runs_of(red, status="running")) == 1
    await cancel_all([theirs])


async def test_a_team_reaches_only_its_own_agents_and_documents(stack, red):
    await red.add_document("office", "wifi.txt", "Guests join the network with a voucher.")
    question = {"question": "guests network"}

    async with connected(stack) as client:
        found = await client.call_tool("search_knowledge", question)
    async with connected(stack, "blue") as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["search_knowledge"]
        assert "voucher" not in (await client.call_tool("search_knowledge", question)).content[0].text
        with pytest.raises(mcp.MCPError, match="adder"):
            await client.call_tool("adder", {"input": "Hi."})

    assert found.content[0].text == "From office/wifi.txt:\nGuests join the network with a voucher."
