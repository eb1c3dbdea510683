import asyncio

import pytest
import yaml

from corral.api.v1 import broker_pb2 as pb
from corral.cli.diagnosis import about_approvals, how_to_run_unasked
from corral.client import Client, Code, CorralError
from corral.common.trust import Caller, acting_as
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fixtures.stack import until
from tests.fixtures.teams import teams_of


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
        "add": (False, False, True),
        "note": (False, True, True),
        "erase": (False, False, False),
    }


async def waiting(stack):
    return [tool.name for tool in (await stack.client.tools()).tools if tool.needs_approval]


async def test_by_the_mcp_spec_a_tool_waits_unless_something_says_otherwise(start):
    writes = {"name": "writes", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": False}}
    kit = mcp_server("add", "note", "delete_all", writes)
    stack = await start("broker", mcpServers={"kit": kit})
    assert await waiting(stack) == ["delete_all", "writes"]

    for rules in ({"needs_approval": False}, {"read_only": True}):
        stack.reconfigure(tools={"delete_*": rules})
        assert await waiting(stack) == ["writes"]


async def test_a_servers_entry_may_say_which_tools_run_unasked(start):
    entries = {
        "trusted": {"trust": True},
        "untrusted": {"trust": False},
        "cline": {"autoApprove": ["erase"]},
        "roo": {"alwaysAllow": ["delete_all"]},
        "unasked": {"needs_approval": False},
        "reads": {"read_only": True},
        "strict": {"trust": True, "needs_approval": True},
    }
    servers = {name: mcp_server("erase", "delete_all", **entry) for name, entry in entries.items()}

    assert await waiting(await start("broker", mcpServers=servers)) == [
        "untrusted_erase",
        "untrusted_delete_all",
        "cline_delete_all",
        "roo_erase",
        "strict_erase",
        "strict_delete_all",
    ]


async def test_the_lines_that_the_cli_prints_let_the_tools_run_unasked(start):
    odd = {"name": "odd: [x]", "inputSchema": {"type": "object"}}
    stack = await start("broker", mcpServers={"kit": mcp_server("add", "delete_all", odd)})
    tools = (await stack.client.tools()).tools
    assert [each.text for each in about_approvals(tools)] == [
        "these tools wait for a person: delete_all, odd: [x]"
    ]

    stack.reconfigure(**yaml.safe_load(how_to_run_unasked(tools).partition("\n")[2]))

    assert await waiting(stack) == []


async def test_a_direct_call_is_the_approval_only_of_an_admin(start, tmp_path):
    log = tmp_path / "calls"
    stack = await start("broker", mcpServers={"kit": mcp_server("erase", log=log)})
    assert (await stack.client.call_tool("erase")).text == "Erased."
    stack.reconfigure(teams=teams_of(red={}, ops={"admin": True}))

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="ops") as ops:
        assert (await ops.call_tool("erase")).text == "Erased."
        with pytest.raises(CorralError, match="needs approval") as refusal:
            await red.call_tool("erase")

    assert (refusal.value.code, len(calls_in(log))) == (Code.PERMISSION_DENIED, 2)


async def test_a_run_must_show_the_approval_for_exactly_its_call(start):
    stack = await start("broker", mcpServers={"kit": mcp_server("note", "echo", needs_approval=True)})

    def note(text, name="note"):
        return pb.CallToolRequest(name=name, arguments_json=f'{{"text":"{text}"}}')

    async def outcome(**approval):
        request = pb.CallToolForRunRequest(call=note("a"), approval=pb.Approval(**approval))
        try:
            return [each async for each in stack.peers.broker.CallToolForRun(request)][-1].result.text
        except CorralError as error:
            return error.reason

    with acting_as(Caller(run_id="run-1")):
        assert await outcome(call=note("a")) == await outcome(call=note("b"), for_session=True) == "Noted."
        for approval in ({}, {"call": note("b")}, {"call": note("a", "echo"), "for_session": True}):
            assert await outcome(**approval) == "needs_approval"


async def test_cancelling_a_call_cancels_the_tool(start, tmp_path):
    log = tmp_path / "calls"
    stack = await start("broker", mcpServers={"kit": mcp_server("sleep", log=log)})
    request = pb.CallToolRequest(name="sleep", arguments_json='{"seconds": 600}')

    call = asyncio.ensure_future(stack.peers.broker.CallTool(request))
    await until(lambda: calls_in(log))
    call.cancel()

    await until(lambda: ("cancelled", {}) in calls_in(log))
