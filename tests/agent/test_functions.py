"""The caller's own tools, and conversations that the caller keeps."""

import asyncio
from datetime import date
from functools import partial

import httpx
import pytest
from pydantic import BaseModel
from sqlmodel import select

from corral.agent.tables import AttachmentRow
from corral.client import BlockingClient, CorralError
from corral.client.functions import describe
from tests.agent.test_recovery import reaches
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls

WEATHER = {"name": "weather", "parameters": {"properties": {"city": {"type": "string"}}}, "read_only": True}


class Parcel(BaseModel):
    kilograms: float


def lookup_order(number: int) -> dict:
    """Find an order. It may be an old one."""
    return {"number": number, "state": "shipped"}


async def ship(shop: str, parcel: Parcel, day: date) -> str:
    raise LookupError(f"{shop} ships no {parcel.kilograms} kg on a {day:%A}")


def results_in(request):
    return [each["content"] for each in request.body["messages"] if each["role"] == "tool"]


def test_a_schema_comes_from_the_functions_types():
    function = describe(partial(ship, shop="Ours"))

    assert (function.name, function.parameters["required"]) == ("ship", ["parcel", "day"])
    assert describe(lookup_order).parameters["properties"]["number"]["type"] == "integer"
    with pytest.raises(ValueError, match="no JSON Schema"):
        describe(takes_a_lock)


def takes_a_lock(lock: asyncio.Lock): ...


async def test_python_functions_are_tools_in_one_line(start, ollama):
    client, functions = (await start()).client, [lookup_order, partial(ship, shop="Ours")]
    shipping = calls("ship", parcel={"kilograms": 2}, day="2027-01-03")
    ollama.will_say(
        *[calls("lookup_order", number=7) + shipping, calls("lookup_order", number=8), "Sorry."] * 2
    )

    run = await client.run("Ship it.", functions=functions)
    events = [event async for event in client.stream_run("Ship it.", functions=functions)]

    assert (
        results_in(ollama.requests[2])
        == results_in(ollama.requests[5])
        == [
            '{"number":7,"state":"shipped"}',
            "LookupError: Ours ships no 2.0 kg on a Sunday",
            '{"number":8,"state":"shipped"}',
        ]
    )
    assert (run.output, "".join(event.delta or "" for event in events)) == ("Sorry.", "Sorry.")
    assert [event.step for event in events if event.step] == (await client.get_run(events[0].run_id)).steps
    tools = ollama.requests[0].body["tools"]
    assert ("It may be an old one" in str(tools), "$ref" in str(tools)) == (True, False)


async def test_the_blocking_client_has_the_same_methods(start, ollama):
    stack = await start()
    ollama.will_say(calls("lookup_order", number=7), "Shipped.")

    def script():
        with BlockingClient(stack.url) as corral:
            with pytest.raises(CorralError, match="no agent"):
                corral.get_agent("x")
            run = corral.run("Where is 7?", functions=[lookup_order])
            return run.output, "".join(event.delta or "" for event in corral.stream_run("Hi."))

    assert await asyncio.to_thread(script) == ("Shipped.", "echo: Hi.")


async def test_a_run_waits_for_each_result_over_a_restart(start, ollama, database_url):
    stack = await start(database=database_url)
    ollama.will_say(calls("weather", city="Oslo") + calls("weather", city="Cairo"), "Cold and hot.")
    run = await stack.client.run("Weather?", functions=[WEATHER], max_seconds=60)
    oslo, cairo = run.result_request.calls
    assert (await stack.client.submit_result(run.id, cairo.id, "Hot.")).result_request.calls == [oslo]

    await stack.restart()
    client = stack.client
    for call_id, text, words in [("call_9", "x", "waits on"), (cairo.id, "Wet.", "another result")]:
        with pytest.raises(CorralError, match=words) as refusal:
            await client.submit_result(run.id, call_id, text)
        assert refusal.value.http_status == 409
    for call, text in [(cairo, "Hot."), (oslo, "Cold."), (oslo, "Cold.")]:
        await client.submit_result(run.id, call.id, text)

    assert (await client.wait_for_run(run.id)).output == "Cold and hot."
    assert (results_in(ollama.requests[1]), len(ollama.requests)) == (["Cold.", "Hot."], 2)
    with pytest.raises(CorralError, match="waits for no result"):
        await client.submit_result(run.id, "call_9", "x")


