"""An agent hands a task to another, which is a run of its own."""

import json

import pytest

from corral.agent.storage import journal
from corral.client import CorralError
from tests.agent.test_agents import offered, system_of
from tests.agent.test_recovery import reaches
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import Model, calls, embedding_model, hangs_after
from tests.fixtures.stack import until
from tests.fixtures.state import ending_of

AGENTS = {
    "boss": {"instructions": "Delegate.", "tools": [], "agents": ["reader", "manager"]},
    "reader": {"description": "Adds. It is exact.", "instructions": "Add.", "tools": ["add"]},
    "manager": {"tools": [], "agents": ["writer"]},
    "writer": {"tools": ["note", "erase", "wait_for"]},
}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls"


@pytest.fixture
def office(start, log):
    kit = mcp_server("add", "note", "erase", "wait_for", log=log)
    return lambda **more: start(mcpServers={"kit": kit}, **{"agents": AGENTS} | more)


def down_to_the_writer():
    return calls("manager", input="Have it done."), calls("writer", input="Do it.")


def made(log):
    return [name for name, _ in calls_in(log) if name != "cancelled"]


async def family_of(client, run):
    """From the first run down."""
    children = (await client.runs(parent=run.id)).runs
    return [await client.get_run(run.id), *(await family_of(client, children[0]) if children else ())]


async def test_a_child_has_its_own_model_and_tools_and_returns_only_its_answer(office, ollama):
    ollama.add_model(Model("tiny"))
    agents = AGENTS | {"reader": AGENTS["reader"] | {"model": "tiny"}}
    hosts = [{"name": "one-slot", "url": ollama.url, "slots": 1}]
    client = (await office(agents=agents, hosts=hosts, models={"default": "small"})).client
    ollama.will_say(calls("reader", input="2 + 3?"), calls("add", a=2, b=3), "Five.", "It is five.")

    events = [event async for event in client.stream_run("Add 2 and 3.", agent="boss", user="ann")]

    parent, child = await family_of(client, await client.get_run(events[0].run_id))
    first, second, _, last = ollama.requests
    assert (offered(first), offered(second), system_of(second)) == (["reader", "manager"], ["add"], "Add.")
    assert first.body["tools"][0]["function"]["description"] == "Adds. It is exact."
    assert [each["content"] for each in last.body["messages"] if each["role"] == "tool"] == ["Five."]
    assert (child.parent, child.agent, child.model, child.user) == (parent.id, "reader", "tiny:latest", "ann")
    assert [step.tool_call.child_run for step in parent.steps if step.tool_call] == [child.id]
    own = sum(step.model.usage.output_tokens for step in parent.steps if step.model)
    assert (parent.usage.output_tokens, parent.changes) == (own + child.usage.output_tokens, [])
    assert "reader: calls add" in [event.notice for event in events]

    await client.delete_run(parent.id)
    assert (await client.runs()).runs == []


async def test_an_agent_is_read_only_exactly_when_all_its_tools_are(office, ollama):
    stack = await office()
    run = await stack.client.run("Hi.", agent="boss")

    tools = (await stack.runtime.database.read(journal.load, run.id)).tools

    assert {name: tool.read_only for name, tool in tools.items()} == {"reader": True, "manager": False}


@pytest.mark.parametrize("decided_at", [0, 2])
async def test_an_approval_reaches_a_grandchild_over_a_restart(office, ollama, log, decided_at, database_url):
    stack = await office(database=database_url)
    ollama.will_say(*down_to_the_writer(), calls("erase"), "Erased.", "It is erased.", "All done.")
    run = await stack.client.run("Erase.", agent="boss")
    family = await family_of(stack.client, run)
    assert ([each.status for each in family], made(log)) == (["waiting"] * 3, [])
    assert (run.approval_request.call.name, run.approval_request.child_run) == ("erase", family[2].id)
    with pytest.raises(CorralError, match="has not ended"):
        await stack.client.delete_run(family[2].id)

    await stack.restart()
    await stack.client.approve(family[decided_at].id, family[decided_at].approval_request.call.id)

    run = await reaches(stack.client, run, "succeeded")
    assert (run.output, made(log), [call.name for call in run.changes]) == ("All done.", ["erase"], ["erase"])


async def test_an_approval_for_the_session_covers_later_children(office, ollama, log):
    client = (await office()).client
    ollama.will_say(*[*down_to_the_writer(), calls("erase"), "Erased.", "Yes.", "Done."] * 2)
    first = await client.run("Erase.", agent="boss", session="s")
    await client.approve(first.id, first.approval_request.call.id, for_session=True)

    assert ((await client.run("Again.", session="s")).output, made(log)) == ("Done.", ["erase"] * 2)


