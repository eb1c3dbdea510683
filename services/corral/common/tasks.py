"""Tasks that live as long as a block."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any

import structlog

from corral.api.errors import CorralError

log = structlog.get_logger()


async def cancel_all(tasks: Iterable[asyncio.Task[Any]]) -> None:
    stopping = list(tasks)
    for task in stopping:
        task.cancel()
    await asyncio.gather(*stopping, return_exceptions=True)


def _log_crash(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("background task crashed", exc_info=error)


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, Any]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    for task in tasks:
        task.add_done_callback(_log_crash)
    try:
        yield
    finally:
        await cancel_all(tasks)


async def keep_repeating(
    work: Callable[[], Awaitable[object]], seconds: float, *, at_once: bool = False
) -> None:
    """Calls `work` every `seconds`, whatever it raises. A repeated failure is logged only once."""
    last_failure = ""
    await asyncio.sleep(0 if at_once else seconds)
    while True:
        try:
            await work()
            last_failure = ""
        except Exception as error:
            if repr(error) != last_failure and isinstance(error, CorralError):
                log.warning("background work failed", cause=error.message)
            elif repr(error) != last_failure:
                log.exception("background work crashed")
            last_failure = repr(error)
        await asyncio.sleep(seconds)
