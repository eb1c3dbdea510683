"""corral's services as processes that can be killed and paused."""

import asyncio
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import yaml

from corral.common.config.server import PEER_NAMES
from scripts.parts.cache import PartError
from scripts.parts.processes import free_port, running

APART = {name: [name] for name in ("checkpoint", "broker", "router", "edge")} | {
    f"{name}-{replica}": [name] for name in ("gateway", "agent") for replica in (1, 2)
}
TOGETHER = {"all": [*PEER_NAMES, "edge"]}


class Process:
    def __init__(self, folder, name, services):
        self.http, self.grpc, self.metrics = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.url, self.probes = f"http://{self.http}", f"http://{self.metrics}"
        self.services = services
        self.log = folder / f"{name}.log"
        self._command = [Path(sys.executable).with_name("corral"), "serve", *services]
        self._command += ["--config", folder / f"{name}.yaml"]
        self._running = ExitStack()

    def times_ready(self):
        return self.log.read_bytes().count(b'"event": "ready"') if self.log.exists() else 0

    async def start(self):
        before = self.times_ready()
        server = running(self._command, lambda: self.times_ready() > before, self.log)
        self._child = await asyncio.to_thread(self._running.enter_context, server)

    async def stop(self):
        await asyncio.to_thread(self._running.close)

    def cpu_seconds(self):
        return sum(psutil.Process(self._child.pid).cpu_times()[:2])

    def send(self, number):
        self._child.send_signal(number)

    async def terminate(self):
        self.send(signal.SIGTERM)
        code = await asyncio.to_thread(self._child.wait)
        await self.stop()
        return code

    async def kill(self, seconds):
        self._child.kill()
        await self.stop()
        await asyncio.sleep(seconds)
        try:
            await self.start()
        except PartError:  # the database went away as it started; a supervisor would try again too
            await self.start()

    async def pause(self, seconds):
        self.send(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            self.send(signal.SIGCONT)


def configure(folder, layout, settings):
    """Returns the processes by name."""
    processes = {name: Process(folder, name, services) for name, services in layout.items()}
    peers = {
        peer: f"ipv4:{','.join(targets)}"
        for peer in PEER_NAMES
        if (targets := [each.grpc for each in processes.values() if peer in each.services])
    }
    for name, process in processes.items():
        own = {"listen": process.http, "grpc_listen": process.grpc, "metrics_listen": process.metrics}
        shared = {"peers": peers, "service_secret": "chaos-only"}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(settings | shared | own))
    return processes
