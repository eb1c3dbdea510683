"""A pool of worker processes, of which each team may use one at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from queue import LifoQueue
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from corral.common.trust import current_caller
from corral.common.worker import Worker

T = TypeVar("T")


class WorkerPool:
    def __init__(self, size: int, cpu_seconds: float) -> None:
        self._team_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._idle: LifoQueue[Worker] = LifoQueue()  # last in, first out, so that few are ever started
        for _ in range(size):
            self._idle.put(Worker(cpu_seconds))

    async def run(
        self, work: Callable[..., T], *args: Any, via: Callable[..., Awaitable[T]] | None = None
    ) -> T:
        """Calls `work(worker, *args)` in a thread: one of `via`'s, such as `database.read`, or any."""
        lock = self._team_locks.setdefault(current_caller().team, asyncio.Lock())
        await lock.acquire()
        # A thread cannot be cancelled, so the team's lock is held until the thread ends.
        running = asyncio.ensure_future((via or asyncio.to_thread)(partial(self._with_worker, work), *args))
        running.add_done_callback(partial(_release, lock))
        return await asyncio.shield(running)

    def _with_worker(self, work: Callable[..., T], *args: Any) -> T:
        worker = self._idle.get()
        try:
            return work(worker, *args)
        finally:
            self._idle.put(worker)


def _release(lock: asyncio.Lock, ended: asyncio.Future[Any]) -> None:
    lock.release()
    if not ended.cancelled():
        ended.exception()  # or asyncio would log it, if the caller has left
