"""The record of each model call and refusal."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import grpc
import pytest

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.calls_pb2 import RecordCallsRequest
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.cli.times import past_time
from corral.client import Client
from corral.common import call_records
from corral.common.call_records import NO_TEAM, CallRecord, RecordBuffer, number_at
from corral.common.errors import unavailable
from corral.common.keys import key_id
from corral.common.trust import Caller, hash_key
from corral.gateway.records import store
from corral.gateway.tables import CALL_FILTERS
from tests.fakes.ollama import fails
from tests.fixtures.fleet import Gate, hosts_config
from tests.fixtures.stack import metric, until
from tests.fixtures.teams import key_of, teams_of

TEAMS = teams_of(red={}, blue={"calls_per_minute": 1}, ops={"admin": True})
SECRET = "swordfish"


def chat(stack, team="red", text="Hi.", headers=None, **fields):
    body = {"model": "small", "messages": [{"role": "user", "content": text}]} | fields
    return stack.http.post("/v1/chat/completions", json=body, headers=key_of(team) | (headers or {}))


async def records(stack, team="ops", **wanted):
    async with Client(stack.url, api_key=team) as client:
        return (await client.calls(**wanted)).calls


async def explained(stack, request_id, team):
    async with Client(stack.url, api_key=team) as client:
        return await client.get_call(request_id)


def recorder_of(stack):
    return stack.process.services["gateway"].servicer._recorder


def stored_text(stack):
    with closing(sqlite3.connect(stack.runtime.config.state_dir / "corral.db")) as database:
        return "\n".join(line for line in database.iterdump() if '"gateway_' in line)


async def test_a_record_tells_who_asked_which_hosts_were_tried_and_how_it_ended(
    start, ollama, new_host, database_url
):
    first, second = hosts_config([ollama, await new_host()])
    stack = await start(
        "gateway",
        hosts=[first | {"priority": 1}, second],
        teams=TEAMS,
        models={"aliases": {"chat": ["small"]}},
        database=database_url,
    )
    ollama.will_say(fails(500, "the runner died"))
    before = datetime.now(UTC)

    reply = await chat(stack, model="chat", user="ann\0")

    call = await explained(stack, reply.headers["x-request-id"], "red")
    assert (call.team, call.key_id, call.user) == ("red", key_id(hash_key("red")), "ann\ufffd")
    assert (call.route, call.alias, call.model) == ("/v1/chat/completions", "chat", "small:latest")
    assert [(each.host, each.kind, each.error) for each in call.failed_attempts] == [
        ("gpu-1", "host_error", "the runner died")
    ]
    assert (call.host, call.host_reason) == ("gpu-2", reply.headers["corral-reason"])
    assert (call.outcome, call.status, call.reason) == ("ok", 200, "stop")
    usage = reply.json()["usage"]
    assert (call.prompt_tokens, call.output_tokens) == (usage["prompt_tokens"], usage["completion_tokens"])
    assert before <= call.started_at <= datetime.now(UTC)
    assert 0 < call.wait_seconds < call.first_token_seconds < call.seconds
    assert (call.prompt, call.answer, call.earlier) == ("", "", [])


@pytest.mark.parametrize(
    ("given", "is_taken"), [("trace/7.a", True), ("two words", False), ("x" * 201, False), ("", False)]
)
async def test_a_reply_has_the_callers_request_id_if_that_is_fit(start, given, is_taken):
    stack = await start("gateway", teams=TEAMS)

    reply = await chat(stack, headers={"x-request-id": given, "x-openwebui-user-email": "ann@example.org"})

    assert (reply.headers["x-request-id"] == given) == is_taken
    assert (await explained(stack, reply.headers["x-request-id"], "red")).user == "ann@example.org"


async def test_each_refusal_has_one_record(start):
    stack = await start(teams=TEAMS, max_request_bytes=2000)
    tools = [{"type": "function", "function": {"name": "add"}}]
    await chat(stack, "blue")
    replies = {
        (NO_TEAM, 401, "unauthenticated"): await chat(stack, "wrong"),
        ("red", 413, "too_large"): await chat(stack, text="x" * 3000),
        ("red", 400, "invalid_argument"): await chat(stack, messages=SECRET),
        ("red", 404, "model_not_found"): await chat(stack, model="absent"),
        ("red", 403, "permission_denied"): await stack.http.get("/v1/keys", headers=key_of("red")),
        ("blue", 429, "rate_limit"): await chat(stack, "blue", tools=tools),
    }
    await stack.http.get("/v1/runs/run_0", headers=key_of("red"))  # an error, but no refusal

    refused = await records(stack, outcome="refused")

    assert sorted((call.team, call.status, call.reason, call.id) for call in refused) == sorted(
        (*expected, reply.headers["x-request-id"]) for expected, reply in replies.items()
    )
    assert SECRET not in stored_text(stack)


async def test_grpc_callers_have_request_ids_and_records_too(start):
    stack = await start("gateway", teams=TEAMS)
    request = pb.InferRequest(model="small", body_json='{"messages": [{"role": "user", "content": "Hi."}]}')
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        stub = GatewayServiceStub(channel)
        served = stub.Infer(request, metadata=(*key_of("red").items(), ("x-request-id", "mine")))
        assert [reply async for reply in served]
        refused = stub.Infer(request)
        ids = [(await each.trailing_metadata())["x-request-id"] for each in (served, refused)]

    assert ids[0] == "mine"
    assert [(call.id, call.route, call.status) for call in reversed(await records(stack))] == [
        ("mine", "GatewayService/Infer", 200),
        (ids[1], "GatewayService/Infer", 401),
    ]


async def test_a_call_whose_client_left_and_a_stored_answer_have_records(start, ollama):
    stack = await start("checkpoint", teams=TEAMS)
    for _ in range(2):
        await chat(stack, headers={"Corral-Reuse": "true"})
    ollama.hook = Gate()
    leaving = asyncio.ensure_future(chat(stack))
    await until(lambda: ollama.in_flight)
    leaving.cancel()

    await until(lambda: records(stack, outcome="cancelled"))
    assert [call.outcome for call in await records(stack)] == ["cancelled", "stored", "ok"]


async def test_records_that_are_sent_again_are_stored_once(start):
    stack = await start("gateway", teams=TEAMS)
    request = RecordCallsRequest(calls=[CallRecord.begin(Caller("red")).as_message() for _ in range(2)])

    for _ in range(2):
        await stack.peers.gateway.RecordCalls(request)

    assert sorted(call.id for call in await records(stack)) == [call.id for call in request.calls]


async def test_a_team_sees_its_own_and_an_admin_all_by_filter_and_page(start, database_url):
    stack = await start("gateway", teams=TEAMS, database=database_url)
    for number, team in enumerate(["red", "blue", "red", "ops", "red"]):
        await chat(stack, team, user=f"user-{number % 4}", headers={"x-request-id": str(number)})

    async def ids(team="ops", **wanted):
        return "".join(call.id for call in await records(stack, team, **wanted))

    middle = (await records(stack))[2].started_at
    assert [await ids(), await ids("red"), await ids(team="red", user="user-0")] == ["43210", "420", "40"]
    assert [await ids(since=middle), await ids(until=middle)] == ["432", "10"]
    assert [await ids(host="gpu-1", key_id=key_id(hash_key("blue"))), await ids(host="gpu-2")] == ["1", ""]
    assert [await ids(model="small"), await ids(model="large")] == ["43210", ""]
    async with Client(stack.url, api_key="ops") as ops:
        pages = [await ops.calls(page_size=2)]
        while token := pages[-1].next_page_token:
            pages.append(await ops.calls(page_size=2, page_token=token))
    assert ["".join(call.id for call in page.calls) for page in pages] == ["43", "21", "0"]
    for path, status in (
        ("?team=red", 403),
        ("/0", 404),
        ("?page_token=x", 400),
        ("?usr=ann", 400),
        ("?since=0001-01-01T00:00%2B14:00", 400),
    ):
        assert (await stack.http.get(f"/v1/calls{path}", headers=key_of("blue"))).status_code == status


async def test_a_runs_calls_and_usage_name_its_request_key_agent_and_user(start):
    stack = await start(teams=TEAMS, agents={"stock": {"model": "small"}})
    body = {"input": "Hi.", "agent": "stock", "user": "ann"}
    reply = await stack.http.post("/v1/runs", json=body, headers=key_of("red"))
    await chat(stack, user="bob")

    call = await explained(stack, reply.headers["x-request-id"], "red")
    red_key, of_run = key_id(hash_key("red")), 1 + len(call.earlier)
    assert (call.run_id, call.agent, call.user, call.key_id) == (reply.json()["id"], "stock", "ann", red_key)
    async with Client(stack.url, api_key="red") as red:
        teams = [(await red.usage(by=by)).teams[0] for by in ("key", "user", "agent")]
    assert [{each.name: each.calls for each in team.splits} for team in teams] == [
        {red_key: of_run + 1},
        {"ann": of_run, "bob": 1},
        {"stock": of_run, "": 1},
    ]


async def test_prompts_are_kept_only_for_a_named_team_and_shown_only_to_it(start, ollama):
    stack = await start("gateway", teams=TEAMS, calls={"keep_prompts_of": ["red"]})
    ollama.will_say("The first answer.", fails(400, f"bad word {SECRET}"))
    await chat(stack, "red", "A question.", {"x-request-id": "kept"}, stream=True)
    await chat(stack, "blue", SECRET)

    own, admins = [await explained(stack, "kept", team) for team in ("red", "ops")]

    assert json.loads(own.prompt)["messages"][0]["content"] == "A question."
    assert json.loads(own.answer)["message"]["content"] == "The first answer."
    assert (admins.prompt, admins.answer) == ("", "")
    assert [call.outcome for call in await records(stack, "blue")] == ["failed"]
    assert SECRET not in stored_text(stack)


@pytest.mark.parametrize("deleted", ["run", "session", "user"])
async def test_deleting_erases_kept_prompts(start, deleted):
    stack = await start(calls={"keep_prompts_of": ["default"]})
    run = await stack.client.run(SECRET, model="small", session="talk", user="annabel")
    await stack.client.run("Another matter.", model="small", user="bob")
    (call, *_) = (await stack.client.calls(run_id=run.id)).calls
    assert SECRET in stored_text(stack)

    await {
        "run": lambda: stack.client.delete_run(run.id),
        "session": lambda: stack.client.delete_session("talk"),
        "user": lambda: stack.client.delete_runs_of("annabel"),
    }[deleted]()

    text = stored_text(stack)
    assert (SECRET in text, "Another matter." in text, "annabel" in text) == (False, True, deleted != "user")
    assert (await stack.client.get_call(call.id)).outcome == "ok"


async def test_deleting_a_user_reaches_a_call_under_way_but_not_their_later_ones(start, ollama, database_url):
    stack = await start(teams=TEAMS, calls={"keep_prompts_of": ["red"]}, database=database_url)
    ollama.hook = gate = Gate()
    under_way = asyncio.ensure_future(chat(stack, "red", SECRET, {"x-request-id": "early"}, user="ann"))
    await until(lambda: ollama.in_flight)
    async with Client(stack.url, api_key="red") as red:
        await red.delete_runs_of("ann")
        gate.open()
        await under_way
        early = await red.get_call("early")
        await chat(stack, "red", "I am back.", {"x-request-id": "late"}, user="ann")
        late, usage = await red.get_call("late"), await red.usage(by="user")

    assert (early.user, early.prompt, late.user, "I am back." in late.prompt) == ("", "", "ann", True)
    assert {each.name: each.calls for each in usage.teams[0].splits} == {"": 1, "ann": 1}


async def test_prompts_expire_first_and_strangers_keep_only_their_newest(start, database_url, monkeypatch):
    monkeypatch.setattr(store, "_MOST_OF_STRANGERS", 2)
    monkeypatch.setattr(store, "_DELETED_AT_ONCE", 1)
    stack = await start("gateway", teams=TEAMS, database=database_url)
    now, rows, prompts = datetime.now(UTC), [], []
    for team, days in [("red", 32), ("red", 31), ("red", 29), ("red", 2), *((NO_TEAM, n) for n in (5, 4, 3))]:
        rows.append(record := CallRecord.begin(Caller(team)))
        record.number, record.request_id = number_at(now - timedelta(days=days)), str(days)
        prompts.append(store.PromptRow(team=team, number=record.number, prompt="kept", answer=""))
    await stack.runtime.database.write(store.add, rows, prompts)

    await recorder_of(stack).delete_expired()

    assert [call.id for call in await records(stack)] == ["2", "3", "4", "29"]
    assert [(await explained(stack, days, "red")).prompt for days in ("2", "29")] == ["kept", ""]


async def test_calls_are_served_while_the_database_is_away_and_what_is_dropped_is_counted(start, monkeypatch):
    monkeypatch.setattr(call_records, "_MOST_WAITING", 3)
    stack = await start("gateway", teams=TEAMS)
    assert (await chat(stack)).status_code == 200
    await records(stack)
    dropped = metric("call_records_dropped_total")

    async def fail(*_):
        raise unavailable("The database failed.")

    with monkeypatch.context() as outage:
        outage.setattr(stack.runtime.database, "_run", fail)
        for _ in range(5):
            assert (await chat(stack)).status_code == 200
            await recorder_of(stack).flush()

    assert (len(await records(stack)), metric("call_records_dropped_total") - dropped) == (1 + 3, 2)


def test_a_flood_of_refusals_is_counted_in_one_record_and_crowds_out_nobody(monkeypatch):
    monkeypatch.setattr(call_records.time, "monotonic", lambda: 0)
    buffer = RecordBuffer()
    for team in [NO_TEAM] * 1000 + ["red"]:
        (record := CallRecord.begin(Caller(team))).status = 401
        buffer.add(record)

    taken = buffer.take()

    assert [record.team for record in taken] == [NO_TEAM] * 60 + ["red", NO_TEAM]
    assert sum(1 + record.repeats for record in taken) == 1001


async def test_every_filter_reads_its_own_index_and_sorts_nothing(start):
    stack = await start("gateway")

    def plan_for(session, wanted):
        asked, driver = [], session.connection().connection.driver_connection
        driver.set_trace_callback(asked.append)
        store.newest(session, "red", wanted, range(2**62), 50)
        driver.set_trace_callback(None)
        return [row[-1] for row in driver.execute(f"EXPLAIN QUERY PLAN {asked[-1]}")]

    for field in CALL_FILTERS:
        (step,) = await stack.runtime.database.read(plan_for, {field: "x", "outcome": "ok"})
        assert f"ix_gateway_calls_{field} (team=? AND {field}=? AND number>? AND number<?)" in step


async def test_each_request_is_one_log_line_and_the_command_explains_it(corral):
    server, ready = await corral.serve()
    corral.env["CORRAL_URL"] = ready["http"]
    async with Client(ready["http"]) as client:
        body = {"model": "small", "messages": [{"role": "user", "content": SECRET}], "user": "annabel"}
        reply = await client._http.post("/v1/chat/completions", json=body)
    request_id = reply.headers["x-request-id"]

    listed, one = await asyncio.gather(corral("calls", "--since", "5m"), corral("calls", request_id))
    server.terminate()
    log = (await server.stderr.read()).decode()

    assert listed.stdout.splitlines()[1].split()[2:7] == [
        request_id,
        "default",
        "annabel",
        "small:latest",
        "gpu-1",
    ]
    assert f"host     gpu-1 ({reply.headers['corral-reason']})" in one.stdout and "ended    ok" in one.stdout
    (line,) = [each for each in map(json.loads, log.splitlines()) if each.get("request_id") == request_id]
    assert (line["event"], line["route"], line["status"], line["host"]) == (
        "request",
        "/v1/chat/completions",
        200,
        "gpu-1",
    )
    assert SECRET not in log and "annabel" not in log


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("9:05", datetime(2026, 3, 2, 9, 5)),
        ("14:02", datetime(2026, 3, 1, 14, 2)),
        ("15m", datetime(2026, 3, 2, 11, 45)),
        ("2026-01-31 14:02", datetime(2026, 1, 31, 14, 2)),
        ("2026-01-31T14:02Z", datetime(2026, 1, 31, 14, 2, tzinfo=UTC)),
    ],
)
def test_a_time_is_read_as_people_type_it(typed, meant):
    now = datetime(2026, 3, 2, 12).astimezone()
    assert past_time(typed, now) == meant.astimezone()
    with pytest.raises(CorralError, match="is not a time"):
        past_time(f"{typed} or so", now)
