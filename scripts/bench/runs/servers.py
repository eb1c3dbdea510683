"""A corral with an instant host and an instant tool."""

from contextlib import asynccontextmanager

from corral.client import Client
from scripts.bench.gateway import proxies
from scripts.bench.gateway.load import simulated
from tests.fakes.mcp_server import mcp_server


@asynccontextmanager
async def server_with(reply, **settings):
    async with (
        simulated(1, "small", reply=reply) as (host,),
        proxies.corral([host.url], slots=8, mcpServers={"kit": mcp_server("add")}, **settings) as server,
        Client(server.url) as client,
    ):
        yield server, client


async def cpu_of(server, work):
    """The seconds that the server's own process spends while `work` is awaited."""
    before = sum(server.process.cpu_times()[:2])
    await work
    return sum(server.process.cpu_times()[:2]) - before
