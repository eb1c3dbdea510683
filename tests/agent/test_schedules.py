import asyncio
import json
import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from pydantic import ValidationError
from sqlmodel import update

from corral.agent.definitions.directory import AgentDirectory
from corral.agent.erasing import erase_old
from corral.agent.run.memory_limit import RunMemory
from corral.agent.run.webhooks import signed_headers
from corral.agent.schedules import store
from corral.agent.schedules.ticker import Ticker
from corral.agent.schedules.timing import ticks_after
from corral.agent.setup.intake import Intake
from corral.agent.tables import ScheduleRow
from corral.api.schedules import ScheduleSettings
from corral.client import Client, CorralError
from corral.common.config import Config
from corral.common.trust import hash_key
from tests.fakes.ollama import hangs_after
from tests.fixtures.stack import until

HOURLY = {"input": "Report.", "every_seconds": 3600}
SECRET = "a-secret-of-some-length"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


async def make_due(stack, late=0):
    moment = datetime.now(UTC) - timedelta(seconds=late)
    await stack.client.schedules()
    await stack.runtime.database.write(lambda db: db.exec(update(ScheduleRow).values(next_at=moment)))
    return moment


async def history(stack, count, name="job", holds=lambda tick: True):
    """Oldest first, once there are that many and the newest is as wanted."""

    async def ticks():
        found = (await stack.client.ticks(name)).ticks
        return len(found) == count and holds(found[0]) and found[::-1]

    return await until(ticks)


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T00:00", ["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30"]),
        ("30 2 * * *", "2027-10-30T00:00", ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"]),
        ("30 * * * *", "2027-10-31T00:00", ["2027-10-31T00:30", "2027-10-31T01:30", "2027-10-31T02:30"]),
        ("30 * * * *", "2027-03-28T00:00", ["2027-03-28T00:30", "2027-03-28T01:30", "2027-03-28T02:30"]),
    ],
)
def test_a_tick_comes_once_across_both_clock_changes(cron, start, expected):
    settings = ScheduleSettings(input="x", cron=cron, timezone="europe/paris")
    moments = [utc(start) + timedelta(minutes=10 * step) for step in range(400)]

    assert list(islice(ticks_after(settings, utc(start)), 3)) == list(map(utc, expected))
    asked_at_any_time = {next(ticks_after(settings, moment)) for moment in moments}
    assert sorted(asked_at_any_time)[:3] == list(map(utc, expected))


def test_an_interval_keeps_its_beat_after_a_gap():
    following = ticks_after(ScheduleSettings(**HOURLY), utc("2027-01-05T10:20"), utc("2027-01-01T00:05"))

    assert next(following) == utc("2027-01-05T11:05")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"cron": "9 * *"}, "expected minute, hour"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "@daily", "timezone": "Paris"}, "IANA name"),
        ({}, "either `cron` or `every_seconds`"),
        ({"cron": "@daily", "webhook": "nowhere"}, "no 'nowhere' under `webhooks`"),
        ({"cron": "@daily", "team": "red"}, "set `team`"),
    ],
)
def test_a_mistake_is_named(job, words):
    with pytest.raises(ValidationError, match=words):
        Config(schedules={"job": {"input": "x"} | job})


async def test_a_tick_fires_once_however_many_try(start, ollama, database_url):
    stack = await start(schedules={"job": HOURLY | {"session": "daily"}}, database=database_url)
    due = await make_due(stack)
    intake = Intake(stack.runtime, AgentDirectory(stack.runtime))
    replicas = [Ticker(stack.runtime, intake, RunMemory(stack.runtime)) for _ in range(5)]

    await asyncio.gather(*(each.fire_due() for each in replicas))

    (tick,) = await history(stack, 1, holds=lambda tick: tick.run_status == "succeeded")
    (run,) = (await stack.client.runs()).runs
    assert (tick.at, tick.outcome, tick.run_id) == (due, "started", run.id)
    assert (run.output, run.schedule, run.session, len(ollama.requests)) == (
        "echo: Report.",
        "job",
        "daily",
        1,
    )
    assert (await stack.client.schedules()).schedules[0].next_times[0] == due + timedelta(hours=1)


