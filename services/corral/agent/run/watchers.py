"""Hands a run's events to those in this process who watch it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from corral.api.v1 import agent_pb2 as pb


class LiveEvent(NamedTuple):
    event: pb.RunEvent
    before_step: int | None = None
    """The index of the step that outdates this event, as a stored reply does the deltas of its text."""


class Watchers:
    def __init__(self, missed_events: Callable[[str], Iterable[LiveEvent]]) -> None:
        """`missed_events` gives what a new watcher of a run needs, besides its stored steps."""
        self._missed_events = missed_events
        self._queues: dict[str, set[asyncio.Queue[LiveEvent]]] = defaultdict(set)

    @contextmanager
    def watching(self, run_id: str) -> Iterator[asyncio.Queue[LiveEvent]]:
        queue: asyncio.Queue[LiveEvent] = asyncio.Queue()
        for missed in self._missed_events(run_id):
            queue.put_nowait(missed)
        self._queues[run_id].add(queue)
        try:
            yield queue
        finally:
            self._queues[run_id].discard(queue)
            if not self._queues[run_id]:
                del self._queues[run_id]

    def tell(self, event: pb.RunEvent, before_step: int | None = None) -> None:
        for queue in self._queues.get(event.run_id, ()):
            queue.put_nowait(LiveEvent(event, before_step))

    def notify(self, run_id: str, notice: str) -> None:
        self.tell(pb.RunEvent(run_id=run_id, notice=notice))

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._queues

    def __iter__(self) -> Iterator[str]:
        return iter(self._queues)
