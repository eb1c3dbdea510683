"""An answer that outgrows its window never passes for a whole one."""

import json

import pytest

from corral.checkpoint.batches import gates, stages
from corral.checkpoint.window import ran_out_of_window
from tests.fixtures.book import faithful, paragraph
from tests.fixtures.fleet import ask

LONG = paragraph(0, 400)
SMALL_WINDOW = {"profiles": {"small": {"num_ctx": 100}}}


def ignore_shift(request):
    del request.body["shift"]


@pytest.mark.parametrize(
    ("fields", "done_reason", "tokens", "expected"),
    [
        ({}, "stop", 101, False),
        ({}, "stop", 102, True),
        ({}, "length", 99, False),
        ({}, "length", 100, True),
        ({"shift": True}, "stop", 500, False),
    ],
)
def test_the_counts_tell(fields, done_reason, tokens, expected):
    assert ran_out_of_window({"options": {"num_ctx": 100}} | fields, done_reason, tokens) == expected


async def test_calls_and_warm_ups_forbid_shifting(start, ollama):
    stack = await start("gateway", models=SMALL_WINDOW)
    ollama.reply = lambda body: LONG
    await stack.client.warm("small")
    generate = {"model": "small", "prompt": "Hi.", "stream": False}

    replies = [await ask(stack), await stack.http.post("/api/generate", json=generate)]
    replies.append(await ask(stack, shift=True))

    assert [reply.json()["done_reason"] for reply in replies] == ["length", "length", "stop"]
    assert [request.body["shift"] for request in ollama.requests] == [False, False, False, True]


async def test_a_stored_answer_that_was_shifted_is_served_as_cut_off(start, ollama):
    stack = await start("checkpoint", models=SMALL_WINDOW)
    ollama.hook, ollama.reply = ignore_shift, lambda body: LONG
    stack.http.headers["Corral-Reuse"] = "true"

    replies = [await ask(stack), await ask(stack)]

    assert [reply.json()["done_reason"] for reply in replies] == ["length", "length"]
    assert len(ollama.requests) == 1
    (stored,) = [answer async for answer in stack.client.export_answers()]
    assert (stored.done_reason, "shift" in json.loads(stored.request)) == ("stop", False)


async def test_a_batch_pays_again_only_for_the_chunk_that_was_shifted(new_book, ollama, monkeypatch):
    book = await new_book(models=SMALL_WINDOW)
    ollama.hook = ignore_shift
    ollama.reply = lambda body: paragraph(0, 120) if "Fluss" in str(body) else faithful(body)
    with monkeypatch.context() as earlier:  # as 0.1.0 judged
        earlier.setattr(stages, "ran_out_of_window", lambda *_: False)
        earlier.setitem(gates.GATES, "cut_off", gates.GATES["cut_off"]._replace(version=1))
        assert (await book.costs(6)).flagged == 0
    ollama.hook, ollama.reply = None, faithful

    assert (await book.costs(1)).flagged == 0

    old, new = (await book.show("ch2.txt", 1)).stages[0].attempts
    assert ("end of the window" in old.verdict, new.accepted) == (True, True)
