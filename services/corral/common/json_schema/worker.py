"""Where a schema check runs: in place while it is quick, and else in a worker process."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from corral.common.worker import Worker, WorkerDiedError

T = TypeVar("T")

_CPU_SECONDS_IN_PLACE = 0.005


class TooCostlyError(Exception):
    """The check took too long and was abandoned, so the value is not known to be valid."""


class TooSlowInPlace(BaseException):
    """Ends a check that runs in place.

    It is no `Exception`, since callers catch those to ignore a broken schema.
    """


@dataclass
class InPlace:
    deadline: float = 0
    """When the work must move to a worker, on this thread's CPU clock. The first `give_way` sets it."""


_place: ContextVar[InPlace | Worker | None] = ContextVar("schema_check_place", default=None)


def call_in(place: InPlace | Worker, work: Callable[..., T], *args: Any) -> T:
    token = _place.set(place)
    try:
        return work(*args)
    finally:
        _place.reset(token)


def in_worker_if_slow(check: Callable[..., T], *args: Any) -> T:
    """Calls `check`, in a worker process if `run_checks` has moved there.

    It and its arguments must be picklable.
    """
    place = _place.get()
    try:
        return place.call(check, *args) if isinstance(place, Worker) else check(*args)
    except WorkerDiedError:
        raise TooCostlyError("checking it takes too long") from None


def give_way(*, next_is_slow: bool = False) -> None:
    """Call this between the steps of a check, so that slow work leaves the event loop.

    In place, it raises TooSlowInPlace once the time is up, and `run_checks` then starts again in a thread.
    """
    place = _place.get()
    if isinstance(place, InPlace):
        now = time.thread_time()
        place.deadline = place.deadline or now + _CPU_SECONDS_IN_PLACE
        if next_is_slow or now > place.deadline:
            raise TooSlowInPlace
    elif place:
        time.sleep(0)  # hands the interpreter lock to the event loop, if that waits for it
