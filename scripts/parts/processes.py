"""Runs a server as a child process that cannot outlive this one."""

import itertools
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from scripts.parts.cache import PartError

START_SECONDS = 90
STOP_SECONDS = 10

# The guard's stdin closes when this process dies, however it dies: no signal handler could promise that.
GUARD = f"""
read _
kill -s INT -- "-$0"
for _ in $(seq {STOP_SECONDS * 10}); do kill -s 0 -- "-$0" || exit; sleep 0.1; done
kill -s KILL -- "-$0"
"""


# Below the range that the system picks from, or an outgoing connection could take one before its server does.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(20_000, 32_000), 12_000))


def free_port() -> int:
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


def answers(url: str) -> bool:
    """Whether a GET of the URL succeeds."""
    try:
        return httpx.get(url, timeout=5, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def running(
    command: Sequence[str | Path], is_ready: Callable[[], bool], log: Path | None = None, **popen: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a server and waits until it is ready. Stops it, and its process group, with SIGINT."""
    quiet = subprocess.DEVNULL
    with log.open("a+b") if log else tempfile.TemporaryFile("a+b") as output:
        server = subprocess.Popen(
            command, stdin=quiet, stdout=output, stderr=output, process_group=0, **popen
        )
        guard = subprocess.Popen(
            ["sh", "-c", GUARD, str(server.pid)],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
        with guard:
            try:
                if not _becomes_ready(server, is_ready):
                    output.seek(0)
                    last_lines = output.read().decode(errors="replace").splitlines()[-3:]
                    raise PartError(f"{Path(command[0]).name} did not start: {' '.join(last_lines)}")
                yield server
            finally:
                _stop(server)
                guard.kill()


def _becomes_ready(server: subprocess.Popen[bytes], is_ready: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if is_ready():
            return True
        time.sleep(0.05)
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        server.wait(STOP_SECONDS)
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
