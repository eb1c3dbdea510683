"""corral's services as processes that can be killed and paused."""

import asyncio
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from corral.common.config.server import PEER_NAMES
from scripts.parts.cache import PartError
from scripts.parts.processes import free_port, running

APART = {name: [name] for name in ("gateway", "checkpoint", "broker", "router", "edge")} | {
    "agent-1": ["agent"],
    "agent-2": ["agent"],
}
TOGETHER = {"all": [*PEER_NAMES, "edge"]}


class Process:
    def __init__(self, folder, name, services):
        self.log = folder / f"{name}.log"
        self._command = [Path(sys.executable).with_name("corral"), "serve", *services]
        self._command += ["--config", folder / f"{name}.yaml"]
        self._running = ExitStack()

    def _times_ready(self):
        return self.log.read_bytes().count(b'"event": "ready"') if self.log.exists() else 0

    async def start(self):
        before = self._times_ready()
        server = running(self._command, lambda: self._times_ready() > before, self.log)
        self._child = await asyncio.to_thread(self._running.enter_context, server)

    async def stop(self):
        await asyncio.to_thread(self._running.close)

    async def kill(self, seconds):
        self._child.kill()
        await self.stop()
        await asyncio.sleep(seconds)
        try:
            await self.start()
        except PartError:  # the database went away as it started; a supervisor would try again too
            await self.start()

    async def pause(self, seconds):
        self._child.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            self._child.send_signal(signal.SIGCONT)


def configure(folder, layout, settings):
    """Returns the edge's URL, and the processes by name."""
    targets, edge = {name: f"127.0.0.1:{free_port()}" for name in layout}, f"127.0.0.1:{free_port()}"
    peers = {
        peer: "ipv4:" + ",".join(targets[name] for name, services in layout.items() if peer in services)
        for peer in PEER_NAMES
    }
    for name in layout:
        own = {"listen": edge, "grpc_listen": targets[name], "peers": peers, "service_secret": "chaos-only"}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(settings | own))
    return f"http://{edge}", {name: Process(folder, name, services) for name, services in layout.items()}
