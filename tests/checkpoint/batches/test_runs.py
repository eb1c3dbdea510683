"""Runs that meet bad answers, faults and people."""

import asyncio
import json

import pytest

from corral.api.rest.batches import Definition
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import fetcher, runs
from corral.cli.batches.following import run_to_its_end
from corral.client import Client, CorralError
from corral.common.tasks import cancel_all
from corral.common.trust import hash_key
from tests.fakes.ollama import fails, hangs_after, stops_after, streams
from tests.fixtures.book import EDIT, TRANSLATE, faithful, paragraph, text_in
from tests.fixtures.fleet import Gate, ask, waiting
from tests.fixtures.stack import until


def for_the_wolf(reply):
    return lambda body: reply if "Wolf" in text_in(body) else faithful(body)


def models_asked(book):
    return "".join(request.body["model"][0] for request in book.ollama.requests)


@pytest.mark.parametrize(
    ("reply", "gate"),
    [
        ("I cannot help with that.", "refusal"),
        (stops_after("la la"), "unreadable"),
        (fails(500, "EOF"), "unreadable"),
    ],
)
async def test_a_failing_chunk_is_retried_escalated_and_flagged(book, reply, gate):
    book.ollama.reply, book.stage["escalate_to"] = for_the_wolf(reply), "large"

    ended = await book.costs(8)

    assert (ended.ok, ended.flagged, models_asked(book)) == (5, 1, "sssssssl")
    assert f"[corral: flagged in translate, {gate}: " in book.written["ch1.txt"]
    assert f"] Wolf {paragraph(2)} [/corral]" in book.written["ch1.txt"]
    attempts = (await book.show("ch1.txt", 2)).stages[0].attempts
    assert [(each.number, each.model[0], each.accepted) for each in attempts] == [
        (0, "s", False),
        (1, "s", False),
        (0, "l", False),
    ]
    await book.costs(0, {})


async def test_at_temperature_0_a_chunk_goes_straight_to_escalation(book):
    book.ollama.reply = for_the_wolf("")
    book.stage.update({"escalate_to": "large", "attempts": 5, "options": {"temperature": 0}})

    await book.costs(7)
    with pytest.raises(CorralError, match="would say the same"):
        await book.reroll("ch1.txt", 2)


async def test_a_chunk_beyond_the_window_is_flagged(book):
    book.settings["chunk"]["max_chars"], book.stage["options"] = 5000, {"num_ctx": 300}
    book.chapters["ch2.txt"] = [paragraph(9, 500)]

    assert (await book.costs(2)).flagged == 1
    assert "raise `num_ctx`" in (await book.plan()).flags[0].reason


async def test_models_take_turns_but_a_trial_finishes_chunks(book):
    book.settings["stages"].append(EDIT | {"model": "large"})

    trial = await book.run(max_calls=4)
    assert (trial.state, trial.calls, trial.ok, trial.pending) == ("stopped", 4, 2, 4)
    assert "[corral: pending]" in book.written["ch1.txt"]

    await book.costs(8)
    assert models_asked(book)[4:] == "ssssllll"


async def test_only_runs_the_named_files(book):
    ended = await book.run(only=["ch2*"])

    assert (ended.state, ended.chunks, ended.pending, ended.selected.ok) == ("finished", 6, 3, 3)
    assert list(book.written) == ["ch2.txt"]
    with pytest.raises(CorralError, match="No source file matches"):
        await book.run(only=["ch9.txt"])


async def test_equal_chunks_share_a_call(book):
    book.chapters = {f"ch{n}.txt": [paragraph(1)] for n in range(5)}

    assert ((await book.plan()).calls, (await book.costs(1)).ok) == (1, 5)


async def test_a_reroll_buys_another_answer_once(book):
    await book.run()
    seen = {book.written["ch1.txt"]}
    for _ in range(2):
        assert await book.reroll("ch1.txt", 2) == 1
        await book.costs(1, {"re-rolled": 1})
        seen.add(book.written["ch1.txt"])

    await book.costs(0, {})
    assert len(seen) == 3
    assert [each.accepted for each in (await book.show("ch1.txt", 2)).stages[0].attempts] == [
        False,
        False,
        True,
    ]


async def test_flagged_chunks_get_a_fresh_budget(book):
    book.ollama.reply = for_the_wolf("")
    await book.costs(7)

    assert await book.stack.client.reroll("book", flagged=True) == 1
    await book.costs(2)


async def test_a_correction_stands_through_new_settings_and_a_new_file_name(book):
    await book.run()
    await book.correct("ch1.txt", 2, "My own {{ text }}.\r\n")
    book.stage["options"] = {"seed": 5}
    book.chapters["moved.txt"] = book.chapters.pop("ch1.txt")

    await book.costs(5)
    assert "\n\nMy own {{ text }}.\n\n" in book.written["moved.txt"]
    with pytest.raises(CorralError, match="has a correction"):
        await book.reroll("moved.txt", 2)


async def test_a_later_stage_sees_a_correction_and_it_can_be_taken_back(book):
    book.settings["stages"].append(EDIT)
    await book.run()
    first = book.written

    await book.correct("ch1.txt", 1, "Mine.", stage="translate")
    await book.costs(1)
    assert book.written["ch1.txt"].startswith("MINE.")

    await book.correct("ch1.txt", 1, None, stage="translate")
    await book.costs(0)
    assert book.written == first


async def test_a_run_waits_out_an_outage_and_gives_way_to_people(book):
    gate = book.ollama.hook = Gate()
    running = asyncio.create_task(book.run())
    await until(lambda: waiting(book.stack))
    person = ask(book.stack, "Me first.")

    async def both_wait():
        return await waiting(book.stack) == 2

    await until(both_wait)
    gate.open(2)
    await person
    assert text_in(book.ollama.requests[1].body) == "Me first."

    await book.ollama.go_down()
    gate.open()

    async def told():
        return (await book.stack.client.get_batch("book")).error

    await until(told)
    await book.ollama.come_back()
    assert (await running).ok == 6


