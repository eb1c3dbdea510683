"""pydantic-ai in a process of its own. It reads a number of runs, makes them, and prints their CPU time."""

import asyncio
import sys
import tempfile
import time

import uvloop
from dbos import DBOS
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from scripts.bench.runs.script import repeat
from tests.fakes.mcp_server import mcp_server


async def main(url, durable, folder):
    if durable:
        DBOS(
            config={
                "name": "peer",
                "system_database_url": f"sqlite:///{folder}/dbos.db",
                "log_level": "ERROR",
            }
        )
    agent = Agent(
        OpenAIChatModel("small", provider=OpenAIProvider(base_url=url, api_key="unused")),
        name="peer",
        toolsets=[MCPToolset(StdioTransport(**mcp_server("add")), id="kit")],
        capabilities=[DBOSDurability()] if durable else [],
    )

    async def run():
        return (await agent.run("Add them up.")).output

    if durable:
        run = DBOS.workflow()(run)
        DBOS.launch()
    async with agent:  # one connection to the MCP server, as corral has
        while line := await asyncio.to_thread(sys.stdin.readline):
            before = time.process_time()
            await repeat(run, int(line))
            print(time.process_time() - before, flush=True)
    if durable:
        DBOS.destroy()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        uvloop.run(main(sys.argv[1], sys.argv[2] == "durable", scratch))
