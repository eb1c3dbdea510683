"""Slots and the queue, through the edge."""

import asyncio
import json

from corral.api.v1 import common_pb2
from corral.api.v1 import gateway_pb2 as pb
from tests.fakes.ollama import hangs_after
from tests.fixtures.fleet import Gate, ask, hosts_config, waiting
from tests.fixtures.stack import until


async def queued(stack, count):
    async def has():
        return await waiting(stack) == count

    await until(has)


async def test_no_host_gets_more_than_its_slots(start, ollama, new_host):
    hosts = [ollama, await new_host()]
    for host in hosts:
        host.token_seconds = 0.01
    stack = await start("gateway", hosts=hosts_config(hosts, slots=2), gateway={"policy": "least_inflight"})

    responses = await asyncio.gather(*(ask(stack, f"Call {n}.") for n in range(30)))

    assert all(response.is_success for response in responses)
    assert [host.peak_in_flight for host in hosts] == [2, 2]


async def test_a_waiting_call_gets_the_host_that_frees_first(pair):
    stack, first, second = await pair(policy="least_inflight")
    first.hook, second.hook = Gate(), Gate()
    calls = [ask(stack) for _ in range(3)]
    await queued(stack, 1)

    second.hook.open()
    await until(lambda: sum(call.done() for call in calls) == 2)
    first.hook.open()

    assert sorted(each.headers["corral-host"] for each in await asyncio.gather(*calls)) == [
        "gpu-1",
        "gpu-2",
        "gpu-2",
    ]


async def test_the_queue_is_bounded_in_length_and_wait(start, ollama):
    stack = await start("gateway", gateway={"max_queue": 1, "max_wait_seconds": 1})
    ollama.hook = Gate()
    running = ask(stack)
    await until(lambda: ollama.in_flight)

    refused = await asyncio.gather(ask(stack), ask(stack))

    assert [(each.status_code, int(each.headers["retry-after"]) > 0) for each in refused] == [(429, True)] * 2
    assert sorted("queue is full" in each.json()["error"] for each in refused) == [False, True]
    ollama.hook.open()
    assert (await running).is_success


async def test_a_client_that_leaves_frees_its_place_and_stops_the_host(start, ollama):
    stack = await start("gateway")
    ollama.will_say(hangs_after())
    running = ask(stack)
    await until(lambda: ollama.in_flight)
    second = ask(stack, "Never sent.")
    await queued(stack, 1)

    second.cancel()
    await queued(stack, 0)
    running.cancel()

    assert (await ask(stack)).is_success
    assert (ollama.disconnects, len(ollama.requests)) == (1, 2)


async def test_no_token_is_held_back(start, ollama):
    stack = await start("gateway")
    ollama.will_say(hangs_after("one two three"))
    body = {"model": "small", "messages": [{"role": "user", "content": "Count."}], "stream": True}

    async with stack.http.stream("POST", "/v1/chat/completions", json=body) as response:
        last = await anext((line async for line in response.aiter_lines() if "three" in line), None)

    assert json.loads(last.removeprefix("data: "))["choices"][0]["delta"]["content"] == " three"
    await until(lambda: ollama.disconnects == 1)


async def test_interactive_calls_go_first_then_scheduled_ones_then_batches(start, ollama):
    stack = await start("gateway")
    ollama.hook = Gate()

    async def call(name):
        body = json.dumps({"messages": [{"role": "user", "content": name}]})
        priority = common_pb2.Priority.Value(f"PRIORITY_{name}")
        return [
            r
            async for r in stack.peers.gateway.Infer(
                pb.InferRequest(model="small", body_json=body, priority=priority)
            )
        ]

    calls = []
    for count, name in enumerate(["BATCH", "BATCH", "SCHEDULED", "INTERACTIVE"]):
        calls.append(asyncio.create_task(call(name)))
        await until(lambda: ollama.in_flight)
        await queued(stack, count)
    ollama.hook.open()
    await asyncio.gather(*calls)

    order = [request.body["messages"][0]["content"] for request in ollama.requests]
    assert order == ["BATCH", "INTERACTIVE", "SCHEDULED", "BATCH"]


async def test_a_conversation_stays_on_its_host_and_the_headers_say_why(start, ollama, new_host):
    hosts = [ollama, await new_host(), await new_host()]
    for host in hosts:
        host.preload("small", 8192)
    stack = await start("gateway", hosts=hosts_config(hosts))
    talks = [[{"role": "system", "content": "Be brief."}] for _ in hosts]
    placements = [[] for _ in talks]

    for turn in range(3):
        for number, messages in enumerate(talks):
            messages.append({"role": "user", "content": f"Talk {number}, turn {turn}."})
            response = await ask(stack, messages=messages)
            messages.append(response.json()["message"])
            placements[number].append((response.headers["corral-host"], response.headers["corral-reason"]))

    assert len({each[0][0] for each in placements}) == 3
    for (host, reason), *later in placements:
        assert (reason, later) == ("model_loaded", [(host, "conversation")] * 2)
