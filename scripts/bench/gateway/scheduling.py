"""What scheduling earns, beside nginx's `least_conn`."""

import asyncio
import json
import random
from contextlib import ExitStack
from statistics import median

import grpc

from corral.api.v1 import common_pb2, gateway_pb2, gateway_pb2_grpc
from corral.common.tasks import in_background
from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, p99, session_for, simulated, tail, taking, timed
from scripts.bench.rows import Row
from scripts.parts.cache import cache_folder
from scripts.parts.models import ollama_with
from scripts.parts.ollama import running_ollama

PROXIES = (proxies.corral, proxies.nginx)
CALLS_PER_HOST = 80


async def _mixed(start, count, call_seconds):
    rng = random.Random(count)
    models = [f"model-{n}" for n in range(count // 4 * 3)]
    asked = [model for n, model in enumerate(models) for _ in range(CALLS_PER_HOST * (1 + (n % 3 == 0)))]
    rng.shuffle(asked)
    settings = {"slots": 1, "max_loaded": 1, "load_seconds": 5 * call_seconds, **taking(call_seconds)}
    async with simulated(count, *models, **settings) as hosts, start([host.url for host in hosts]) as proxy:
        timings, seconds = await drive(
            proxy, 4 * count, [chat(model, f"Call {n}.") for n, model in enumerate(asked)]
        )
    return seconds, f"{sum(len(host.loads) for host in hosts)} loads, {tail(t.whole for t in timings)}"


async def mixed(count, seconds, most_in_bounds):
    bound = (CALLS_PER_HOST + 5) * seconds
    (ours, our_notes), (theirs, their_notes) = [await _mixed(start, count, seconds) for start in PROXIES]
    notes = f"{theirs / ours:.1f}x faster, {ours / bound:.2f}x the bound. {our_notes}; nginx: {their_notes}"
    work, met = (
        f"Mixed models, {count} hosts, {seconds} s calls",
        2 * ours <= theirs and ours <= most_in_bounds * bound,
    )
    yield Row(work, "s", ours, "nginx", theirs, f"2x; {most_in_bounds}x the bound", met, notes)


async def _conversations(start, at_once):
    settings = {
        "slots": 2,
        "prompt_token_seconds": 0.001,
        "token_seconds": 0.005,
        "reply": lambda _: " so" * 20,
    }
    numbers, firsts = iter(range(48)), []

    async def talk(session):
        for number in numbers:
            rng = random.Random(number)
            messages = [{"role": "system", "content": "Be brief. " * 25}]
            for exchange in range(8):
                messages.append({"role": "user", "content": f"c{number} " * (30 if exchange else 400)})
                body = {"model": "small", "messages": messages, "options": {"num_ctx": 4096}}
                firsts.append((await timed(session, body)).first)
                messages.append({"role": "assistant", "content": " so" * 20})
                await asyncio.sleep(rng.uniform(0, 0.2))

    async with simulated(8, "small", **settings) as hosts:
        for host in hosts:
            host.preload("small")
        async with start([host.url for host in hosts], slots=2) as proxy, session_for(proxy) as session:
            await asyncio.gather(*(talk(session) for _ in range(at_once)))
    return firsts


async def conversations(at_once):
    ours, theirs = [await _conversations(start, at_once) for start in PROXIES]
    target, met = "1/2", 2 * median(ours) <= median(theirs)
    if at_once > 16:
        target, met = "1/4; p99 no later", 4 * median(ours) <= median(theirs) and p99(ours) <= p99(theirs)
    work, notes = f"First token, {at_once} conversations on 16 slots", f"{tail(ours)}; nginx: {tail(theirs)}"
    yield Row(work, "ms", 1000 * median(ours), "nginx", 1000 * median(theirs), target, met, notes)


async def _control(start):
    async with simulated(4, "small", slots=1, **taking(0.5)) as hosts, start([h.url for h in hosts]) as proxy:
        timings, seconds = await drive(proxy, 16, [chat("small", f"Call {n}.") for n in range(96)])
    return len(timings) / seconds, tail(timing.whole for timing in timings)


async def control():
    (ours, our_tail), (theirs, their_tail) = [await _control(start) for start in PROXIES]
    notes = f"{ours / theirs:.1%}. {our_tail}; nginx: {their_tail}"
    yield Row(
        "One model, no conversations", "calls/s", ours, "nginx", theirs, "97%", ours >= 0.97 * theirs, notes
    )


async def priority():
    call_seconds, rng = 0.2, random.Random(0)

    async def interactive(proxy):
        async with session_for(proxy) as session:
            waits = []
            for number in range(20):
                await asyncio.sleep(rng.uniform(0, call_seconds))
                waits.append((await timed(session, chat("small", f"Call {number}."))).whole)
        return waits

    async def batch(gateway):
        body = json.dumps(chat("small"))
        request = gateway_pb2.InferRequest(model="small", body_json=body, priority=common_pb2.PRIORITY_BATCH)
        while True:
            async for _ in gateway.Infer(request):
                pass

    async with (
        simulated(4, "small", slots=1, **taking(call_seconds)) as hosts,
        proxies.corral([host.url for host in hosts]) as proxy,
        grpc.aio.insecure_channel(proxy.grpc_target) as channel,
    ):
        alone = await interactive(proxy)
        async with in_background(*(batch(gateway_pb2_grpc.GatewayServiceStub(channel)) for _ in range(64))):
            beside = await interactive(proxy)
    met, notes = max(beside) <= max(alone) + call_seconds, f"{tail(beside)}; with no batch: {tail(alone)}"
    work = "Slowest interactive call beside a batch"
    yield Row(work, "ms", 1000 * max(beside), "no batch", 1000 * max(alone), "+200 ms, one call", met, notes)


async def _real(start, models):
    logs = [cache_folder("bench") / f"ollama-{number}.log" for number in range(2)]
    asked = models * 20
    random.Random(0).shuffle(asked)
    options = {"num_predict": 12, "num_thread": 1, "num_ctx": 2048, "temperature": 0}
    with ExitStack() as stack:
        for log in logs:
            log.unlink(missing_ok=True)
        urls = [
            stack.enter_context(running_ollama({"OLLAMA_MAX_LOADED_MODELS": "1"}, log=log)) for log in logs
        ]
        async with start(urls) as proxy:
            bodies = [chat(model, f"Tell story {n}.", options=options) for n, model in enumerate(asked)]
            timings, seconds = await drive(proxy, 8, bodies)
    # Ollama logs this once for each load, and "runner started" twice.
    loads = sum(log.read_text().count('msg="loaded runners"') for log in logs)
    return seconds, f"{loads} loads, {tail(timing.whole for timing in timings)}"


def _middle_of(tries):
    (fastest, _), (seconds, notes), (slowest, _) = sorted(tries)
    return seconds, f"{fastest:.1f} to {slowest:.1f} s, {notes}"


async def real():
    models = ["smollm2:135m", "smollm2:360m"]
    with ollama_with(*models):
        pass
    tries = [[await _real(start, models) for start in PROXIES] for _ in range(3)]
    (ours, our_notes), (theirs, their_notes) = map(_middle_of, zip(*tries, strict=True))
    yield Row(
        "Two real Ollama servers", "s", ours, "nginx", theirs, notes=f"{our_notes}; nginx: {their_notes}"
    )
