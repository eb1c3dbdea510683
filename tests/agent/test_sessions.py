"""The runs of one session take turns, and know of each other's approvals and doubts."""

import asyncio

import pytest
import sqlalchemy as sa
from sqlmodel import update

from corral.agent.tables import SessionRow
from corral.client import CorralError
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.stack import until
from tests.fixtures.state import ending_of


async def test_waiting_runs_share_one_query_and_end_in_order(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("erase")}, agent={"max_queued_runs": 12})
    client, queries = stack.client, []
    ollama.will_say(calls("erase"))
    head = await client.run("Erase.", session="s")
    queued = [await client.run(f"Run {n}.", session="s", background=True) for n in range(12)]
    with pytest.raises(CorralError, match="12 runs already wait") as refusal:
        await client.run("One more.", session="s", background=True)
    watches = [client.watch_run(run.id, from_index=len(run.steps)) for run in [head] * 12]
    for watch in watches:
        await anext(watch)

    def polls():
        return sum("min(" in query for query in queries)

    sa.event.listen(stack.runtime.database.engine, "before_cursor_execute", lambda *a: queries.append(a[2]))
    await until(lambda: polls() >= 3)
    queries.clear()
    await until(lambda: polls() >= 2)
    assert not [query for query in queries if "agent_steps" in query or "agent_sessions" in query]

    await client.cancel_run(queued[3].id)
    await client.deny(head.id, head.approval_request.call.id)
    await ending_of(client, queued[-1].id)
    await asyncio.gather(*(watch.aclose() for watch in watches))
    asked = [request.body["messages"][-1]["content"] for request in ollama.requests[2:]]
    assert asked == [f"Run {n}." for n in range(12) if n != 3]
    assert (refusal.value.http_status, len((await client.get_session("s")).runs)) == (429, 13)


async def test_queued_runs_outlast_a_restart(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("erase")})
    ollama.will_say(calls("erase"))
    head = await stack.client.run("Erase.", session="s")
    queued = await stack.client.run("Next.", session="s", background=True)

    await stack.restart()
    await stack.client.cancel_run(head.id)

    assert (await ending_of(stack.client, queued.id)).output == "echo: Next."


async def test_a_later_run_repeats_a_write_of_unknown_outcome_only_if_a_person_says_so(
    start, ollama, tmp_path
):
    log, gate = tmp_path / "calls", tmp_path / "gate"
    kit = mcp_server("wait_for", log=log, timeout_seconds=0.3, needs_approval=True)
    stack = await start(mcpServers={"kit": kit})
    client, write = stack.client, calls("wait_for", path=str(gate))
    ollama.will_say(write, "Perhaps.", write, "Done.", write, "Done again.")
    first = await client.run("Do it.", session="s")
    await client.approve(first.id, first.approval_request.call.id, for_session=True)
    await ending_of(client, first.id)
    await stack.runtime.database.write(lambda db: db.exec(update(SessionRow).values(first_turn_in_prompt=1)))
    stack.reconfigure(tools={"wait_for": {"timeout_seconds": 30}})
    gate.touch()

    second = await client.run("Try again.", session="s")

    assert "may have taken effect" in second.approval_request.reason
    assert [name for name, _ in calls_in(log)].count("wait_for") == 1
    await client.approve(second.id, second.approval_request.call.id)
    assert (await client.run("Once more.", session="s")).output == "Done again."


async def test_a_run_stops_asking_once_the_config_does(start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("erase")})

    async def loosen(request):
        stack.reconfigure(tools={"erase": {"needs_approval": False}})

    ollama.hook = loosen
    ollama.will_say(calls("erase"), "Done.")

    run = await stack.client.run("Erase.")

    assert (run.status, [call.name for call in run.changes]) == ("succeeded", ["erase"])
