"""Lets a host answer at its own pace, whatever its caller's."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

from corral.common.tasks import in_background

T = TypeVar("T")


async def read_ahead(
    source: AsyncGenerator[T, None], on_caught_up: Callable[[], None]
) -> AsyncGenerator[T, None]:
    """The source runs to its end even while nobody reads, so it must be of bounded size."""
    unread: asyncio.Queue[T | Exception | None] = asyncio.Queue()

    async def fill() -> None:
        try:
            async with aclosing(source):
                async for item in source:
                    unread.put_nowait(item)
        except Exception as error:
            unread.put_nowait(error)
        else:
            unread.put_nowait(None)

    async with in_background(fill()):
        while (item := await unread.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
            if unread.empty():
                on_caught_up()