async def test_a_run_fails_when_no_host_comes_back(book):
    batch = await book.load()
    await book.ollama.go_down()

    await book.stack.client.run_batch("book", batch.definition, patience_seconds=0)

    async def ended():
        return (run := await book.stack.client.get_batch("book")).state != "running" and run

    run = await until(ended)
    assert (run.state, run.pending, "No host could serve" in run.error) == ("failed", 6, True)


async def test_a_chunk_that_crashes_hosts_does_not_stop_the_others(book, monkeypatch):
    monkeypatch.setattr(fetcher, "_LONGEST_PAUSE_SECONDS", 0)
    book.chapters["ch3.txt"] = [paragraph(n) for n in range(10, 40)]
    book.ollama.reply = for_the_wolf(fails(500, "runner crashed"))

    ended = await book.run()

    assert (ended.state, ended.ok, ended.pending, "runner crashed" in ended.error) == ("failed", 35, 1, True)


async def test_a_restart_takes_a_run_up_again_and_a_cancel_ends_it(database_url, new_book):
    book = await new_book(database=database_url)
    gate = book.ollama.hook = Gate()
    await book.stack.client.run_batch("book", (await book.load()).definition)
    gate.open(2)
    await until(lambda: len(book.ollama.requests) == 3)

    async def stored():
        return (await book.plan()).ok == 2

    await until(stored)
    await book.stack.restart()
    await until(lambda: len(book.ollama.requests) >= 4 and book.ollama.in_flight)

    assert (await book.stack.client.cancel_batch("book")).state == "cancelled"

    async def idle():  # the call that waited may hold the slot for a moment
        fleet = await book.stack.client.hosts()
        return not (fleet.waiting or fleet.hosts[0].in_flight or book.ollama.in_flight)

    await until(idle)
    gate.open()
    await book.costs(4)


async def test_a_batch_over_grpc_with_its_text_in_the_request(book):
    settings = json.dumps({"brief": {"title": "T"}, "stages": [TRANSLATE]})
    definition = pb.Definition(settings_json=settings, files=[{"name": "a", "text": "Guten Tag.\r\n"}])
    checkpoint = book.stack.peers.checkpoint

    await checkpoint.RunBatch(pb.RunBatchRequest(name="plain", definition=definition))

    async def finished():
        return (await checkpoint.GetBatch(pb.GetBatchRequest(name="plain"))).batch.ok

    await until(finished)
    (page,) = [page async for page in checkpoint.ListChunks(pb.ListChunksRequest(name="plain", text=True))]
    assert (page.chunks[0].output[:10], page.chunks[0].after) == ("GUTEN TAG.", "\n")


async def test_a_batch_and_its_answers_belong_to_one_team(new_book):
    book = await new_book(teams={name: {"key_sha256": [hash_key(name)]} for name in "ab"})
    async with Client(book.stack.url, api_key="a") as book.stack.client:
        await book.run()
        definition = (await book.load()).definition

    async with Client(book.stack.url, api_key="b") as other:
        assert ((await other.batches()).batches, (await other.store_stats()).models) == ([], [])
        for call in (other.get_batch, other.plan_batch, other.cancel_batch, other.delete_batch):
            with pytest.raises(CorralError, match="never run"):
                await call("book")
        with pytest.raises(CorralError, match="not on the server"):
            await other.plan_batch("book", Definition.model_validate(definition))


async def test_pruning_keeps_what_a_batch_uses_and_an_export_brings_all_back(database_url, new_book):
    book = await new_book(database=database_url)
    client, book.ollama.reply = book.stack.client, for_the_wolf("")
    await book.run()
    book.stage["options"] = {"seed": 1}
    await book.run()
    exported = [answer async for answer in client.export_answers()]

    assert (await client.prune_store(unused_days=1)).deleted == 0
    for dry_run in (True, False):
        pruned = await client.prune_store(dry_run=dry_run)
        assert (pruned.deleted, pruned.in_use) == (7, 7)
    book.stage["attempts"], book.stage["gates"] = 2, {"echo": False}
    await book.costs(0, {})
    del book.stage["options"]
    assert (await book.plan()).calls == 6

    imported = await client.import_answers(exported)
    assert (imported.added, imported.present) == (7, 7)
    await book.costs(0, {})
    await client.delete_batch("book")
    assert (await client.prune_store()).deleted == 14


async def test_thinking_in_an_answer_reaches_no_output_file(book):
    book.ollama.reply = lambda body: streams("<think>Hm.</think>\n") + faithful(body)

    assert (await book.run()).ok == 6
    assert "think>" not in "".join(book.written.values())


async def test_a_running_batch_fails_when_its_team_is_removed(book):
    book.ollama.reply = lambda body: hangs_after()
    running = asyncio.create_task(book.run())
    await until(lambda: book.ollama.in_flight)

    book.stack.reconfigure(teams={"red": {"key_sha256": [hash_key("red")]}})

    await until(lambda: not book.ollama.in_flight)
    (ended,) = await book.stack.runtime.database.read(runs.last_runs, "default")
    assert (ended.state, "'default' is not in the config" in ended.error) == (pb.BATCH_STATE_FAILED, True)
    await cancel_all([running])


async def test_a_bug_outside_the_run_fails_the_batch_and_does_not_strand_it(book, monkeypatch):
    monkeypatch.setattr(runs, "claim", lambda *_: 1 / 0)

    ended = await run_to_its_end(book.stack.client, await book.load())

    assert ended.state == "failed"
