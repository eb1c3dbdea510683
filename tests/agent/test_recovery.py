"""What a run does when its process, a service or the disk lets it down."""

import asyncio
import resource
import socket
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from corral.agent.state.records import Ended
from corral.agent.storage import journal
from corral.client import Client, Code, CorralError
from corral.common.tables import ExecutorRow
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, hangs_after
from tests.fixtures.stack import until


async def reaches(client, run, status):
    async def current():
        return (now := await client.get_run(run.id)).status == status and now

    return await until(current, seconds=60)


@pytest.mark.parametrize("idempotent", [False, True])
async def test_an_interrupted_call_is_repeated_only_if_that_is_safe(
    start, ollama, tmp_path, monkeypatch, idempotent
):
    monkeypatch.setattr("corral.hosting.process._GRACE_SECONDS", 0.1)
    log, gate = tmp_path / "calls", tmp_path / "gate"
    stack = await start(mcpServers={"kit": mcp_server("wait_for", log=log, idempotent=idempotent)})
    ollama.will_say(calls("wait_for", path=str(gate)), "Done.")
    run = await stack.client.run("Wait.", background=True)
    await until(lambda: calls_in(log))

    await stack.stop()
    gate.touch()
    await stack.start()

    run = await reaches(stack.client, run, "succeeded")
    told = ollama.requests[-1].body["messages"][-1]["content"]
    assert len([name for name, _ in calls_in(log) if name == "wait_for"]) == 1 + idempotent
    assert len(ollama.requests) == 2
    assert ("outcome is unknown" in told, run.warnings) == ((False, []) if idempotent else (True, [told]))


async def test_an_owner_that_was_only_paused_stores_nothing(start, ollama, database_url):
    stack = await start(database=database_url)
    ollama.will_say(hangs_after())
    started = await stack.client.run("Hi.", background=True)
    await ollama.until(lambda: ollama.in_flight)
    write, owner, now = (
        stack.runtime.database.write,
        stack.runtime.queues["agent"].executor,
        datetime.now(UTC),
    )
    assert (await write(journal.claim, started.id, "other", now))[1] is False

    def take_over(db):
        db.merge(ExecutorRow(id=owner, alive_until=now + timedelta(hours=1), taken_over=True))
        return journal.claim(db, started.id, "other", now)

    run, is_taken = await write(take_over)

    assert is_taken
    with pytest.raises(journal.OvertakenError):
        await write(journal.append, run, [Ended(status="succeeded")], owner)


async def test_a_background_run_waits_for_its_host_and_a_foreground_one_is_told(start, ollama):
    stack = await start(models={"default": "small"})
    await ollama.go_down()

    patient = await stack.client.run("Hi.", background=True)
    for _ in range(2):  # the second watcher comes after the wait was announced
        async for event in stack.client.watch_run(patient.id):
            if event.notice:
                break
    with pytest.raises(CorralError) as refusal:
        await stack.client.run("Hi.")
    await ollama.come_back()

    assert refusal.value.code is Code.UNAVAILABLE
    assert (await reaches(stack.client, patient, "succeeded")).output == "echo: Hi."


async def test_a_broker_that_is_paused_counts_as_away(start, monkeypatch):
    for name in ("_RECONNECT_SECONDS", "_PROBE_SECONDS"):
        monkeypatch.setattr(f"corral.common.peers.{name}", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        peers = {"broker": f"127.0.0.1:{silent.getsockname()[1]}"}
        stack = await start("gateway", peers=peers, service_secret="s3")

        with pytest.raises(CorralError, match="broker service does not answer") as failure:
            await stack.peers.expect("broker")

    assert failure.value.code is Code.UNAVAILABLE


async def test_two_runs_in_one_session_take_turns(start, ollama):
    stack, released = await start(), asyncio.Event()

    async def hold(request):
        await released.wait()

    ollama.hook = hold
    _, second = [await stack.client.run(text, session="s", background=True) for text in ("One.", "Two.")]
    await ollama.until(lambda: ollama.in_flight)
    released.set()

    await reaches(stack.client, second, "succeeded")
    seen = [message["content"] for message in ollama.requests[1].body["messages"]]
    assert seen[-3:] == ["One.", "echo: One.", "Two."]


@pytest.mark.parametrize("broken", [["spans.working_on"], ["spans.working_on", "recorder.cut_short"]])
async def test_a_crash_outside_the_loop_fails_the_run_and_frees_its_session(start, monkeypatch, broken):
    monkeypatch.setattr("corral.agent.run.driver._STAND_BY_SECONDS", 0.01)
    stack = await start()
    with monkeypatch.context() as patch:
        for name in broken:
            patch.setattr(f"corral.agent.run.{name}", lambda *_: 1 / 0)
        crashed = await stack.client.run("One.", session="s")

    assert (crashed.status, crashed.error.code) == ("failed", "internal")
    assert (await stack.client.run("Two.", session="s")).output == "echo: Two."
    assert [run.status for run in (await stack.client.runs()).runs] == ["succeeded", "failed"]


async def test_a_request_for_approval_expires(start, ollama, tmp_path):
    log = tmp_path / "calls"
    stack = await start(mcpServers={"kit": mcp_server("erase", log=log)}, agent={"approval_seconds": 0.01})
    ollama.will_say(calls("erase"), "I could not.")

    run = await reaches(stack.client, await stack.client.run("Erase."), "succeeded")

    assert "Nobody approved" in ollama.requests[-1].body["messages"][-1]["content"]
    (decision,) = [step.decision for step in run.steps if step.decision]
    with pytest.raises(CorralError, match="settled as expired"):
        await stack.client.approve(run.id, decision.call_id)
    assert calls_in(log) == []


@pytest.mark.parametrize(
    ("limit", "words"), [({"max_seconds": 0.5}, "max_seconds"), ({"max_tokens": 1}, "max_tokens")]
)
async def test_limits_on_time_and_tokens(start, ollama, limit, words):
    stack = await start(mcpServers={"kit": mcp_server("sleep")})
    ollama.will_say(calls("sleep", seconds=600))

    run = await stack.client.run("Sleep.", **limit)

    assert (run.status, words in run.error.message) == ("failed", True)


@pytest.mark.real
async def test_after_a_kill_the_run_goes_on_and_the_action_is_not_repeated(
    corral, ollama, tmp_path, database_url
):
    log = tmp_path / "calls"
    corral.configure(mcpServers={"kit": mcp_server("sleep", log=log)}, database=database_url)
    child, ready = await corral.serve()
    ollama.will_say(calls("sleep", seconds=600), "Done.")
    async with Client(ready["http"]) as client:
        run = await client.run("Sleep.", background=True)
    await until(lambda: calls_in(log))

    child.kill()
    _, ready = await corral.serve()

    async with Client(ready["http"]) as client:
        run = await reaches(client, run, "succeeded")
    assert (len(calls_in(log)), len(ollama.requests)) == (1, 2)
    assert "outcome is unknown" in run.warnings[0]


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
async def test_a_full_disk_is_an_error_and_leaves_whole_records(corral):
    child, ready = await corral.serve()
    async with Client(ready["http"]) as client:
        before = await client.run("One.")

        psutil.Process(child.pid).rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        with pytest.raises(CorralError, match="disk") as refusal:
            await client.run("Two.")
        psutil.Process(child.pid).rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

        after = await client.run("Three.")
        assert refusal.value.code is Code.UNAVAILABLE
        assert (await client.runs(with_steps=True)).runs == [after, before]
