"""A team's budget of tokens or host seconds."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from corral.client import Client
from corral.common.config import Config
from corral.gateway.budgets import Budgets
from tests.fakes.ollama import hangs_after
from tests.fixtures.fleet import Gate
from tests.fixtures.stack import metric, until
from tests.fixtures.teams import key_of, teams_of

HELLO = {"model": "small", "messages": [{"role": "user", "content": "Hi."}], "stream": False}


def with_budget(**limits):
    return teams_of(red={"budget": {"per": "month", **limits}}, blue={})


def chat(stack, team="red", **headers):
    return asyncio.ensure_future(stack.http.post("/api/chat", json=HELLO, headers=key_of(team) | headers))


@pytest.mark.parametrize(
    ("per", "spent_at", "renews_at"),
    [
        ("day", datetime(2026, 3, 14, 23, 59), datetime(2026, 3, 15)),
        ("month", datetime(2028, 2, 1, 0, 0), datetime(2028, 3, 1)),
        ("month", datetime(2026, 12, 31, 12), datetime(2027, 1, 1)),
    ],
)
def test_a_budget_renews_at_the_start_of_the_next_period(per, spent_at, renews_at):
    now = spent_at.replace(tzinfo=UTC)
    config = Config(teams={"red": {"budget": {"tokens": 100, "per": per}}})
    budgets = Budgets(SimpleNamespace(current=config), lambda: now)

    budgets.spend("red", 99, 1e6)
    assert not budgets.is_spent("red")
    budgets.spend("red", 1, 0)
    refusal = budgets.refusal("red")
    assert f"100 tokens a {per}; it renews at {renews_at:%Y-%m-%d} 00:00 UTC" in refusal.message
    now += timedelta(seconds=int(refusal.details["retry-after"]) - 1)
    assert budgets.is_spent("red")
    now += timedelta(seconds=1)
    assert not budgets.is_spent("red")


@pytest.mark.parametrize("limit", [{"tokens": 1}, {"host_seconds": 1e-6}])
async def test_only_the_calls_that_hold_a_slot_pass_a_budget_and_a_restart_forgets_nothing(
    start, ollama, limit
):
    hosts = [{"name": "gpu-1", "url": ollama.url, "slots": 2}]
    stack = await start("gateway", hosts=hosts, teams=with_budget(**limit))
    ollama.hook = gate = Gate()
    replies = [chat(stack) for _ in range(6)]
    await until(lambda: ollama.in_flight == 2 and metric("queue_depth", priority="interactive") == 4)
    gate.open()

    assert sorted(reply.status_code for reply in await asyncio.gather(*replies)) == [200] * 2 + [429] * 4
    await stack.restart()
    refused = await chat(stack)
    assert (refused.status_code, "it renews at" in refused.text) == (429, True)
    assert 0 < int(refused.headers["retry-after"]) <= 31 * 86_400
    assert (await chat(stack, "blue")).status_code == 200


async def test_a_spent_budget_refuses_runs_and_still_gives_stored_answers(start):
    stack = await start(teams=with_budget(tokens=1000), agents={"stock": {"model": "small"}})
    paid = (await chat(stack, **{"Corral-Reuse": "true"})).json()
    tokens = paid["prompt_eval_count"] + paid["eval_count"]
    assert metric("budget_used_ratio", team="red") == tokens / 1000
    stack.reconfigure(teams=with_budget(tokens=tokens))

    run = await stack.http.post("/v1/runs", json={"input": "Hi.", "background": True}, headers=key_of("red"))

    assert (run.status_code, run.json()["error"]["reason"]) == (429, "budget_spent")
    assert (await chat(stack, **{"Corral-Reuse": "true"})).status_code == 200
    params = {"name": "stock", "arguments": {"input": "Hi."}}
    over_mcp = await stack.http.post(
        "/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        headers=key_of("red") | {"accept": "application/json, text/event-stream"},
    )
    async with Client(stack.url, api_key="red") as red:
        assert (await red.get_call(over_mcp.headers["x-request-id"])).reason == "budget_spent"
        budget = (await red.usage()).teams[0].budget
    assert (budget.tokens, budget.used_tokens, budget.used_share) == (tokens, tokens, 1)


async def test_a_batch_pauses_and_goes_on_and_what_it_reuses_counts_as_saved(new_book, ollama, monkeypatch):
    monkeypatch.setenv("CORRAL_API_KEY", "red")
    book = await new_book(teams=with_budget(tokens=1))
    client = book.stack.client
    running = asyncio.ensure_future(book.run())

    async def is_paused():
        return any("spent its budget" in batch.error for batch in (await client.batches()).batches)

    await until(is_paused)
    assert len(ollama.requests) == 1
    book.stack.reconfigure(teams=with_budget(tokens=10**6))
    ended = await running

    assert (ended.state, ended.calls, len(ollama.requests)) == ("finished", 6, 6)
    calls = (await client.calls(batch="book")).calls
    assert sorted(call.outcome for call in calls) == ["ok"] * 6 + ["refused"]
    assert all(call.key_id for call in calls)
    assert (await book.run()).reused == 6
    (used,) = (await client.usage()).teams
    assert (used.calls, used.calls_saved) == (6, 6)
    assert used.host_seconds_saved == pytest.approx(ended.usage.host_seconds)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/api/chat", {"messages": [{"role": "user", "content": "word " * 400}]}),
        ("/api/generate", {"prompt": "word " * 400}),
    ],
)
async def test_a_caller_who_leaves_before_the_last_line_pays_for_the_prompt(start, ollama, path, fields):
    stack = await start("gateway", teams=with_budget(tokens=1000))
    ollama.will_say(hangs_after("Yes"))

    async with stack.http.stream(
        "POST", path, json={"model": "small", **fields}, headers=key_of("red")
    ) as reply:
        assert "Yes" in await anext(reply.aiter_lines())

    assert await until(lambda: metric("budget_used_ratio", team="red")) == (2000 / 4 + 1) / 1000