@pytest.mark.parametrize(
    ("rules", "late", "outcomes"),
    [
        ({}, 0, ["started", "overlapped"]),
        ({"overlap": "allow"}, 86_400, ["started", "started"]),
        ({"missed": "skip"}, 86_400, ["missed", "missed"]),
    ],
)
async def test_overlap_and_missed_ticks(start, ollama, rules, late, outcomes):
    ollama.reply = lambda body: hangs_after()
    stack = await start(schedules={"job": HOURLY | rules})

    for count in (1, 2):
        await make_due(stack, late)
        ticks = await history(stack, count)

    assert [tick.outcome for tick in ticks] == outcomes
    assert len((await stack.client.runs()).runs) == outcomes.count("started")


async def test_a_pause_and_the_next_time_outlast_a_restart_and_the_config_rules(start):
    stack = await start(schedules={"job": HOURLY, "other": HOURLY, "old": HOURLY})
    await stack.client.pause_schedule("job")
    *_, before = (await stack.client.schedules()).schedules

    await stack.restart(schedules={"job": HOURLY, "other": HOURLY | {"input": "New."}})

    job, other = (await stack.client.schedules()).schedules
    assert (job.paused, job.next_times) == (True, [])
    assert (other.settings.input, other.next_times) == ("New.", before.next_times)
    assert len((await stack.client.resume_schedule("job")).next_times) == 3
    for change in (stack.client.delete_schedule("job"), stack.client.put_schedule("job", "x", cron="@daily")):
        with pytest.raises(CorralError, match="is in the config"):
            await change


async def test_a_team_keeps_its_own_schedules_through_the_api(start):
    teams = {name: {"key_sha256": [hash_key(name)]} for name in ("red", "blue")}
    hooks = {"blues": {"url": "http://127.0.0.1:9", "secret": SECRET, "teams": ["blue"]}}
    stack = await start(teams=teams, webhooks=hooks)

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        made = await red.put_schedule("job", "Report.", cron="0 9 * * *", timezone="Asia/Tokyo")
        await blue.put_schedule("job", "Mine.", every_seconds=3600)
        await blue.delete_schedule("job")

        assert [(moment.hour, moment.minute) for moment in made.next_times] == [(0, 0)] * 3
        assert ((await red.schedules()).schedules, (await blue.schedules()).schedules) == ([made], [])
        for refused, words in (
            (blue.run_schedule("job"), "no schedule 'job'"),
            (red.put_schedule("x", "Hi.", cron="@daily", webhook="blues"), "no webhook 'blues'"),
            (red.put_schedule("x", "Hi.", cron="@daily", model="absent"), "absent"),
        ):
            with pytest.raises(CorralError, match=words):
                await refused

    stack.reconfigure(teams={"blue": teams["blue"]})
    await stack.runtime.database.write(
        lambda db: db.exec(update(ScheduleRow).values(next_at=datetime.now(UTC)))
    )
    ((tick, _),) = await until(lambda: stack.runtime.database.read(store.ticks, "red", "job", "", 9))
    assert (tick.outcome, tick.detail) == ("failed", "The team 'red' is no longer in the config.")


