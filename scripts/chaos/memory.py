"""Other processes' memory, as Linux tells it."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil


def peak_memory(pid):
    """The most bytes that it has had resident; 0 for one that has ended."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0


class MemoryCap:
    """Does what a container's limit does, which only root could set: it kills a server that passes it."""

    def __init__(self, servers, most_bytes):
        self._servers, self._most_bytes = servers, most_bytes
        self.peaks, self.dead = Counter(), set()

    async def enforce(self):
        while True:
            self.look()
            await asyncio.sleep(0.5)

    def look(self):
        """Peaks are the kernel's own, so none falls between two looks. A server's children count too."""
        for name, server in self._servers.items():
            if not server.is_running() or server.status() == psutil.STATUS_ZOMBIE:
                self.dead.add(name)
                continue
            peak = sum(peak_memory(each.pid) for each in (server, *server.children(recursive=True)))
            self.peaks[name] = max(self.peaks[name], peak)
            if peak > self._most_bytes:
                self.dead.add(name)
                server.kill()
