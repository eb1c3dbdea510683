"""Whether a call costs more when there are ten times as many."""

import asyncio
import re

from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, session_for, simulated, tail, taking
from scripts.bench.rows import Row

_QUEUE_DEPTH = re.compile(r'corral_queue_depth{priority="interactive"} (\S+)')


async def _held_until_all_are_in(count, slots, calls, **settings):
    """The hosts answer nothing until every call is open. Gives milliseconds of CPU for each."""
    go = asyncio.Event()

    async def hold(request):
        await go.wait()

    async def release(proxy, hosts):
        async with session_for(proxy) as session:
            while not go.is_set():
                await asyncio.sleep(1)
                async with session.get("/metrics") as response:
                    depth = _QUEUE_DEPTH.search(await response.text())  # absent while calls still pour in
                if depth and float(depth[1]) + sum(host.in_flight for host in hosts) >= calls:
                    go.set()

    async with (
        simulated(count, "small", slots=slots, hook=hold, **settings) as hosts,
        proxies.corral([host.url for host in hosts], slots=slots) as proxy,
    ):
        before, bodies = proxy.cpu_seconds(), [chat("small", f"Call {n}.") for n in range(calls)]
        (timings, _), _ = await asyncio.gather(drive(proxy, calls, bodies), release(proxy, hosts))
        assert max(host.peak_in_flight for host in hosts) <= slots
        cost = 1000 * (proxy.cpu_seconds() - before) / calls
        return cost, f"{proxy.megabytes():.0f} MB, {tail(timing.whole for timing in timings)}"


async def _beside_a_tenth(work, large, small, **settings):
    ours, our_notes = await _held_until_all_are_in(*large, **settings)
    theirs, their_notes = await _held_until_all_are_in(*small, **settings)
    notes = f"No error. {our_notes}; at a tenth: {their_notes}"
    return Row(f"CPU per call, {work}", "ms", ours, "a tenth", theirs, "2x", ours <= 2 * theirs, notes)


async def open_streams():
    streaming = {"reply": lambda body: " word" * 20, "token_seconds": 0.25}
    yield await _beside_a_tenth("1,000 open streams", (10, 100, 1000), (1, 100, 100), **streaming)


async def long_queue():
    yield await _beside_a_tenth(
        "200 hosts and 10,000 waiting", (200, 1, 10_200), (20, 1, 1020), **taking(0.05)
    )
