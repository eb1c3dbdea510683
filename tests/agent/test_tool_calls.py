"""A run changes nothing that nobody agreed to."""

import asyncio

import pytest
from sqlmodel import update

from corral.agent.tables import SessionRow
from corral.api.v1.gateway_pb2 import ListModelsRequest
from corral.client import Client, Code, CorralError
from corral.common.trust import Caller, acting_as
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.stack import until
from tests.fixtures.state import ending_of
from tests.fixtures.teams import teams_of


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls"


def made(log):
    return [name for name, _ in calls_in(log) if name != "cancelled"]


def results_in(request):
    return [each["content"] for each in request.body["messages"] if each["role"] == "tool"]


async def test_a_tool_may_be_approved_for_the_rest_of_its_session(start, ollama, log):
    stack = await start(mcpServers={"kit": mcp_server("note", "delete_all", log=log, needs_approval=True)})
    client = stack.client
    ollama.will_say(calls("note", text="1"), calls("note", text="2"), "Done.")
    first = await client.run("Note.", session="s")

    await client.approve(first.id, first.approval_request.call.id, for_session=True)

    assert (await ending_of(client, first.id)).output == "Done."
    await stack.runtime.database.write(lambda db: db.exec(update(SessionRow).values(first_turn_in_prompt=1)))
    ollama.will_say(calls("note", text="3"), calls("delete_all"), calls("note", text="4"))
    later, elsewhere = await client.run("Again.", session="s"), await client.run("Note.", session="other")
    assert [each.approval_request.call.name for each in (later, elsewhere)] == ["delete_all", "note"]
    assert calls_in(log) == [("note", {"text": text}) for text in "123"]


async def test_an_approval_is_for_one_call_unless_it_says_otherwise(start, ollama, log):
    client = (await start(mcpServers={"kit": mcp_server("note", log=log, needs_approval=True)})).client
    ollama.will_say(calls("note", text="1"), "Done.", calls("note", text="1"))
    first = await client.run("Note.", session="s")
    await client.approve(first.id, first.approval_request.call.id)

    assert ((await client.run("Again.", session="s")).status, made(log)) == ("waiting", ["note"])


@pytest.mark.parametrize("tool", ["note", "echo"])
@pytest.mark.parametrize("approved", [True, False])
async def test_a_need_for_approval_reaches_a_run_that_is_under_way(start, ollama, log, tool, approved):
    stack = await start(mcpServers={"kit": mcp_server(tool, log=log)})

    async def tighten(request):
        stack.reconfigure(tools={tool: {"needs_approval": True}})

    ollama.hook = tighten
    ollama.will_say(calls(tool, text="a"), "Done.")
    run = await stack.client.run("Do it.")
    assert (run.status, made(log)) == ("waiting", [])

    await (stack.client.approve if approved else stack.client.deny)(run.id, run.approval_request.call.id)

    assert (await ending_of(stack.client, run.id)).output == "Done."
    assert (made(log), (await stack.client.get_run(run.id)).warnings) == ([tool] * approved, [])


@pytest.mark.parametrize(("tool", "arguments"), [("sleep", {"seconds": 600}), ("crash", {})])
async def test_a_write_with_no_result_is_not_repeated(start, ollama, log, tool, arguments):
    stack = await start(mcpServers={"kit": mcp_server(tool, log=log, timeout_seconds=0.5)})
    ollama.will_say(calls(tool, **arguments), calls(tool, **arguments), "I do not know.", "No.")

    run = await stack.client.run("Do it.", session="s")
    await stack.client.run("Did it work?", session="s")

    (result,) = [step.tool_result for step in run.steps if step.tool_result]
    assert (made(log), result.outcome_unknown, "outcome is unknown" in result.text) == ([tool], True, True)
    assert run.warnings == results_in(ollama.requests[-1]) == [result.text]


@pytest.mark.parametrize(
    ("trait", "warns"), [("read_only", "No call went through"), ("idempotent", "outcome is unknown")]
)
async def test_a_call_that_is_safe_to_repeat_may_be_made_again(start, ollama, log, trait, warns):
    kit = mcp_server("sleep", "pid", log=log, **{trait: True})
    stack = await start(mcpServers={"kit": kit}, tools={"sleep": {"timeout_seconds": 0.3}})
    ollama.will_say(calls("sleep", seconds=600), calls("sleep", seconds=600), "It is slow.")

    async def wait_for_the_server(request):  # a timeout has it checked, which may outlast the next timeout
        await stack.client.call_tool("pid")

    ollama.hook = wait_for_the_server

    run = await stack.client.run("Do it.")

    assert (made(log).count("sleep"), warns in run.warnings[0]) == (2, True)


async def test_a_later_run_is_told_of_a_write_that_was_cancelled(start, ollama, log):
    client = (await start(mcpServers={"kit": mcp_server("sleep", log=log)})).client
    ollama.will_say(calls("sleep", seconds=600), "Perhaps.")
    run = await client.run("Do it.", session="s", background=True)
    await until(lambda: calls_in(log))

    run = await client.cancel_run(run.id)
    await client.run("Did it work?", session="s")

    assert (run.status, run.steps[-2].tool_result.outcome_unknown) == ("cancelled", True)
    assert run.warnings == results_in(ollama.requests[-1])
    assert "outcome is unknown" in run.warnings[0]


async def test_a_team_that_was_removed_may_do_nothing(start, ollama, log):
    teams, released = teams_of(red={}, ops={"admin": True}), asyncio.Event()
    stack = await start(teams=teams, mcpServers={"kit": mcp_server("note", log=log)})

    async def hold(request):
        await released.wait()

    ollama.hook = hold
    ollama.will_say(calls("note", text="a"))
    async with Client(stack.url, api_key="red") as red:
        run = await red.run("Note.", background=True)
        watching = red.watch_run(run.id)
        await anext(watching)
        await ollama.until(lambda: ollama.in_flight)

        stack.reconfigure(teams={"ops": teams["ops"]})
        released.set()

        end = [event async for event in watching][-1].step.end
    assert (end.status, "'red' is not in the config" in end.error.message, made(log)) == ("failed", True, [])
    with acting_as(Caller("red")), pytest.raises(CorralError) as refusal:
        await stack.peers.gateway.ListModels(ListModelsRequest())
    assert refusal.value.code is Code.PERMISSION_DENIED


async def test_an_admin_can_cancel_any_run_and_reads_none_of_it(start, ollama):
    teams = teams_of(red={}, ops={"admin": True})
    stack = await start(teams=teams, mcpServers={"kit": mcp_server("erase")})
    ollama.will_say(calls("erase"))
    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="ops") as ops:
        run = await red.run("Erase the swordfish.", session="swordfish")
        stack.reconfigure(teams={"ops": teams["ops"]})

        cancelled = await ops.cancel_run(run.id)

    assert (cancelled.id, cancelled.status, cancelled.steps) == (run.id, "cancelled", [])
    assert "swordfish" not in cancelled.model_dump_json()


async def test_a_run_can_call_a_tool_whose_schema_is_alternatives(start, ollama, log):
    options = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in ("text", "other")]
    echo = {"name": "echo", "inputSchema": {"oneOf": options}, "annotations": {"readOnlyHint": True}}
    stack = await start(mcpServers={"kit": mcp_server(echo, log=log)})
    ollama.will_say(calls("echo", text="Hi."), "Done.")

    await stack.client.run("Say hi.")

    assert list(ollama.requests[0].body["tools"][0]["function"]["parameters"]["properties"]) == [
        "text",
        "other",
    ]
    assert calls_in(log) == [("echo", {"text": "Hi."})]
