"""Hosts of unequal speed, and calls that may or may not need a load, beside nginx's `least_conn`."""

import re
from contextlib import asynccontextmanager
from statistics import mean

from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, session_for, simulated, tail, taking
from scripts.bench.rows import Row
from tests.fakes.ollama import Model

FAST_SECONDS, SLOW_SECONDS = 0.2, 2
SMALL_WINDOW, LARGE_WINDOW = 8192, 32_768


@asynccontextmanager
async def _fleet(start, slow_count):
    """The slow hosts come first, so that no tie falls to a fast one."""
    async with (
        simulated(slow_count, "small", slots=1, **taking(SLOW_SECONDS)) as slow,
        simulated(2, "small", slots=1, **taking(FAST_SECONDS)) as fast,
    ):
        for host in (*slow, *fast):
            host.preload("small", SMALL_WINDOW)
        async with start([host.url for host in (*slow, *fast)]) as proxy:
            yield proxy


async def _work(start, slow_count, clients, calls):
    bodies = [chat("small", f"Call {n}.", options={"num_ctx": SMALL_WINDOW}) for n in range(calls)]
    async with _fleet(start, slow_count) as proxy:
        timings, seconds = await drive(proxy, clients, bodies)
    return [timing.whole for timing in timings], seconds


async def few_clients():
    (ours, _), (theirs, _) = [await _work(start, 2, 3, 200) for start in (proxies.corral, proxies.nginx)]
    alone = mean((await _work(proxies.corral, 0, 3, 200))[0])

    def told(seconds):
        slow = mean(each >= SLOW_SECONDS for each in seconds)
        return f"{mean(seconds) / alone:.2f}x the fast two alone, {slow:.0%} of calls slow, {tail(seconds)}"

    work, notes = "Mean call, 2 fast and 2 slow hosts, 3 clients", f"{told(ours)}; nginx: {told(theirs)}"
    met = mean(ours) <= 1.1 * alone
    yield Row(work, "ms", 1000 * mean(ours), "nginx", 1000 * mean(theirs), "1.1x the fast two", met, notes)


async def many_clients():
    calls, capacity = 440, 2 / FAST_SECONDS + 2 / SLOW_SECONDS
    runs = [await _work(start, 2, 40, calls) for start in (proxies.corral, proxies.nginx)]
    ours, theirs = (calls / seconds for _, seconds in runs)
    notes = f"{ours / capacity:.0%}. {tail(runs[0][0])}; nginx: {theirs / capacity:.0%}, {tail(runs[1][0])}"
    work, met = "2 fast and 2 slow hosts, 40 clients", ours >= 0.95 * capacity
    yield Row(work, "calls/s", ours, "nginx", theirs, "95% of capacity", met, notes)


async def _loads(start, models, bodies, /, **settings):
    """The loads that the host made, and those that the proxy counted, if it counts any."""
    async with simulated(1, *models, slots=1, load_seconds=0.2) as (host,):
        host.preload(models[0].name, SMALL_WINDOW)
        async with start([host.url], **settings) as proxy:
            await drive(proxy, 1, bodies)
            async with session_for(proxy) as session, session.get("/metrics") as response:
                counts = re.findall(r"(?m)^corral_cold_loads_total\S* (\S+)", await response.text())
    return len(host.loads), sum(map(float, counts))


async def windows():
    models = [Model("small", context_length=LARGE_WINDOW)]
    profile = {"models": {"profiles": {"small": {"num_ctx": LARGE_WINDOW}}}}
    small, large = (chat("small", options={"num_ctx": size}) for size in (SMALL_WINDOW, LARGE_WINDOW))
    ours, _ = await _loads(proxies.corral, models, [small, chat("small")] * 5, **profile)
    theirs, _ = await _loads(proxies.nginx, models, [small, large] * 5)
    yield Row("10 calls that alternate two windows", "loads", ours, "nginx", theirs, "1", ours <= 1)


async def load_count():
    models = [first := Model("one"), Model("two", digest=first.digest)]
    bodies = [
        chat(name, options={"num_ctx": SMALL_WINDOW, **options})
        for options in ({}, {"num_batch": 64}, {})
        for name in ("one", "two") * 2
    ]
    made, counted = await _loads(proxies.corral, models, bodies)
    behind_nginx, _ = await _loads(proxies.nginx, models, bodies)
    work, notes = "12 calls by two names, two changes of num_batch", f"corral counted {counted:.0f}"
    yield Row(work, "loads", made, "nginx", behind_nginx, "Counted as made", counted == made, notes)
