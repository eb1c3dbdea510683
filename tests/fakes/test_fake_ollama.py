"""What the fake does on a test's orders. What it shares with the real Ollama is in the contract tests."""

import asyncio
import json

import httpx
import pytest

from tests.fakes.ollama import (
    FakeOllama,
    Model,
    breaks_after,
    calls,
    cuts_after,
    fails,
    hangs_after,
    says,
    stops_after,
)


@pytest.fixture
async def host():
    async with FakeOllama("a", "b", registry=["c"]) as host:
        yield host


@pytest.fixture
async def http(host):
    async with httpx.AsyncClient(base_url=host.url, timeout=30, trust_env=False) as http:
        yield http


async def chat(http, text="hi", model="a", **fields):
    body = {"model": model, "messages": [{"role": "user", "content": text}], **fields}
    return await http.post("/api/chat", json=body)


def lines(response):
    return [json.loads(line) for line in response.text.splitlines()]


async def test_script_is_used_in_order_and_then_the_default_reply(host, http):
    host.will_say(calls("add", a=2) + calls("now"), says("It is 5."))
    first, second, third = [(await chat(http, stream=False)).json()["message"] for _ in range(3)]
    assert [call["function"] for call in first["tool_calls"]] == [
        {"index": 0, "name": "add", "arguments": {"a": 2}},
        {"index": 1, "name": "now", "arguments": {}},
    ]
    assert (second["content"], third["content"]) == ("It is 5.", "echo: hi")
    assert [json.loads(request.raw) for request in host.requests] == [r.body for r in host.requests]


async def test_thinking_is_on_unless_switched_off(host, http):
    host.add_model(Model("deep", capabilities=("completion", "thinking")))
    host.reply = lambda body: says("Yes.", thinking="Hmm.")
    assert lines(await chat(http, model="deep"))[0]["message"]["thinking"] == "Hmm."
    assert "thinking" not in lines(await chat(http, model="deep", think=False))[0]["message"]


async def test_faults(host, http):
    host.will_say(fails(503, "busy"), *[breaks_after("a b", "EOF")] * 2, *[stops_after("a b")] * 2)
    refused = await chat(http)
    assert (refused.status_code, refused.json()) == (503, {"error": "busy"})
    broken = await chat(http)
    assert (broken.status_code, lines(broken)[2:]) == (200, [{"error": "EOF"}])
    assert (await chat(http, stream=False)).status_code == 500
    assert [line["done"] for line in lines(await chat(http))] == [False, False]
    assert (await chat(http, stream=False)).json()["done"] is False


@pytest.mark.parametrize("text", ["", "a b"])
async def test_cut_connection(host, http, text):
    host.will_say(cuts_after(text))
    with pytest.raises(httpx.TransportError):
        await chat(http)
    assert host.disconnects == 0


async def test_extra_calls_wait_for_a_slot_that_a_leaving_client_frees(host, http):
    host.slots = 1
    host.will_say(hangs_after())
    hung = asyncio.create_task(chat(http))
    await host.until(lambda: host.loaded)
    waiting = asyncio.create_task(chat(http))
    await host.until(lambda: host.in_flight == 2)
    assert not waiting.done()
    hung.cancel()
    assert lines(await waiting)[-1]["done"]
    assert (host.disconnects, host.peak_in_flight) == (1, 2)


async def test_hook_holds_a_call_and_may_answer_it(host, http):
    release = asyncio.Event()

    async def hold(request):
        await release.wait()
        return says(request.path)

    host.hook = hold
    call = asyncio.create_task(chat(http, stream=False))
    await host.until(lambda: host.in_flight)
    release.set()
    assert (await call).json()["message"]["content"] == "/api/chat"


async def test_going_down_drops_calls_and_coming_back_keeps_the_port(host, http):
    host.will_say(hangs_after("a"))
    call = asyncio.create_task(chat(http))
    await host.until(lambda: host.loaded)
    await host.go_down()
    with pytest.raises(httpx.TransportError):
        await call
    with pytest.raises(httpx.ConnectError):
        await http.get("/")
    await host.come_back()
    assert (await http.get("/api/ps")).json() == {"models": []}
    assert (host.in_flight, host.disconnects) == (0, 0)


async def test_models_take_turns_in_memory(host, http):
    host.max_loaded = 1
    for model in "aaba":
        await chat(http, model=model)
    assert (host.loads, host.loaded) == (["a:latest", "b:latest", "a:latest"], ["a:latest"])


async def test_leaving_during_a_load_aborts_it(host, http):
    host.load_seconds = 600
    call = asyncio.create_task(chat(http))
    await host.until(lambda: host.in_flight)
    call.cancel()
    await host.until(lambda: host.disconnects)
    assert host.loads == host.loaded == []


@pytest.mark.parametrize(("slots", "cached"), [(1, [0, 0, 0, 3]), (2, [0, 0, 2, 3])])
async def test_each_slot_keeps_one_prefix(host, slots, cached):
    host.slots = slots
    found = []
    for prompt in map(list, ["ab", "xy", "abc", "abcd"]):
        async with host.runners.use(host.model("a"), 4096) as runner, runner.slot(prompt) as cache:
            found.append(len(cache))
            cache[:] = prompt
    assert found == cached


async def test_inventory_changes_while_running(host, http):
    before = host.model("a").digest
    after = host.redigest("a")
    host.remove_model("b")
    pulled = lines(await http.post("/api/pull", json={"model": "c"}))
    tags = {entry["name"]: entry["digest"] for entry in (await http.get("/api/tags")).json()["models"]}
    assert pulled[-1] == {"status": "success"}
    assert list(tags) == ["a:latest", "c:latest"]
    assert tags["a:latest"] == after != before
    assert "error" in lines(await http.post("/api/pull", json={"model": "nope"}))[-1]
