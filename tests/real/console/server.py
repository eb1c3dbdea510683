"""The one server that all browser tests share. Each test has a team of its own, which keeps them apart."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

from corral.client import Client
from scripts.parts.processes import free_port
from tests.fakes.mcp_server import mcp_server
from tests.fakes.ollama import Model, echo, embedding_model
from tests.fixtures.command import Command
from tests.fixtures.stack import until
from tests.fixtures.teams import teams_of

TEAMS = [f"team-{n}" for n in range(100)]
MODELS = ["small", "large", Model("seeing", capabilities=("completion", "tools", "vision"))]
SHARED_MODELS = ["twin", "flaky"]
"""Both hosts have these. The others are on gpu-1 alone, so a test scripts only that host."""


def models_of_first_host():
    return [*MODELS, *SHARED_MODELS, embedding_model("embedder")]


class Server:
    """A team's key is its name. `ops` is the admin, and `thrifty` has a budget."""

    def __init__(self, folder, first_host, second_host):
        self.hosts, self.tool_log = (first_host, second_host), folder / "tool-calls"
        self.url = f"http://127.0.0.1:{free_port()}"
        self._command = Command(folder, first_host)
        thrifty = {"budget": {"tokens": 1000, "per": "month"}}
        self._command.configure(
            listen=self.url.removeprefix("http://"),
            log_level="info",
            hosts=[
                {"name": "gpu-1", "url": first_host.url, "slots": 8, "priority": 1},
                {"name": "gpu-2", "url": second_host.url, "slots": 2},
            ],
            gateway={"poll_seconds": 0.5, "policy": "least_inflight"},
            models={"default": "small"},
            mcpServers={
                "safe": mcp_server("echo", log=self.tool_log),
                "risky": mcp_server("add", "erase", log=self.tool_log, needs_approval=True),
            },
            agents={"clock": {"description": "Tells the time.", "tools": ["current_time"], "teams": ["ops"]}},
            teams=teams_of(**{name: {} for name in TEAMS}, ops={"admin": True}, thrifty=thrifty),
            shutdown={"notice_seconds": 0, "drain_seconds": 3600},
        )

    async def start(self):
        self._process, _ = await self._command.serve()
        self._log_reader = asyncio.ensure_future(self._process.stderr.read())  # a full pipe would block it

    async def stop(self):
        self._process.terminate()
        await self._process.wait()
        await self._log_reader

    @asynccontextmanager
    async def paused(self):
        os.kill(self._process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self._process.pid, signal.SIGCONT)

    def client(self, team):
        return Client(self.url, api_key=team)

    async def reset(self, team):
        """Ends what a test has left under way."""
        async with self.client(team) as client, self.client("ops") as admin:
            for run in (await client.runs(page_size=500)).runs:
                if not run.ended_at:
                    await client.cancel_run(run.id)
            for batch in (await client.batches()).batches:
                await client.cancel_batch(batch.name)
            for host in (await admin.hosts()).hosts:
                if host.drained:
                    await admin.undrain(host.name)
        for host in self.hosts:
            await until(lambda host=host: not host.in_flight)
            host.script.clear()
            host.requests.clear()
            host.hook, host.reply = None, echo
        self.tool_log.unlink(missing_ok=True)
