"""What the same work costs once ten times as many runs, sessions and audit records are stored."""

import itertools

from scripts.bench.rows import Row
from scripts.bench.runs.script import one_round, repeat
from scripts.bench.runs.servers import cpu_of, server_with

USUAL, SAMPLE, LOOKS = 100, 100, 40
MOST_GROWTH = 1.25  # of a cost that should not grow at all; two measurements differ by up to this much


async def growth():
    async with server_with(one_round) as (server, client):
        numbers = itertools.count()

        async def run():
            return (await client.run("Add them up.", session=f"session-{next(numbers)}")).output

        async def look_and_delete():
            for _ in range(LOOKS):
                newest = (await client.runs()).runs[0]
                await client.runs(status="waiting")
                await client.sessions()
                await client.tool_calls()
                await client.tool_calls(run_id=newest.id)
                await client.get_session(newest.session)
                await client.delete_session(newest.session)

        async def costs_after(more):
            await repeat(run, more - SAMPLE)
            per_run = await cpu_of(server, repeat(run, SAMPLE)) / SAMPLE
            per_look = await cpu_of(server, look_and_delete()) / LOOKS
            return 1000 * per_run, 1000 * per_look, server.process.memory_info().rss / 1e6

        await repeat(run, LOOKS)
        await look_and_delete()  # so that no first use is in a figure
        usual, tenfold = await costs_after(USUAL), await costs_after(9 * USUAL + LOOKS)
    works = (("CPU per run", "ms"), ("CPU to list, read and delete", "ms"), ("Memory", "MB"))
    for (work, unit), few, many in zip(works, usual, tenfold, strict=True):
        met, ratio = many <= MOST_GROWTH * few, f"{many / few:.2f}x"
        yield Row(
            f"{work}, {10 * USUAL:,} stored",
            unit,
            many,
            f"{USUAL} stored",
            few,
            f"{MOST_GROWTH}x",
            met,
            ratio,
        )
