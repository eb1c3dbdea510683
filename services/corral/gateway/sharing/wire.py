"""Tickets, grants and outcomes as the messages between replicas."""

import asyncio
from typing import Any, Generic, TypeVar

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.gateway.scheduling.tickets import Grant, Outcome, Reason, Ticket, Want

T = TypeVar("T")


class Outbox(Generic[T]):
    """All that piles up while one message is sent goes into the next, so a busy line costs less per call."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._stirred = asyncio.Event()
        self._closed = False

    def put(self, item: T) -> None:
        self._items.append(item)
        self._stirred.set()

    def close(self) -> None:
        self._closed = True
        self._stirred.set()

    async def take(self) -> list[T]:
        """Empty once it is closed."""
        await self._stirred.wait()
        if self._closed:
            return []
        self._stirred.clear()
        items, self._items = self._items, []
        return items


def ticket_message(ticket: Ticket) -> pb.SlotTicket:
    want: dict[str, Any] = ticket.want._asdict()
    return pb.SlotTicket(**want, marks=ticket.marks, prompt_chars=ticket.prompt_chars, age_seconds=ticket.age)


def ticket_of(sent: pb.SlotTicket) -> Ticket:
    failed_on = frozenset(sent.failed_on)
    want = Want(
        sent.model,
        sent.num_ctx,
        sent.team,
        sent.priority,
        sent.digest,
        sent.only_host,
        failed_on,
        sent.patient,
    )
    return Ticket(want, tuple(sent.marks), sent.prompt_chars, sent.age_seconds)


def outcome_message(outcome: Outcome) -> pb.SlotOutcome:
    return pb.SlotOutcome(
        answered=outcome.answered,
        load_seconds=outcome.load_seconds,
        read_seconds=outcome.read_seconds,
        failure=outcome.failure,
        blame=dict(outcome.blame),
    )


def outcome_of(sent: pb.SlotOutcome) -> Outcome:
    load_seconds = sent.load_seconds if sent.HasField("load_seconds") else None
    return Outcome(sent.answered, load_seconds, sent.read_seconds, sent.failure, tuple(sent.blame.items()))


def reply_message(key: int, result: Grant | CorralError | None) -> pb.SlotReply:
    if isinstance(result, CorralError):
        return pb.SlotReply(key=key, refusal=result.message, details=result.details)
    if result is None:
        return pb.SlotReply(key=key)
    return pb.SlotReply(
        key=key, placement=Placement(host=result.host, reason=result.reason), cold=result.cold
    )


def grant_of(reply: pb.SlotReply) -> Grant | None:
    if reply.refusal:
        raise CorralError(Code.RESOURCE_EXHAUSTED, reply.refusal, reply.details)
    if not reply.HasField("placement"):
        return None
    return Grant(reply.key, reply.placement.host, Reason(reply.placement.reason), reply.cold)
