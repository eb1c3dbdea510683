"""Lets identical calls share one piece of work, which ends when its last waiter leaves."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from corral.common.peers import deadline

EventT = TypeVar("EventT")
ResultT = TypeVar("ResultT")

Work = Callable[[Callable[[EventT], None]], Coroutine[Any, Any, ResultT]]
"""Takes the function through which it tells of its progress."""


class SharedCall(Generic[EventT, ResultT]):
    def __init__(self, work: Work[EventT, ResultT]) -> None:
        self.waiters = 0
        self._events: list[EventT] = []
        self._changed = asyncio.Event()
        context = contextvars.copy_context()
        context.run(deadline.set, None)  # a later waiter may have more time than the first
        self.task = asyncio.create_task(work(self._publish), context=context)
        self.task.add_done_callback(lambda _: self._changed.set())

    def _publish(self, event: EventT) -> None:
        self._events.append(event)
        self._changed.set()

    async def events(self) -> AsyncIterator[EventT]:
        """Every event from the first, until the work ends."""
        seen = 0
        while seen < len(self._events) or not self.task.done():
            if seen < len(self._events):
                seen += 1
                yield self._events[seen - 1]
            else:
                self._changed.clear()
                await self._changed.wait()

    async def result(self) -> ResultT:
        return await asyncio.shield(self.task)


class SingleFlight(Generic[EventT, ResultT]):
    def __init__(self) -> None:
        self._by_key: dict[str, SharedCall[EventT, ResultT]] = {}

    @contextmanager
    def join(
        self, key: str, work: Work[EventT, ResultT]
    ) -> Iterator[tuple[SharedCall[EventT, ResultT], bool]]:
        """Gives the key's call, and whether this waiter started it."""
        shared = self._by_key.get(key)
        if started := shared is None or shared.task.done():
            shared = self._by_key[key] = SharedCall(work)
        assert shared is not None
        shared.waiters += 1
        try:
            yield shared, started
        finally:
            shared.waiters -= 1
            if not shared.waiters:
                shared.task.cancel()
                if self._by_key.get(key) is shared:
                    del self._by_key[key]
