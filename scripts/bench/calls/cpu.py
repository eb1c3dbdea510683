"""The CPU that records and the request log add to a relayed call."""

import asyncio
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import yaml

from corral.client import Client
from corral.common.trust import hash_key
from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import chat, drive, simulated
from scripts.bench.gateway.overhead import PATH, PLAIN_CLIENTS, PLAIN_TOKENS
from scripts.bench.rows import Row
from scripts.parts.postgres import running_postgres
from scripts.parts.processes import free_port

ROUNDS, CALLS_A_ROUND = 5, 2000
COMMANDS = [proxies.BIN / "corral"], [sys.executable, Path(__file__).with_name("unrecorded.py")]


def serve(command, host, database):
    config = {
        "listen": f"127.0.0.1:{(port := free_port())}",
        "grpc_listen": f"127.0.0.1:{free_port()}",
        "hosts": [{"name": "host-0", "url": host.url, "slots": PLAIN_CLIENTS}],
        "teams": {"bench": {"key_sha256": [hash_key(proxies.KEY)]}},
        "database": database,
    }
    files = {"corral.yaml": yaml.safe_dump(config)}
    return proxies.started([*command, "serve", "--config", "corral.yaml"], files, port, "/v1/health")


async def one_round(proxy):
    """Milliseconds for each call. Listing the records has the last of them written."""
    async with Client(proxy.url, api_key=proxies.KEY) as client:
        before = proxy.cpu_seconds()
        await drive(proxy, PLAIN_CLIENTS, [chat("small")] * CALLS_A_ROUND, PATH)
        recorded = bool((await client.calls(page_size=1)).calls)
        return 1000 * (proxy.cpu_seconds() - before) / CALLS_A_ROUND, recorded


async def cpu_per_request(*, on_postgres):
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres()) if on_postgres else None
        databases = [postgres and stack.enter_context(postgres.fresh_database()) for _ in COMMANDS]
        async with (
            simulated(1, "small", reply=lambda _: " word" * PLAIN_TOKENS) as (host,),
            serve(COMMANDS[0], host, databases[0]) as recording,
            serve(COMMANDS[1], host, databases[1]) as plain,
        ):
            # Both at once, so that whatever else the machine does slows both alike.
            rounds = [await asyncio.gather(one_round(recording), one_round(plain)) for _ in range(1 + ROUNDS)]
    assert [recorded for _, recorded in rounds[0]] == [True, False]
    pairs = [(with_them, without) for (with_them, _), (without, _) in rounds[1:]]
    ours, theirs = map(median, zip(*pairs, strict=True))
    rises = sorted(with_them / without - 1 for with_them, without in pairs)
    notes = f"{median(rises):+.0%}; from {rises[0]:+.0%} to {rises[-1]:+.0%} in {ROUNDS} rounds"
    work = f"CPU per plain request, on {'PostgreSQL' if on_postgres else 'SQLite'}"
    yield Row(work, "ms", ours, "no records", theirs, "+15%", median(rises) <= 0.15, notes)
