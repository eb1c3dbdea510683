"""Bounds the memory that a process's requests take, for each team and in all."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from corral.api.errors import Code, CorralError
from corral.common import metrics
from corral.common.body_rate import BodyRate
from corral.common.errors import too_large
from corral.common.jsontext import check_structure

# Each service keeps a body as bytes, as a message and parsed. One emoji makes a string four times its size.
_COPIES, _COPIES_PER_FURTHER_SERVICE, _BYTES_PER_VALUE = 14, 8, 200
_NEVER_REFUSED_BYTES = 4096  # a team at its limit can still list and cancel its work
_LARGE_BYTES = 1 << 20


def fits(team_bytes: int, all_bytes: int, limit: int) -> bool:
    """Whether a team may hold this much: at most twice what is left free, so there is always room for
    another.
    """
    return team_bytes <= 2 * (limit - all_bytes)


class RequestMemory:
    def __init__(self, limit: int, has_teams: Callable[[], bool] = lambda: True) -> None:
        self._limit = limit
        self.largest_share = limit * 5 // 8
        """A little under what `fits` allows, so that small requests do not keep a large one out."""
        self.rate = BodyRate(has_teams)
        self._by_team: Counter[str] = Counter()
        self._in_all = self._uncollected = 0

    @contextmanager
    def reserving(self, team: str, *, transport_bytes: int = 0) -> Iterator["Reservation"]:
        """A reservation for one request.

        `transport_bytes` is what the HTTP or gRPC server holds until it ends.
        """
        reservation = Reservation(self, team, transport_bytes)
        _current.set(reservation)
        try:
            yield reservation
        finally:
            if reservation.size >= _LARGE_BYTES:
                self._uncollected += reservation.size
            reservation.resize(0)
            reservation.has_ended = True

    def has_room(self, team: str, more: int) -> bool:
        return fits(self._by_team[team] + more, self._in_all + more, self._limit)

    def add(self, team: str, more: int) -> None:
        # A failed request's body can outlive it in a traceback's cycle. Python collects by count, not size.
        if more >= _LARGE_BYTES and self._uncollected > self._limit // 4:
            self._uncollected = 0
            gc.collect()
        self._by_team[team] += more
        self._in_all += more


@dataclass(slots=True)
class Reservation:
    memory: RequestMemory
    team: str
    transport_bytes: int
    body_bytes: int = 0
    answer_bytes: int = 0
    size: int = 0
    has_ended: bool = False
    """Once set, nothing more is reserved: a task may outlive its request, and nobody would release it."""

    async def admit(self, body: bytes) -> None:
        """Waits until the team's rate allows a JSON body, and reserves memory for it. Raises past a limit."""
        await self.memory.rate.wait(self.team, len(body))
        self.hold_body(len(body), 0)  # refuse early, before the cost of counting values
        values = check_structure(body, "The body")
        self.memory.rate.count_values(self.team, len(body), values)
        self.hold_body(len(body), values)

    def hold_body(self, body_bytes: int, values: int) -> None:
        """Reserves a worst-case estimate for the body.

        `resize` caps it, so that any legal body fits when alone.
        """
        self.body_bytes = body_bytes
        self.resize(_COPIES * body_bytes + _BYTES_PER_VALUE * values)

    def resize(self, size: int) -> None:
        """Sets the reservation's size. Raises if it would grow and there is no room."""
        if self.has_ended:
            return
        size = min(size, self.memory.largest_share)
        more = size - self.size
        if more > 0 and size > _NEVER_REFUSED_BYTES and not self.memory.has_room(self.team, more):
            raise _refusal(self.team)
        self.memory.add(self.team, more)
        self.size = size


_current: ContextVar[Reservation | None] = ContextVar("reservation", default=None)


def keeps_only(size: int) -> None:
    """Shrinks the current request's reservation: it now holds only `size` bytes."""
    if reservation := _current.get():
        reservation.resize(min(reservation.size, reservation.transport_bytes + size))


def holds_answer(size: int) -> None:
    """Sets how many bytes of its answer the current request buffers. Raises if there is no room."""
    if reservation := _current.get():
        without = max(reservation.size - reservation.answer_bytes, 0)
        reservation.resize(without + size)
        reservation.answer_bytes = reservation.size - without


def also_holds(size: int) -> None:
    """Reserves `size` more bytes until the current request ends. Raises if there is no room."""
    if reservation := _current.get():
        reservation.resize(reservation.size + size)
        reservation.transport_bytes += size


def body_grows(size: int) -> None:
    """Counts `size` fetched bytes as part of the current request's body."""
    if reservation := _current.get():
        reservation.resize(reservation.size + _COPIES * size)
        reservation.body_bytes += size


def waits_in(services: int) -> None:
    """Reserves memory for the copies of the current request that several services hold while it waits."""
    if reservation := _current.get():
        further = _COPIES_PER_FURTHER_SERVICE * (services - 1)
        if reservation.body_bytes > (most := reservation.memory.largest_share // (_COPIES + further)):
            advice = "send less, or raise `request_memory_bytes`"
            raise too_large(f"The body of a chat that is guarded or reused is over {most} bytes; {advice}.")
        reservation.resize(reservation.size + further * reservation.body_bytes)


def _refusal(team: str) -> CorralError:
    metrics.REFUSALS.labels(team, "memory_full").inc()
    cause = f"The requests of team '{team}' fill its share of the server's memory"
    message = f"{cause}; retry in 1 s, send less at once, or raise `request_memory_bytes`."
    return CorralError(Code.RESOURCE_EXHAUSTED, message, {"reason": "memory_full", "retry-after": "1"})
