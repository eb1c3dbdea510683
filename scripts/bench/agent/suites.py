"""The benchmark's suites, and a plain MCP client of their servers."""

from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

_HERE = Path(__file__).parent
DEVELOPMENT = ["courier", "garden", "machines", "marina", "theatre"]
HELD_OUT = "held_out"
DOMAINS = {name: _HERE / "domains" / f"{name}.yaml" for name in DEVELOPMENT} | {
    HELD_OUT: _HERE / "domains" / HELD_OUT / "suite.yaml"
}


@asynccontextmanager
async def connected(suite, effects_file):
    (server,) = suite.servers(effects_file).values()
    async with Client(StdioServerParameters(command=server.command, args=server.args, env=server.env)) as mcp:
        yield mcp


def text_of(result):
    return "\n".join(block.text for block in result.content if block.type == "text")