async def test_a_cancel_reaches_the_children_and_what_they_began_is_not_done_twice(
    office, ollama, log, tmp_path
):
    client, write = (await office()).client, calls("wait_for", path=str(tmp_path / "gate"))
    ollama.will_say(*down_to_the_writer(), write, *down_to_the_writer(), write)
    run = await client.run("Do it.", agent="boss", session="s", background=True)
    await until(lambda: made(log))

    run = await client.cancel_run(run.id)

    assert [each.status for each in await family_of(client, run)] == ["cancelled"] * 3
    assert "outcome is unknown" in run.warnings[0]
    await until(lambda: ("cancelled", {}) in calls_in(log))
    again = await client.run("Try again.", session="s")
    assert ("may have taken effect" in again.approval_request.reason, made(log)) == (True, ["wait_for"])


@pytest.mark.parametrize("reply", [hangs_after("I"), calls("erase")])
async def test_a_parent_goes_on_when_its_child_is_cancelled(office, ollama, log, reply):
    client = (await office()).client
    ollama.will_say(calls("writer", input="Do it."), reply, "It was stopped.")
    run = await client.run("Do it.", agent="manager", background=True)
    await (
        reaches(client, run, "waiting")
        if reply.tool_calls
        else ollama.until(lambda: len(ollama.requests) == 2)
    )

    await client.cancel_run((await family_of(client, run))[1].id)

    assert ((await ending_of(client, run.id)).status, made(log)) == ("succeeded", [])
    assert ollama.requests[-1].body["messages"][-1]["content"] == "writer was cancelled."


async def test_after_a_restart_the_same_child_goes_on(office, ollama, log, monkeypatch):
    monkeypatch.setattr("corral.hosting.process._GRACE_SECONDS", 0.1)
    stack = await office()
    ollama.will_say(*down_to_the_writer(), calls("note", text="a"), hangs_after(), "Noted.", "Yes.", "Done.")
    run = await stack.client.run("Note.", agent="boss", background=True)
    await ollama.until(lambda: len(ollama.requests) == 4)

    await stack.restart()

    assert ((await reaches(stack.client, run, "succeeded")).output, made(log)) == ("Done.", ["note"])
    assert len((await stack.client.runs()).runs) == 3


async def test_a_child_shares_its_parents_limits(office, ollama, log):
    client = (await office()).client
    ollama.will_say(calls("reader", input="Add."), *(calls("add", a=n, b=1) for n in range(9)))

    run = await client.run("Add.", agent="boss", max_steps=5)

    assert [each.status for each in await family_of(client, run)] == ["failed", "failed"]
    assert ("over 5 steps" in run.error.message, len(ollama.requests) + len(made(log)) + 1) == (True, 5)


async def test_a_guided_model_can_ask_an_agent(office, ollama):
    ollama.add_model(Model("tiny", parameter_size="1B"))
    agents = AGENTS | {"reader": AGENTS["reader"] | {"model": "small"}}
    client = (await office(agents=agents)).client

    def reply(body):
        return "Bin K-7 holds 12." if body["model"].startswith("small") else "reader"

    ollama.reply = reply
    run = await client.run("What is in bin K-7?", agent="boss", model="tiny")

    assert (run.output, [each.agent for each in await family_of(client, run)]) == (
        "Bin K-7 holds 12.",
        ["boss", "reader"],
    )


async def test_a_guided_model_is_asked_about_the_agent_whose_tool_suits_the_request(office, ollama):
    ollama.add_model(Model("tiny", parameter_size="1B"))
    ollama.add_model(embedding_model("all-minilm"))
    agents = {
        "boss": {"tools": [], "agents": ["first", "second"]},
        "first": {"tools": ["note"], "model": "small"},
        "second": {"tools": ["add"], "model": "small"},
    }
    client = (await office(agents=agents)).client
    (about_adding,) = [each.description for each in (await client.tools()).tools if each.name == "add"]

    def reply(body):
        if body["model"].startswith("small"):
            return "Done."
        return json.dumps(body["format"]["enum"][0]) if body.get("format") else "none"

    ollama.reply = reply
    run = await client.run(f"add: {about_adding}", agent="boss", model="tiny")

    assert [each.agent for each in await family_of(client, run)] == ["boss", "second"]
