"""Tickets, grants and outcomes as the messages between replicas."""

import asyncio
from typing import Any, Generic, TypeVar

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.gateway.scheduling.tickets import Grant, Outcome, Reason, Ticket, Want

T = TypeVar("T")


class Outbox(Generic[T]):
    """All that piles up while one message is sent goes into the next, so each call costs less under load."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, item: T) -> None:
        self._items.append(item)
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def take(self) -> list[T]:
        """Empty once it is closed."""
        await self._changed.wait()
        if self._closed:
            return []
        self._changed.clear()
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
        sent.exact_window,
        sent.load_options,
    )
    return Ticket(want, tuple(sent.marks), sent.prompt_chars, sent.age_seconds)


def outcome_message(outcome: Outcome) -> pb.SlotOutcome:
    return pb.SlotOutcome(
        answered=outcome.answered,
        load_seconds=outcome.load_seconds,
        read_seconds=outcome.read_seconds,
        failure=outcome.failure,
        blame=dict(outcome.blame),
        write_seconds=outcome.write_seconds,
        prompt_tokens=outcome.prompt_tokens,
        cached_tokens=outcome.cached_tokens,
        output_tokens=outcome.output_tokens,
        first_byte_seconds=outcome.first_byte_seconds,
        host_seconds=outcome.host_seconds,
    )


def outcome_of(sent: pb.SlotOutcome) -> Outcome:
    return Outcome(
        answered=sent.answered,
        load_seconds=sent.load_seconds if sent.HasField("load_seconds") else None,
        read_seconds=sent.read_seconds,
        failure=sent.failure,
        blame=tuple(sent.blame.items()),
        write_seconds=sent.write_seconds,
        prompt_tokens=sent.prompt_tokens,
        cached_tokens=sent.cached_tokens if sent.HasField("cached_tokens") else None,
        output_tokens=sent.output_tokens,
        first_byte_seconds=sent.first_byte_seconds,
        host_seconds=sent.host_seconds,
    )


def reply_message(key: int, result: Grant | CorralError | None) -> pb.SlotReply:
    if isinstance(result, CorralError):
        return pb.SlotReply(key=key, refusal=result.message, details=result.details)
    if result is None:
        return pb.SlotReply(key=key)
    placement = Placement(host=result.host, reason=result.reason)
    return pb.SlotReply(key=key, placement=placement, cold=result.cold, num_ctx=result.num_ctx)


def grant_of(reply: pb.SlotReply) -> Grant | None:
    if reply.refusal:
        raise CorralError(Code.RESOURCE_EXHAUSTED, reply.refusal, reply.details)
    if not reply.HasField("placement"):
        return None
    return Grant(reply.key, reply.placement.host, Reason(reply.placement.reason), reply.cold, reply.num_ctx)
