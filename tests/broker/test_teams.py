"""One team can neither read another's things nor hold it up."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError
from sqlmodel import select

from corral.api.v1 import broker_pb2 as pb
from corral.broker.slots import ToolSlots
from corral.broker.tables import CallRow, ResultPartRow
from corral.broker.team_limits import TeamLimits
from corral.client import Client, Code, CorralError
from corral.common.config import Config
from corral.common.config.server import Team
from corral.common.trust import Caller, acting_as
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.stack import until
from tests.fixtures.teams import teams_of


@pytest.fixture
async def red_and_blue(start):
    async with AsyncExitStack() as exits:

        async def start_with_teams(*services, red=None, **settings):
            stack = await start(*services, teams=teams_of(red=red or {}, blue={}), **settings)
            clients = [Client(stack.url, api_key=name) for name in ("red", "blue")]
            return [await exits.enter_async_context(client) for client in clients]

        yield start_with_teams


async def text_of(client, tool, /, **arguments):
    return (await client.call_tool(tool, arguments)).text


async def test_one_teams_slow_calls_leave_a_turn_for_another(red_and_blue, tmp_path):
    log, gate = tmp_path / "calls", tmp_path / "gate"
    red, blue = await red_and_blue("broker", mcpServers={"kit": mcp_server("wait_for", log=log)})
    slow = asyncio.gather(*(text_of(red, "wait_for", path=str(gate)) for _ in range(24)))
    await until(lambda: len(calls_in(log)) >= 7)

    assert await text_of(blue, "wait_for", path=str(tmp_path)) == "It is there."

    assert len(calls_in(log)) == 8
    gate.touch()
    assert await slow == ["It is there."] * 24


async def test_a_single_turn_goes_round_the_teams():
    turns, order = ToolSlots(1, is_shared=True), []

    async def call(team):
        await turns.take(team)
        order.append(team)
        await asyncio.sleep(0)
        turns.give_back(team)

    tasks = [asyncio.create_task(call(team)) for team in "aaaabbcd"]
    await asyncio.sleep(0)
    tasks[-1].cancel()
    await asyncio.wait(tasks)

    assert "".join(order) == "abcabaa"


async def test_a_call_that_never_got_its_turn_is_known_not_to_have_run(toolbox, tmp_path):
    log = tmp_path / "calls"
    tools = await toolbox(mcpServers={"kit": mcp_server("sleep", log=log, max_concurrent_calls=1)})
    first = asyncio.create_task(tools("sleep", seconds=600))
    await until(lambda: calls_in(log))
    tools.stack.reconfigure(tools={"sleep": {"timeout_seconds": 0.1}})

    second = await tools("sleep", seconds=0)

    assert (second.text, second.outcome_unknown) == ("sleep was busy for 0.1 s, and was not run.", False)
    first.cancel()


async def test_direct_calls_count_against_a_teams_limits(red_and_blue):
    red, blue = await red_and_blue("broker", red={"calls_per_minute": 2})
    await red.call_tool("current_time")
    with pytest.raises(CorralError, match="no tool"):
        await red.call_tool("missing")

    with pytest.raises(CorralError, match="2 tool calls a minute") as refusal:
        await red.call_tool("current_time")

    assert (refusal.value.code, len((await red.tool_calls()).calls)) == (Code.RESOURCE_EXHAUSTED, 2)
    assert not (await blue.call_tool("current_time")).is_error


def test_a_teams_allowance_comes_back():
    limits, team = TeamLimits(), Team(calls_per_minute=2, max_concurrent_calls=1)

    def admitted(now):
        try:
            with limits.admitted("red", team, now):
                return True
        except CorralError:
            return False

    with limits.admitted("red", team, 0):
        assert not admitted(0)
    assert [admitted(now) for now in (0, 29, 30, 30)] == [True, False, True, False]


async def test_an_audit_record_is_clipped(toolbox):
    tools = await toolbox(secrets=["swordfish"])
    for arguments in ({"content": "swordfish" * 100_000, "path": "a.txt"}, {f"k{n}": n for n in range(5000)}):
        with pytest.raises(CorralError, match="no tool"):
            await tools("missing", **arguments)

    many, long = (each.arguments for each in (await tools.client.tool_calls()).calls)

    assert long == {"content": "[secret]" * 250 + "… [800,000 characters]", "path": "a.txt"}
    assert (len(many), many["…"]) == (21, "[4,980 more arguments]")


async def test_large_records_that_are_stored_already_come_whole_in_short_pages(toolbox):
    tools, text = await toolbox(), "x" * (3 << 20)
    fields = {"at": datetime.now(UTC), "team": "default", "run_id": "", "tool": "t", "outcome": "ok"}
    rows = [CallRow(id=key, arguments_json=f'{{"{key}":"{text}"}}', seconds=1, **fields) for key in "ab"]
    await tools.stack.runtime.database.write(lambda db: db.add_all(rows))

    first = await tools.client.tool_calls()
    second = await tools.client.tool_calls(page_token=first.next_page_token)

    assert [[list(each.arguments) for each in page.calls] for page in (first, second)] == [[["b"]], [["a"]]]
    assert (len(second.calls[0].arguments["a"]), second.next_page_token) == (len(text), "")


async def test_deleting_a_run_or_a_session_erases_the_content_of_its_calls(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("long", max_result_chars=300)})
    ollama.will_say(*[calls("long", lines=100), "Done."] * 3)
    kept, alone, talked = [await stack.client.run("List.", session=name) for name in (None, None, "talk")]

    await stack.client.delete_run(alone.id)
    await stack.client.delete_session("talk")
    with acting_as(Caller(run_id=alone.id)):  # as a call does that ends after its run is deleted
        await stack.peers.broker.CallTool(pb.CallToolRequest(name="long", arguments_json='{"lines": 100}'))

    assert [(c.run_id, c.tool, c.outcome, c.arguments) for c in (await stack.client.tool_calls()).calls] == [
        (alone.id, "long", "ok", {}),
        (talked.id, "long", "ok", {}),
        (alone.id, "long", "ok", {}),
        (kept.id, "long", "ok", {"lines": 100}),
    ]
    assert await stack.runtime.database.read(lambda db: set(db.exec(select(ResultPartRow.run_id)))) == {
        kept.id
    }


@pytest.mark.parametrize(
    ("files", "path"),
    [({"write": ["notes/out"]}, "a.txt"), ({"read": ["notes"], "write": ["notes/out"]}, "out/a.txt")],
)
async def test_each_team_writes_in_a_folder_of_its_own(red_and_blue, tmp_path, files, path):
    red, blue = await red_and_blue("broker", files=files)
    out, folder = tmp_path / "notes" / "out", path.removesuffix("a.txt")
    assert await text_of(red, "write_file", path=path, content="Red heron.") == f"Wrote 10 bytes to {path}."
    assert await text_of(blue, "list_files", path=folder) == "The folder is empty."

    await blue.call_tool("write_file", {"path": path, "content": "Blue heron."})
    (out / "blue" / "link").symlink_to(out / "red" / "a.txt")

    assert (out / "red" / "a.txt").read_text() == await text_of(red, "read_file", path=path) == "Red heron."
    assert await text_of(blue, "search_files", text="heron") == f"{path}:1: Blue heron."
    assert await text_of(blue, "list_files", path=folder) == path
    for way in ("red/a.txt", "../red/a.txt", "../out/red/a.txt", "link"):
        assert (await blue.call_tool("read_file", {"path": folder + way})).is_error, way
    assert (await blue.call_tool("read_file", {"path": str(out / "red" / "a.txt")})).is_error


async def test_a_shared_folder_is_the_same_for_all_teams(red_and_blue):
    red, blue = await red_and_blue("broker", files={"write": ["own"], "shared": ["common"]})

    await red.call_tool("write_file", {"path": "common/a.txt", "content": "For all."})

    assert await text_of(blue, "read_file", path="common/a.txt") == "For all."
    with pytest.raises(ValidationError, match="keep the two apart"):
        Config(files={"write": ["own"], "shared": ["own/red"]})


async def test_a_team_has_only_its_skills(red_and_blue, ollama, tmp_path):
    for folder in (tmp_path / "skills" / "haiku", tmp_path / "skills" / "haiku" / "payroll"):
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: About {folder.name}.\n---\nThe rules.\n")
        (folder / "more.md").write_text("More.")
    red, blue = await red_and_blue(red={"skills": ["hai*"]}, skills=["skills"])

    assert [each.name for each in (await blue.skills()).skills] == ["haiku", "payroll"]
    assert [each.name for each in (await red.skills()).skills] == ["haiku"]
    assert (await red.get_skill("haiku")).files == ["more.md"]
    with pytest.raises(CorralError, match="no skill 'payroll'"):
        await red.get_skill("payroll")
    with pytest.raises(CorralError, match="no skill 'payroll'"):
        await red.run("Pay.", skill="payroll")
    assert await text_of(red, "load_skill", name="payroll") == "There is no such skill; use one of: haiku."
    for skill, path in (("payroll", "more.md"), ("haiku", "payroll/SKILL.md")):
        assert (await red.call_tool("read_skill_file", {"skill": skill, "path": path})).is_error
        assert not (await blue.call_tool("read_skill_file", {"skill": skill, "path": path})).is_error
    await red.run("Pay.")
    system = ollama.requests[-1].body["messages"][0]["content"]
    assert ("haiku" in system, "payroll" in system) == (True, False)