def test_the_signature_is_that_of_standard_webhooks():
    hook = Config(webhooks={"x": {"url": "http://x", "secret": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}})

    headers = signed_headers(
        hook.webhooks["x"].key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}'
    )

    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_a_result_goes_to_the_webhook_signed_and_retried(start, database_url):
    received = []

    async def receive(request):
        received.append((request.headers, await request.read()))
        return web.Response(status=503 if len(received) == 1 else 204)

    app = web.Application()
    app.router.add_post("/", receive)
    async with Server(app, host="127.0.0.1") as server:
        hooks = {"chat": {"url": str(server.make_url("/")), "secret": SECRET}}
        stack = await start(
            schedules={"job": HOURLY | {"webhook": "chat"}}, webhooks=hooks, database=database_url
        )

        run = await stack.client.run_schedule("job")

        (tick,) = await history(stack, 1, holds=lambda tick: tick.delivery == "delivered")

    (first, _), (headers, body) = received
    data = json.loads(body)["data"]
    signed = signed_headers(SECRET.encode(), first["webhook-id"], int(headers["webhook-timestamp"]), body)
    assert headers["webhook-signature"] == signed["webhook-signature"]
    assert (tick.outcome, data["run_id"], data["status"], data["output"]) == (
        "manual",
        run.id,
        "succeeded",
        "echo: Report.",
    )

    await erase_old(stack.runtime)
    assert len((await stack.client.ticks("job")).ticks) == len((await stack.client.runs()).runs) == 1
    stack.reconfigure(agent={"keep_days": 1e-9})
    await erase_old(stack.runtime)
    assert (await stack.client.ticks("job")).ticks == (await stack.client.runs()).runs == []


async def test_the_command_lists_runs_and_pauses(start, corral):
    stack = await start(schedules={"job": {"input": "Report.", "cron": "@yearly"}})
    corral.env["CORRAL_URL"] = stack.url

    assert (await corral("schedules", "run", "job")).stdout == "echo: Report.\n"
    assert (await corral("schedules", "pause", "job")).code == 0
    assert "0 0 1 1 * UTC  paused" in (await corral("schedules")).stdout
    assert "manual" in (await corral("schedules", "history", "job")).stdout


async def test_a_schedule_that_crashes_holds_up_no_other(start):
    stack = await start()
    for name in ("broken", "job"):
        await stack.client.put_schedule(name, **HOURLY)
    long_due = datetime.now(UTC) - timedelta(seconds=5)
    damage = update(ScheduleRow).filter_by(name="broken").values(settings_json="{", next_at=long_due)
    await stack.runtime.database.write(lambda db: db.exec(damage))
    assert [tick.outcome for tick in await history(stack, 1, "broken")] == ["failed"]

    await stack.runtime.database.write(
        lambda db: db.exec(update(ScheduleRow).filter_by(name="job").values(next_at=long_due))
    )

    assert [tick.outcome for tick in await history(stack, 1)] == ["started"]


async def test_the_ticker_outlasts_a_crash(start, monkeypatch):
    stack, crashes = await start(schedules={"job": HOURLY}), []
    with monkeypatch.context() as patch:
        patch.setattr(store, "due", lambda *_: crashes.append(1) or 1 / 0)
        await until(lambda: crashes)

    await make_due(stack)

    assert [tick.outcome for tick in await history(stack, 1)] == ["started"]


async def test_the_command_shows_times_in_the_schedules_own_zone(start, corral):
    paris = {"input": "Report.", "cron": "0 9 1 1 *", "timezone": "Europe/Paris"}
    stack = await start(schedules={"paris": paris, "often": {"input": "Look.", "every_seconds": 86_550}})
    corral.env |= {"CORRAL_URL": stack.url, "TZ": "America/New_York"}

    listed = (await corral("schedules")).stdout

    assert "-01-01 09:00:00 Europe/Paris" in listed
    assert re.search(r"every 1 d 2 min 30 s .* E[SD]T", listed)


async def test_running_it_by_hand_again_with_the_same_key_starts_nothing(start):
    stack = await start(schedules={"job": {"input": "Report.", "cron": "0 0 1 1 *"}})

    first, again, other = [await stack.client.run_schedule("job", idempotency_key=key) for key in "aab"]

    assert again.id == first.id
    assert [tick.run_id for tick in (await stack.client.ticks("job")).ticks] == [other.id, first.id]
