"""What the API has for the console's sake."""

import asyncio
from datetime import UTC, datetime

import pytest

from corral.client import Client, Code, CorralError
from corral.common.keys import key_id
from corral.common.trust import hash_key
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.teams import key_of, teams_of

TEAMS = teams_of(red={}, blue={}, ops={"admin": True})


async def chat(stack, team, model="small"):
    body = {"model": model, "messages": [{"role": "user", "content": "Hi."}], "stream": False}
    await stack.http.post("/api/chat", json=body, headers=key_of(team))


async def test_a_key_learns_its_team_and_only_an_admin_the_others(start):
    stack = await start("gateway", teams=TEAMS)

    red, ops = [(await stack.http.get("/v1/me", headers=key_of(team))).json() for team in ("red", "ops")]

    assert red == {"team": "red", "admin": False, "key_id": key_id(hash_key("red")), "teams": []}
    assert (ops["admin"], ops["teams"]) == (True, ["blue", "ops", "red"])


async def test_sessions_are_listed_by_their_last_use_with_a_title(start, database_url):
    client = (await start(database=database_url)).client
    for session, text in (
        ("a", "\n First\nof a." + " More." * 50),
        ("b x", "Of b."),
        ("c", "Of c."),
        ("a", "Later."),
    ):
        await client.run(text, session=session)

    first = await client.sessions(newest_first=True, page_size=2)
    rest = await client.sessions(newest_first=True, page_token=first.next_page_token)

    listed = [*first.sessions, *rest.sessions]
    assert [(each.name, each.title[:11]) for each in listed] == [
        ("a", "First of a."),
        ("c", "Of c."),
        ("b x", "Of b."),
    ]
    assert len(listed[0].title) == 100
    assert (await client.get_session("a")).title == listed[0].title
    with pytest.raises(CorralError, match="page_token"):
        await client.sessions(newest_first=True, page_token="a")


async def test_calls_are_added_up_by_host_and_by_day_for_those_who_may_see_them(start, database_url):
    stack = await start(teams=TEAMS, database=database_url)
    began = datetime.now(UTC)
    for team, model in (("red", "small"), ("red", "small"), ("red", "absent"), ("blue", "small")):
        await chat(stack, team, model)

    def sums(activity, field):
        return {
            host: sum(getattr(i, field) for i in activity.intervals if i.host == host)
            for host in ("gpu-1", "")
        }

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="ops") as ops:
        own, everybodys = await red.activity(), await ops.activity(step_seconds=3600, steps=24)
        (usage,) = (await red.usage(by="day")).teams
        for refused in ({"team": "blue"}, {"steps": 501}, {"step_seconds": -1}, {"step_seconds": 86_400}):
            with pytest.raises(CorralError) as raised:
                await red.activity(**refused)
            assert raised.value.code is (
                Code.PERMISSION_DENIED if "team" in refused else Code.INVALID_ARGUMENT
            )

    assert (sums(own, "calls"), sums(own, "failed")) == ({"gpu-1": 2, "": 1}, {"gpu-1": 0, "": 1})
    assert sums(everybodys, "calls") == {"gpu-1": 3, "": 1}
    assert sums(own, "output_tokens")["gpu-1"] == usage.output_tokens
    assert all(i.start >= began.replace(second=0, microsecond=0) for i in own.intervals)
    assert sum(day.calls for day in usage.splits) == 2
    assert {day.name for day in usage.splits} <= {str(began.date()), str(datetime.now(UTC).date())}


async def test_the_commands_name_the_team_and_show_the_activity(start, corral):
    stack = await start(teams=TEAMS)
    corral.env |= {"CORRAL_URL": stack.url, "CORRAL_API_KEY": "red"}
    await chat(stack, "red")

    assert (await corral("keys", "whoami")).stdout.split()[3:5] == ["red", "no"]
    assert (await corral("activity")).stdout.splitlines()[1].split()[2:5] == ["gpu-1", "1", "0"]


async def test_a_watcher_of_a_waiting_run_does_not_hold_up_a_shutdown(start, ollama):
    shutdown = {"notice_seconds": 0, "drain_seconds": 3600}
    stack = await start(mcpServers={"kit": mcp_server("erase")}, shutdown=shutdown)
    ollama.will_say(calls("erase"))
    run = await stack.client.run("Erase the notes.")
    events = stack.client.watch_run(run.id, from_index=len(run.steps))
    await anext(events)

    draining = asyncio.ensure_future(stack.process.drain())

    with pytest.raises(CorralError, match="corral is stopping"):
        _ = [event async for event in events]  # it may first begin again, as from another agent
    await draining
