import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from corral.client import Client, CorralError
from corral.common.config.server import Team
from corral.gateway.scheduling.team_limits import TeamLimits
from corral.gateway.scheduling.tickets import INTERACTIVE, Want
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.fleet import Gate, hosts_config
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

HI = {"model": "small", "messages": [{"role": "user", "content": "Hi."}], "stream": False}


def chat(stack, team, **headers):
    return asyncio.ensure_future(stack.http.post("/api/chat", json=HI, headers=key_of(team) | headers))


def test_time_gives_calls_back_and_background_work_leaves_half_of_them():
    team_limits = TeamLimits(lambda _: Team(calls_per_minute=10))
    person, batch = (Want("m", 1, "red", priority, patient=True) for priority in (INTERACTIVE, 3))

    def started(want, now):
        count = 0
        while team_limits.may_start(want, now):
            team_limits.start(want, now)
            count += 1
        return count

    assert (started(batch, 0), started(person, 0), team_limits.seconds_until_call("red", 0)) == (6, 4, 6)
    assert (started(batch, 12), started(person, 12), started(person, 3600)) == (0, 2, 10)


async def test_past_its_rate_a_team_is_refused_and_others_are_not(start, ollama):
    stack = await start(teams=teams_of(red={"calls_per_minute": 2}, blue={}))

    assert [(await chat(stack, "red")).status_code for _ in range(2)] == [200, 200]
    refusal = await chat(stack, "red")
    run = await stack.http.post("/v1/runs", json={"input": "Hi."}, headers=key_of("red"))

    assert (refusal.status_code, "calls_per_minute" in refusal.text) == (429, True)
    assert 0 < int(refusal.headers["retry-after"]) <= 30
    assert (run.status_code, run.json()["error"]["reason"]) == (429, "rate_limit")
    assert ((await chat(stack, "blue")).status_code, len(ollama.requests)) == (200, 3)


async def test_a_run_that_was_accepted_waits_at_the_rate_limit(start, ollama):
    stack = await start(teams=teams_of(red={"calls_per_minute": 1}), mcpServers={"kit": mcp_server("add")})
    ollama.will_say(calls("add", a=2, b=3), "It is 5.")

    async with Client(stack.url, api_key="red") as red:
        running = asyncio.ensure_future(red.run("Add 2 and 3."))

        async def is_held():
            return ollama.requests and (await red.hosts()).waiting

        await until(is_held)
        stack.reconfigure(teams=teams_of(red={}))
        assert (await running).output == "It is 5."


async def test_a_teams_further_calls_wait_while_others_use_the_free_slots(start, ollama):
    ollama.hook = gate = Gate()
    teams = teams_of(red={"max_concurrent_calls": 2}, blue={})
    stack = await start("gateway", teams=teams, hosts=hosts_config([ollama], slots=8))

    async def state():
        waiting = (await stack.http.get("/v1/hosts", headers=key_of("red"))).json()["waiting"]
        return (ollama.in_flight, waiting) == (5, 3)

    replies = [chat(stack, "red") for _ in range(5)] + [chat(stack, "blue") for _ in range(3)]
    await until(state)
    gate.open()

    assert [reply.status_code for reply in await asyncio.gather(*replies)] == [200] * 8


async def test_usage_adds_up_by_team_and_outlasts_a_restart(start, database_url, corral):
    teams = teams_of(red={}, blue={}, ops={"admin": True})
    stack = await start("checkpoint", teams=teams, database=database_url)
    first = (await chat(stack, "red", **{"Corral-Reuse": "true"})).json()
    await chat(stack, "red", **{"Corral-Reuse": "true"})
    await chat(stack, "red")
    await chat(stack, "blue")
    await stack.restart()

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="ops") as ops:
        (own,) = (await red.usage()).teams
        assert (own.team, own.calls, own.calls_saved, own.models[0].model) == ("red", 2, 1, "small:latest")
        assert (own.output_tokens, own.host_seconds > 0) == (2 * first["eval_count"], True)
        assert [(each.team, each.calls) for each in (await ops.usage()).teams] == [("blue", 1), ("red", 2)]
        assert (await ops.usage(since=datetime.now(UTC).date() + timedelta(days=1))).teams == []
        with pytest.raises(CorralError, match="admin"):
            await red.usage(team="blue")
    corral.env |= {"CORRAL_URL": stack.url, "CORRAL_API_KEY": "blue"}
    assert (await corral("usage")).stdout.splitlines()[1].split()[:2] == ["blue", "1"]


async def test_a_conversation_belongs_to_its_team(start):
    stack = await start("gateway", teams=teams_of(red={}, blue={}))

    replies = [await chat(stack, team) for team in ("red", "blue", "blue")]

    assert [each.headers["corral-reason"] for each in replies] == [
        "cold_load",
        "model_loaded",
        "conversation",
    ]
