"""Measures what durable runs cost. It writes each row that it measures into docs/reliability.md."""

import argparse
import asyncio
import sqlite3
import sys
import time
from asyncio.subprocess import PIPE
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import mean, median

import uvloop

from scripts.bench.rows import DOCS, Row, measure, update
from scripts.bench.runs import peer
from scripts.bench.runs.growth import growth
from scripts.bench.runs.neighbour import neighbour
from scripts.bench.runs.script import ANSWER, ROUNDS, as_ollama, one_round, openai_host, repeat
from scripts.bench.runs.servers import cpu_of, server_with

RUNS, TIMES = 40, 5


@asynccontextmanager
async def peer_at(url, kind):
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-m", peer.__name__, url, kind, stdin=PIPE, stdout=PIPE
    )

    async def cpu_seconds():
        child.stdin.write(f"{RUNS}\n".encode())
        return float(await child.stdout.readline())

    try:
        yield cpu_seconds
    finally:
        child.stdin.close()
        await child.wait()


@asynccontextmanager
async def corral_with(**settings):
    async with server_with(as_ollama, **settings) as (server, client):

        async def run():
            return (await client.run("Add them up.")).output

        yield lambda: cpu_of(server, repeat(run, RUNS))


async def cpu():
    """The peer does not check its answers, so corral is measured both as it comes and without that call."""
    async with (
        corral_with() as checking,
        corral_with(agent={"without": ["check"]}) as not_checking,
        openai_host() as url,
        peer_at(url, "durable") as durable,
        peer_at(url, "plain") as plain,
    ):
        contenders = (checking, not_checking, durable, plain)
        _warm_up, *taken = [[await each() for each in contenders] for _ in range(1 + TIMES)]
    usual, unchecked, with_dbos, without = (
        1000 * median(each) / RUNS / ROUNDS for each in zip(*taken, strict=True)
    )
    work = "CPU per tool round"
    for label, mine in ((work, usual), (f"{work}, with no answer check", unchecked)):
        ratio = f"{mine / with_dbos:.2f}x"
        yield Row(label, "ms", mine, "pydantic-ai with DBOS", with_dbos, "1x", mine <= with_dbos, ratio)
    label, ratio = f"{work}, beside no storage", f"{usual / without:.1f}x"
    yield Row(label, "ms", usual, "pydantic-ai, storing nothing", without, notes=ratio)


def _stored_bytes(server):
    with closing(sqlite3.connect(Path(server.process.cwd(), ".corral", "corral.db"))) as db:
        return db.execute("SELECT sum(payload) FROM dbstat").fetchone()[0]


async def long_session():
    async with server_with(one_round) as (server, client):
        for _ in range(20):
            await client.run("Warm up.")
        seconds, sizes = [], [_stored_bytes(server)]
        for turn in range(210):
            began = time.monotonic()
            run = await client.run(
                f"Order {turn} came in for {7 * turn} crates. What is the total?", session="long"
            )
            assert run.output == ANSWER, run.error
            seconds.append(time.monotonic() - began)
            sizes.append(_stored_bytes(server))
    early, late = (1000 * mean(seconds[at - 10 : at + 10]) for at in (20, 200))
    yield Row(
        "Time of turn 200", "ms", late, "turn 20", early, "2x", late <= 2 * early, f"{late / early:.2f}x"
    )
    early, late = ((sizes[at + 10] - sizes[at - 10]) / 20 for at in (20, 200))
    yield Row(
        "Stored by turn 200", "bytes", late, "turn 20", early, "2x", late <= 2 * early, f"{late / early:.2f}x"
    )


async def crowd():
    async with server_with(as_ollama) as (server, client):
        began = time.monotonic()
        runs = await asyncio.gather(*(client.run("Add them up.") for _ in range(500)), return_exceptions=True)
        notes = f"{time.monotonic() - began:.0f} s, {server.megabytes():.0f} MB"
    outcomes = Counter(
        str(run) if isinstance(run, Exception) else run.output or str(run.error) for run in runs
    )
    good = outcomes.pop(ANSWER, 0)
    notes += "".join(f". {count} gave: {cause}" for cause, count in outcomes.items())
    yield Row("500 runs at once that succeed", "runs", good, "started", len(runs), "all", not outcomes, notes)


SCENARIOS = {each.__name__: each for each in (cpu, long_session, crowd, growth, neighbour)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENARIOS)
    only = parser.parse_args().only
    rows = uvloop.run(measure([SCENARIOS[only]] if only else SCENARIOS.values()))
    update(rows, DOCS / "reliability.md")
