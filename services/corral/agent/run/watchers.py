"""Hands a run's events to those in this process who watch it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from corral.api.v1 import agent_pb2 as pb


class Watchers:
    def __init__(self) -> None:
        self._queues: dict[str, set[asyncio.Queue[pb.RunEvent]]] = defaultdict(set)

    @contextmanager
    def watching(self, run_id: str) -> Iterator[asyncio.Queue[pb.RunEvent]]:
        queue: asyncio.Queue[pb.RunEvent] = asyncio.Queue()
        self._queues[run_id].add(queue)
        try:
            yield queue
        finally:
            self._queues[run_id].discard(queue)
            if not self._queues[run_id]:
                del self._queues[run_id]

    def tell(self, event: pb.RunEvent) -> None:
        for queue in self._queues.get(event.run_id, ()):
            queue.put_nowait(event)

    def notify(self, run_id: str, notice: str) -> None:
        self.tell(pb.RunEvent(run_id=run_id, notice=notice))

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._queues

    def __iter__(self) -> Iterator[str]:
        return iter(self._queues)
