"""Calls an async object from code that is not async."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Iterator
from concurrent.futures import wait
from functools import wraps
from threading import Thread
from types import TracebackType
from typing import Any, Self, TypeVar

T = TypeVar("T")

_TIDYING_SECONDS = 5


class Blocking:
    """Has the object's methods. Its event loop has a thread of its own, as a notebook already runs one."""

    def __init__(self, inner: Any) -> None:
        self._inner, self._loop = inner, asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="corral-client", daemon=True)
        self._thread.start()

    def __getattr__(self, name: str) -> Any:
        if not callable(member := getattr(self._inner, name)):
            return member

        @wraps(member)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            result = member(*args, **kwargs)
            return self._each_of(result) if inspect.isasyncgen(result) else self._wait_for(result)

        return blocking

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._inner)})

    def _wait_for(self, work: Awaitable[T]) -> T:
        """Ctrl-C cancels the work, and lets it tidy up."""
        interrupted = asyncio.Event()

        async def unless_interrupted() -> T:
            task, signal = asyncio.ensure_future(work), asyncio.create_task(interrupted.wait())
            await asyncio.wait([task, signal], return_when=asyncio.FIRST_COMPLETED)
            signal.cancel()
            task.cancel()
            return await task

        future = asyncio.run_coroutine_threadsafe(unless_interrupted(), self._loop)
        try:
            return future.result()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(interrupted.set)
            wait([future], _TIDYING_SECONDS)
            raise

    def _each_of(self, items: AsyncGenerator[T, Any]) -> Iterator[T]:
        try:
            while True:
                yield self._wait_for(anext(items))
        except StopAsyncIteration:
            return
        finally:
            if not self._loop.is_closed():
                self._wait_for(items.aclose())

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._wait_for(self._inner.aclose())
        self._wait_for(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