async def test_a_run_whose_caller_never_answers_fails(start, ollama):
    client = (await start(agent={"approval_seconds": 0.01})).client
    ollama.will_say(calls("weather", city="Oslo"))

    run = await reaches(client, await client.run("Weather?", functions=[WEATHER]), "failed")

    assert (run.error.message, len(ollama.requests)) == ("The caller gave no result for weather in time.", 1)


async def test_a_caller_that_leaves_in_mid_function_frees_the_session(start, ollama):
    client, begun = (await start()).client, asyncio.Event()

    async def slow() -> None:
        begun.set()
        await asyncio.Future()

    ollama.will_say(calls("slow"))
    running = asyncio.create_task(client.run("Go.", functions=[slow], session="s"))
    await begun.wait()
    running.cancel()

    assert (await client.run("Hi.", session="s")).output == "echo: Hi."


def answered(run, text):
    (call,) = run.result_request.calls
    made = {"id": "theirs", "name": call.name, "arguments": call.arguments}
    return [{"role": "assistant", "calls": [made]}, {"role": "tool", "call_id": "theirs", "text": text}]


async def test_a_stateless_chat_goes_on_with_the_run_that_waits_for_it(start, ollama, tmp_path):
    stack = await start(mcpServers={"kit": mcp_server("note", log=tmp_path / "calls")})
    chat = partial(stack.client.run, "", functions=[WEATHER])
    messages = [
        {"role": "system", "text": "Be brief."},
        {"role": "user", "text": "I am Ann."},
        {"role": "assistant", "text": "Hello."},
        {"role": "user", "text": "Note it, and get the weather."},
    ]
    ollama.will_say(calls("note", text="x"), calls("weather", city="Oslo"), calls("weather", city="Rome"))
    first = await chat(messages=messages)
    second = await chat(messages=[*messages, *answered(first, "Cold.")])

    stranger = await chat(messages=[*messages, *answered(first, "Wet."), *answered(second, "Dry.")])
    third = await chat(messages=[*messages, *answered(first, "Cold."), *answered(second, "Warm.")])

    assert (first.id == second.id == third.id != stranger.id, third.output) == (True, "echo: Warm.")
    assert [results_in(each) for each in ollama.requests[-2:]] == [
        ["Wet.", "Dry."],
        ["Noted.", "Cold.", "Warm."],
    ]
    assert [each["content"] for each in ollama.requests[0].body["messages"]] == [m["text"] for m in messages]
    assert (len(calls_in(tmp_path / "calls")), (await stack.client.sessions()).sessions) == (1, [])
    assert await stack.runtime.database.read(lambda db: db.exec(select(AttachmentRow)).all()) == []


async def test_a_long_history_is_fitted_to_the_window(start, ollama):
    client = (await start(models={"num_ctx": 1024})).client
    said = [("user", "Tell me more, please. " * 10), ("assistant", "Here is more of it. " * 10)] * 30
    ollama.will_say("They talked.", "Bye.")

    run = await client.run("Goodbye.", messages=[{"role": role, "text": text} for role, text in said])

    assert (run.output, ollama.requests[-1].body["messages"][-1]["content"]) == ("Bye.", "Goodbye.")


async def test_the_client_keeps_a_functions_result_until_the_server_is_back(start, ollama, monkeypatch):
    monkeypatch.setattr("corral.client.runs._RESEND_SECONDS", 0.01)
    client, called, outage = (await start()).client, [], []
    send = client._http.send

    async def send_unless_away(request, **options):
        if outage:
            raise outage.pop()
        return await send(request, **options)

    def refund(order: int) -> str:
        called.append(order)
        outage.extend(httpx.ConnectError("refused") for _ in range(3))
        return "Refunded."

    monkeypatch.setattr(client._http, "send", send_unless_away)
    ollama.will_say(calls("refund", order=7))

    run = await client.run("Refund order 7.", functions=[refund])

    assert (run.output, called, outage) == ("echo: Refunded.", [7], [])
