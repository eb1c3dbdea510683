"""Whose fault a failure is, and what becomes of the call."""

import asyncio
import json

import pytest

from tests.fakes.ollama import breaks_after, cuts_after, fails, hangs_after, stops_after
from tests.fixtures.fleet import ask
from tests.fixtures.stack import until

MOVES_ON = {
    "a 500": fails(500, "llama runner process has terminated"),
    "out of memory": fails(500, "model requires more system memory (9 GiB) than is available (4 GiB)"),
    "a full queue": fails(503, "server busy, please try again.  maximum pending requests exceeded"),
    "a stale 404": fails(404, "model 'small' not found"),
    "a dropped connection": cuts_after(),
    "silence": hangs_after(),
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fault", MOVES_ON)
async def test_a_hosts_fault_moves_the_call_on(pair, ollama, fault, stream):
    ollama.preload("small", 8192)
    stack, first, _ = await pair(silence_seconds=0.2)
    first.will_say(MOVES_ON[fault])

    response = await ask(stack, stream=stream)

    assert (response.status_code, response.headers["corral-host"], len(first.requests)) == (200, "gpu-2", 1)


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (fails(400, "illegal base64 data"), 400, "illegal base64 data"),
        (fails(422, "no good"), 422, "no good"),
        (fails(500, "invalid JSON schema in format"), 400, "invalid JSON schema"),
        (fails(500, "error parsing tool call: raw='{'"), 502, "could not parse"),
        (stops_after("la la la"), 503, "before the answer was done"),
    ],
)
async def test_a_fault_of_the_request_or_the_model_tries_no_other_host(pair, reply, status, words):
    stack, first, second = await pair()
    first.will_say(reply)

    response = await ask(stack)

    assert (response.status_code, second.requests) == (status, [])
    assert words in response.json()["error"]


@pytest.mark.parametrize("fault", [breaks_after, cuts_after, stops_after])
async def test_a_stream_that_breaks_ends_in_an_error_and_is_not_restarted(pair, fault):
    stack, first, second = await pair()
    first.token_seconds = 0.02
    first.will_say(fault("Once upon a time"))

    *pieces, last = map(json.loads, (await ask(stack, stream=True)).text.splitlines())

    assert pieces[0]["message"]["content"] == "Once"
    assert "send it again" in last["error"]
    assert second.requests == []


async def test_an_unstreamed_answer_that_breaks_is_made_again_elsewhere(pair):
    stack, first, _ = await pair()
    first.will_say(breaks_after("Once upon"))

    assert (await ask(stack)).json()["message"]["content"] == "echo: Hi."


async def test_neither_a_slow_load_nor_a_long_answer_counts_as_silence(pair):
    stack, first, second = await pair(silence_seconds=0.3, poll_seconds=0.05)
    first.load_seconds, first.token_seconds = 0.8, 0.03
    first.will_say("word " * 20)

    assert ((await ask(stack)).headers["corral-host"], second.requests) == ("gpu-1", [])


async def test_a_breaker_opens_for_one_model_and_a_probe_closes_it(pair, ollama):
    ollama.add_model("other")
    stack, first, second = await pair(policy="least_inflight", breaker_failures=2, breaker_seconds=1)
    first.hook = lambda request: fails(500, "crashed") if request.body["model"] == "small" else None

    async def breakers():
        return [(each.model, each.state) for each in (await stack.client.hosts()).hosts[0].breakers]

    for _ in range(2):
        await ask(stack)
    assert [model for model, _ in await breakers()] == ["small:latest"]
    assert (await ask(stack, model="other")).headers["corral-host"] == "gpu-1"

    first.hook = None
    await until(lambda: _is(breakers, [("small:latest", "half_open")]))
    assert (await ask(stack)).headers["corral-host"] == "gpu-1"
    assert (await breakers(), len(second.requests)) == ([], 2)


async def _is(read, expected):
    return await read() == expected


async def test_a_request_that_fails_everywhere_ejects_no_host(pair):
    stack, *hosts = await pair(breaker_failures=1)
    for host in hosts:
        host.hook = lambda request: fails(500, "crashed") if "poison" in request.raw.decode() else None

    for _ in range(3):
        response = await ask(stack, "poison")
        assert response.status_code == 503
        assert "gpu-1: crashed; gpu-2: crashed" in response.json()["error"]

    assert [(host.healthy, host.breakers) for host in (await stack.client.hosts()).hosts] == [(True, [])] * 2


async def test_a_host_that_is_down_is_passed_over_and_used_again_once_it_is_back(pair):
    stack, first, second = await pair()
    await first.go_down()
    assert (await ask(stack)).headers["corral-host"] == "gpu-2"

    await second.go_down()
    response = await ask(stack)
    assert (response.status_code, "takes no connection" in response.json()["error"]) == (503, True)

    await first.come_back()
    await until(lambda: _answers(stack))


async def _answers(stack):
    return (await ask(stack)).is_success


async def test_made_up_model_names_share_their_polls_and_make_no_series(start, ollama):
    stack = await start("gateway")
    ollama.other_requests.clear()

    responses = await asyncio.gather(*(ask(stack, model=f"made-up-{n}") for n in range(50)))

    assert {response.status_code for response in responses} == {404}
    assert sum(request.path == "/api/tags" for request in ollama.other_requests) < 25
    assert "made-up" not in (await stack.http.get("/metrics")).text
