"""A child process for work whose cost a caller decides.

In a thread, such work would share the interpreter lock with the event loop, and could not be stopped.
"""

import copyreg
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any, TypeVar

from corral.api.errors import CorralError

T = TypeVar("T")

MOST_BYTES = 400 << 20
_KEPT_BYTES = 100 << 20  # a worker that has grown past this is replaced, as Python seldom frees memory
_POLL_SECONDS = 0.05
_NICENESS = 10


class WorkerDiedError(Exception):
    """The worker process died, as it does when the work takes too much time or memory."""


class Worker:
    """Serves one thread at a time. The child starts at the first call, and ends when this process does."""

    def __init__(self, cpu_seconds: float) -> None:
        self._cpu_seconds = cpu_seconds
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Calls the function in the child.

        It, its arguments and what it returns or raises must be picklable.
        """
        request = pickle.dumps((self._cpu_seconds, function, args))
        if self._child is None or self._child.poll() is not None:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
            # In a group of its own, it gets no Ctrl-C from the terminal.
            self._child = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, process_group=0)
        child, may_stay = self._child, False
        assert child.stdin and child.stdout
        try:
            child.stdin.write(request)
            child.stdin.flush()
            error, result = pickle.load(child.stdout)
            may_stay = _resident_bytes(child.pid) <= _KEPT_BYTES
        except (EOFError, OSError, pickle.UnpicklingError):
            raise WorkerDiedError from None
        finally:
            if not may_stay:
                child.kill()
                child.communicate()
        if error:
            raise error
        return result  # type: ignore[no-any-return]


def serve() -> None:
    os.nice(_NICENESS)
    copyreg.pickle(CorralError, lambda error: (CorralError, (error.code, error.message, error.details)))
    parent, is_busy = os.getppid(), threading.Event()
    threading.Thread(target=_end_if_too_large_or_orphaned, args=[parent, is_busy], daemon=True).start()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr  # a library's print must not pass for a reply
    with suppress(EOFError, BrokenPipeError):
        while True:
            cpu_seconds, function, args = pickle.load(sys.stdin.buffer)
            # The signal ends the process even in the middle of a library's loop.
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            is_busy.set()
            replies.write(_pickled_outcome(function, args))
            is_busy.clear()
            signal.setitimer(signal.ITIMER_PROF, 0)
            replies.flush()


def _pickled_outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((None, function(*args)))
    except Exception as error:
        return pickle.dumps((error, None))


def _end_if_too_large_or_orphaned(parent: int, is_busy: threading.Event) -> None:
    """Watches memory from a thread. `setrlimit` would raise errors that a parser may swallow, losing text."""
    while is_busy.wait() and _resident_bytes(os.getpid()) <= MOST_BYTES and os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _resident_bytes(pid: int) -> int:
    """The process's resident memory on Linux, and 0 elsewhere."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
