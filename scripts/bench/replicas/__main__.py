"""What a grant costs the elected gateway, beside what a call costs a relay. It writes docs/cluster.md."""

import asyncio
import itertools
import os
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import grpc
import orjson
import uvloop

from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from scripts.bench.gateway.load import chat, simulated
from scripts.bench.rows import DOCS, Row, measure, publish
from scripts.chaos import cluster
from scripts.parts.postgres import running_postgres

CALLS, TOKENS, PACE_SECONDS, SLOTS = 1500, 20, 0.02, 4


async def call(stubs, clients, count):
    numbers = iter(range(count))

    async def client(stub):
        for number in numbers:
            body = orjson.dumps(chat("small", f"Call {number} of {count}.")).decode()
            request = pb.InferRequest(model="small", body_json=body, stream=True)
            assert "".join([reply.lines async for reply in stub.Infer(request)]).count("word") == TOKENS

    await asyncio.gather(*map(client, itertools.islice(itertools.cycle(stubs), clients)))


async def costs(postgres, host_count, clients):
    """Milliseconds of CPU for each call: in the elected replica, which relays none, and in the two others."""
    async with AsyncExitStack() as stack:
        answers = {"reply": lambda body: " word" * TOKENS, "token_seconds": PACE_SECONDS, "slots": SLOTS}
        hosts = await stack.enter_async_context(simulated(host_count, "small", **answers))
        for host in hosts:
            host.preload("small", 8192)
        settings = {
            "database": stack.enter_context(postgres.fresh_database()),
            "hosts": [{"name": f"host-{n}", "url": host.url, "slots": SLOTS} for n, host in enumerate(hosts)],
        }
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        layout = {name: ["gateway"] for name in ("elected", "relay-1", "relay-2")}
        elected, *relays = processes = list(cluster.configure(folder, layout, settings).values())
        for process in processes:  # the first to start is elected
            stack.push_async_callback(process.stop)
            await process.start()
        channels = [
            await stack.enter_async_context(grpc.aio.insecure_channel(relay.grpc)) for relay in relays
        ]
        stubs = [GatewayServiceStub(channel) for channel in channels]
        await call(stubs, clients, clients)
        before = [process.cpu_seconds() for process in processes]
        await call(stubs, clients, CALLS)
        assert max(host.peak_in_flight for host in hosts) <= SLOTS
        assert "this replica" in elected.log.read_text()
        spent = [
            1000 * (each.cpu_seconds() - had) / CALLS for each, had in zip(processes, before, strict=True)
        ]
        return spent[0], sum(spent[1:])


async def grants():
    with running_postgres() as postgres:
        for host_count, clients, state in ((16, 128, "all busy"), (200, 64, "mostly idle")):
            grant, relayed = await costs(postgres, host_count, clients)
            notes = (
                f"One core would grant {1000 / grant:,.0f} calls a second, and relay {1000 / relayed:,.0f}"
            )
            yield Row(
                f"CPU per grant, {host_count} hosts, {state}",
                "ms",
                grant,
                "a relay's call",
                relayed,
                notes=notes,
            )


if __name__ == "__main__":
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    publish(uvloop.run(measure([grants])), DOCS / "cluster.md")
