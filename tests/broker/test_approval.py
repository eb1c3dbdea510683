import asyncio

import pytest

from corral.api.v1 import broker_pb2 as pb
from corral.client import Code, CorralError
from corral.common.trust import Caller, acting_as
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fixtures.stack import until


async def test_the_config_overrides_what_a_server_says_of_its_tools(start):
    stack = await start("broker", mcpServers={"kit": mcp_server("add", "note", "erase")})

    async def traits():
        listed = (await stack.client.tools()).tools
        return {
            t.name: (t.read_only, t.idempotent, t.needs_approval) for t in listed if t.source != "builtin"
        }

    assert await traits() == {
        "add": (True, True, False),
        "note": (False, False, False),
        "erase": (False, False, True),
    }
    stack.reconfigure(
        tools={
            "add": {"read_only": False},
            "note": {"needs_approval": True, "idempotent": True},
            "kit/erase": {"needs_approval": False},
        }
    )
    assert await traits() == {
        "add": (False, False, False),
        "note": (False, True, True),
        "erase": (False, False, False),
    }


async def test_only_a_run_may_call_a_tool_that_needs_approval(start, tmp_path):
    stack = await start("broker", mcpServers={"kit": mcp_server("erase", log=tmp_path / "calls")})
    erase = pb.CallToolRequest(name="erase")

    with pytest.raises(CorralError) as refusal:
        await stack.peers.broker.CallTool(erase)
    assert refusal.value.code is Code.PERMISSION_DENIED
    assert calls_in(tmp_path / "calls") == []

    with acting_as(Caller(run_id="run-1")):
        assert (await stack.peers.broker.CallTool(erase)).text == "Erased."


async def test_cancelling_a_call_cancels_the_tool(start, tmp_path):
    log = tmp_path / "calls"
    stack = await start("broker", mcpServers={"kit": mcp_server("sleep", log=log)})
    request = pb.CallToolRequest(name="sleep", arguments_json='{"seconds": 600}')

    call = asyncio.ensure_future(stack.peers.broker.CallTool(request))
    await until(lambda: calls_in(log))
    call.cancel()

    await until(lambda: ("cancelled", {}) in calls_in(log))
