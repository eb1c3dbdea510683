"""What a run's record and its session keep of a reply."""

import pytest

from corral.agent.state.records import Ended
from corral.agent.storage import journal
from corral.cli.trace import describe
from corral.client import CorralError
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import fails, hangs_after, says
from tests.fixtures.fleet import hosts_config
from tests.fixtures.stack import until


def last_prompt(ollama):
    messages = ollama.requests[-1].body["messages"]
    return [message["content"] for message in messages if message["role"] != "system"]


@pytest.mark.parametrize("where", ["here", "on another replica"])
async def test_a_stopped_answer_stays_in_the_record_and_the_next_prompt(start, ollama, where):
    stack = await start()
    ollama.will_say(hangs_after("Once upon"), "Short.")
    events, shown = stack.client.stream_run("Tell a story.", session="s"), ""
    while shown != "Once upon":
        shown += (event := await anext(events)).delta or ""

    if where == "here":
        await stack.client.cancel_run(event.run_id)
    else:
        stored = await stack.runtime.database.read(journal.load, event.run_id)
        await stack.runtime.database.write(journal.append, stored, [Ended(status="cancelled")], None)
    await until(lambda: ollama.disconnects)
    await events.aclose()
    run = await stack.client.get_run(event.run_id)
    await stack.client.run("Shorter, please.", session="s")

    assert (run.status, run.output) == ("cancelled", "Once upon")
    assert [(step.index, step.kind) for step in run.steps] == [(0, "route"), (1, "model"), (2, "end")]
    assert min(run.usage.prompt_tokens, run.usage.output_tokens) > 0
    assert last_prompt(ollama) == ["Tell a story.", "Once upon", "Shorter, please."]


async def test_a_question_that_was_stopped_before_any_answer_stays_too(start, ollama):
    stack = await start()
    ollama.will_say(hangs_after(), "Short.")
    run = await stack.client.run("Tell a story.", session="s", background=True)
    await until(lambda: ollama.in_flight)

    await stack.client.cancel_run(run.id)
    await stack.client.run("Shorter, please.", session="s")

    assert last_prompt(ollama) == ["Tell a story.", "Shorter, please."]


@pytest.mark.parametrize("opener", ["<think>", ""])
async def test_thinking_in_the_text_is_in_neither_the_output_nor_the_history(start, ollama, opener):
    stack = await start()
    ollama.will_say(f"{opener}Hm.</think>\n\nYes.", "Sure.")

    run = await stack.client.run("Is it?", session="s")
    await stack.client.run("Sure?", session="s")

    assert (run.output, run.steps[1].model.thinking) == ("Yes.", "Hm.")
    assert last_prompt(ollama) == ["Is it?", "Yes.", "Sure?"]


async def test_a_watcher_who_comes_in_mid_reply_gets_the_text_so_far(start, ollama):
    stack = await start()
    ollama.will_say(hangs_after("Once upon"))
    first, shown = stack.client.stream_run("Tell a story."), ""
    while shown != "Once upon":
        shown += (event := await anext(first)).delta or ""

    late = stack.client.watch_run(event.run_id)
    _started, route, text = [await anext(late) for _ in range(3)]
    await stack.client.cancel_run(event.run_id)

    assert (route.step.kind, text.delta) == ("route", "Once upon")
    assert [each.delta for events in (first, late) async for each in events if each.delta] == []


async def test_large_runs_come_in_short_pages_and_their_session_can_be_deleted(
    start, monkeypatch, database_url
):
    for limit in ("_MOST_CHARS_PER_PAGE", "_MOST_CHARS_PER_SESSION"):
        monkeypatch.setattr(f"corral.agent.storage.listings.{limit}", 6000)
    client = (await start(database=database_url)).client
    ids = [(await client.run("x" * 1000, session="s")).id for _ in range(3)][::-1]

    first, with_steps = await client.runs(), await client.runs(with_steps=True)
    second = await client.runs(page_token=first.next_page_token)

    pages = [[run.id for run in page.runs] for page in (first, second, with_steps)]
    assert (pages, bool(second.next_page_token)) == ([ids[:2], ids[2:], ids[:1]], False)
    assert (await client.sessions()).sessions[0].title.startswith("xxx")
    with pytest.raises(CorralError, match="list them in pages"):
        await client.get_session("s")
    await client.delete_session("s")
    assert (await client.runs()).runs == []


@pytest.mark.parametrize("second", [says("Hi."), fails(400, "no")])
async def test_a_run_names_every_host_that_failed_it(start, ollama, new_host, second):
    ollama.reply = lambda body: fails(500, "the runner crashed")
    first, other = hosts_config([ollama, host := await new_host()])
    host.will_say(second)
    stack = await start(hosts=[first | {"priority": 1}, other], gateway={"policy": "least_inflight"})

    started = await stack.client.run("Hi.", background=True)
    steps = [event.step async for event in stack.client.watch_run(started.id) if event.step]

    refused = ["gpu-2 (request): no"] if second.error else []
    tried = [text for step in steps for label, text in describe(step) if label == "tried"]
    assert tried == ["gpu-1 (host error): the runner crashed", *refused]


async def test_an_example_does_not_run_and_a_lone_call_is_no_answer(start, ollama, tmp_path):
    reply = 'Das ist nur ein Beispiel.\n```json\n{"name": "add", "arguments": {"a": 2, "b": 3}}\n```'
    stack = await start(mcpServers={"kit": mcp_server("add", log=tmp_path / "calls")})
    ollama.will_say(reply, says({"answer": "add(2, 3)"}), says({"answer": "So geht es."}))

    run = await stack.client.run("Wie addiere ich?")

    assert (run.output, calls_in(tmp_path / "calls")) == ("So geht es.", [])
    assert "format" in ollama.requests[-1].body
