"""Where a schema check runs: in place while it is quick, and else in a child process.

In a thread, it would share the interpreter lock with the event loop.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from subprocess import PIPE
from typing import Any, TypeVar

T = TypeVar("T")

_CPU_SECONDS_IN_PLACE = 0.005
_KILLED_AFTER_CPU_SECONDS = 3
_NICENESS = 10


class TooCostlyError(Exception):
    """The check was given up, so the value is not known to fit."""


class SchemaWorker:
    """Serves one thread at a time. The child starts at the first call, and ends when this process does."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *args: Any) -> T:
        request = pickle.dumps((function, args))
        if self._child is None or self._child.poll() is not None:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
            # In a group of its own, it gets no Ctrl-C from the terminal.
            self._child = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, process_group=0)
        child = self._child
        assert child.stdin and child.stdout
        try:
            child.stdin.write(request)
            child.stdin.flush()
            error, result = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            child.kill()
            child.communicate()
            raise TooCostlyError("checking it takes too long") from None
        if error:
            raise error
        return result  # type: ignore[no-any-return]


class TooSlowInPlace(BaseException):
    """No `Exception`, since callers catch those to forgive a broken schema."""


@dataclass
class InPlace:
    deadline: float = 0
    """On this thread's CPU clock, counted from the first check."""


_place: ContextVar[InPlace | SchemaWorker | None] = ContextVar("schema_check_place", default=None)


def call_in(place: InPlace | SchemaWorker, work: Callable[..., T], *args: Any) -> T:
    token = _place.set(place)
    try:
        return work(*args)
    finally:
        _place.reset(token)


def in_worker_if_slow(check: Callable[..., T], *args: Any) -> T:
    """`check` and its arguments must be fit for pickle. Outside `run_checks`, it is simply called."""
    place = _place.get()
    return place.call(check, *args) if isinstance(place, SchemaWorker) else check(*args)


def give_way(*, next_is_slow: bool = False) -> None:
    """To be called between the steps of a check. In place, it ends the try once that has taken too long."""
    place = _place.get()
    if isinstance(place, InPlace):
        now = time.thread_time()
        place.deadline = place.deadline or now + _CPU_SECONDS_IN_PLACE
        if next_is_slow or now > place.deadline:
            raise TooSlowInPlace
    elif place:
        time.sleep(0)  # hands the interpreter lock to the event loop, if that waits for it


def serve() -> None:
    os.nice(_NICENESS)
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, args = pickle.load(sys.stdin.buffer)
            # The signal ends the process even in the middle of a library's loop.
            signal.setitimer(signal.ITIMER_PROF, _KILLED_AFTER_CPU_SECONDS)
            reply = _pickled_outcome(function, args)
            signal.setitimer(signal.ITIMER_PROF, 0)
            sys.stdout.buffer.write(reply)
            sys.stdout.buffer.flush()


def _pickled_outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((None, function(*args)))
    except Exception as error:
        return pickle.dumps((error, None))
