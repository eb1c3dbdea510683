"""Parses a team's document in a worker process, where it cannot stall the server or exhaust its memory.

Two megabytes of HTML can take 300 MB and many seconds.
"""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from corral.common.config.server import DEFAULT_TEAM
from corral.common.errors import too_large
from corral.common.trust import current_caller
from corral.common.worker import MOST_BYTES, Worker, WorkerDiedError
from corral.common.worker_pool import WorkerPool

T = TypeVar("T")

_CPU_SECONDS = 300
_workers = WorkerPool(2, _CPU_SECONDS)


async def run_parser(parse: Callable[..., T], *args: Any) -> T:
    """Returns `parse(*args)`, which must be picklable. With no teams to protect, a thread will do."""
    caller = current_caller()
    if caller.team == DEFAULT_TEAM and caller.admin:  # `default` may also be a configured team's name
        return await asyncio.to_thread(parse, *args)
    try:
        return await _workers.run(Worker.call, parse, *args)
    except WorkerDiedError:
        limits = f"{MOST_BYTES >> 20} MiB of memory or {_CPU_SECONDS} s"
        raise too_large(f"Reading the document takes over {limits}; split it.") from None
