"""Keeps one team's costly schema from delaying another team.

`run_checks` first calls its function in place. If that turns out to be slow, it calls it again in a thread,
which hands each check to a worker process. Teams take turns at the workers.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from queue import LifoQueue
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from corral.common.schema_worker import InPlace, SchemaWorker, TooSlowInPlace, call_in
from corral.common.trust import current_caller

T = TypeVar("T")

_WORKERS = 4


_team_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
_idle_workers: LifoQueue[SchemaWorker] = LifoQueue()  # last in, first out, so that few are ever started
for _ in range(_WORKERS):
    _idle_workers.put(SchemaWorker())


async def run_checks(work: Callable[..., T], *args: Any, via: Callable[..., Awaitable[T]] | None = None) -> T:
    """Calls `work`, which checks schemas or values against them. It must be safe to call twice.

    `via` is for work that has a thread of its own kind, such as `database.read`.
    """
    in_place = partial(call_in, InPlace(), work)
    try:
        return await via(in_place, *args) if via else in_place(*args)
    except TooSlowInPlace:
        pass
    lock = _team_locks.setdefault(current_caller().team, asyncio.Lock())
    await lock.acquire()
    # A thread cannot be cancelled, so the team's turn lasts until it ends.
    running = asyncio.ensure_future((via or asyncio.to_thread)(partial(_call_with_worker, work), *args))
    running.add_done_callback(partial(_end_turn, lock))
    return await asyncio.shield(running)


def _end_turn(lock: asyncio.Lock, ended: asyncio.Future[Any]) -> None:
    lock.release()
    if not ended.cancelled():
        ended.exception()  # or asyncio would log it, if the caller has left


def _call_with_worker(work: Callable[..., T], *args: Any) -> T:
    worker = _idle_workers.get()
    try:
        return call_in(worker, work, *args)
    finally:
        _idle_workers.put(worker)
