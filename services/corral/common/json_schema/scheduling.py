"""Runs schema checks so that one team's costly schema cannot delay another team.

`run_checks` first calls its function directly. If that turns out to be slow, it calls it again in a thread,
which hands each check to a worker process.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from corral.common.json_schema.worker import InPlace, TooSlowInPlace, call_in
from corral.common.worker_pool import WorkerPool

T = TypeVar("T")

_workers = WorkerPool(4, cpu_seconds=3)


async def run_checks(work: Callable[..., T], *args: Any, via: Callable[..., Awaitable[T]] | None = None) -> T:
    """Calls `work`, which checks schemas or values against them. It must be safe to call twice.

    `via` is for work that has a thread of its own kind, such as `database.read`.
    """
    in_place = partial(call_in, InPlace(), work)
    try:
        return await via(in_place, *args) if via else in_place(*args)
    except TooSlowInPlace:
        pass
    return await _workers.run(lambda worker, *given: call_in(worker, work, *given), *args, via=via)
