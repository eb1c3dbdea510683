"""Tickets, grants and outcomes as the messages between replicas."""

import asyncio
from typing import Any

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.gateway.scheduling.tickets import Grant, Outcome, Reason, Ticket, Want

Fields = Any
"""A dict in place of a nested message, which costs half as much. Protobuf's type hints lack it."""


class Outbox:
    """All that piles up while one message is sent goes into the next, so each call costs less under load."""

    def __init__(self) -> None:
        self._items: list[Fields] = []
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, item: Fields) -> None:
        self._items.append(item)
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def take(self) -> list[Fields]:
        """Empty once it is closed."""
        await self._changed.wait()
        if self._closed:
            return []
        self._changed.clear()
        items, self._items = self._items, []
        return items


def ticket_fields(ticket: Ticket) -> Fields:
    """Those of a SlotTicket."""
    want = {name: value for name, value in zip(Want._fields, ticket.want, strict=True) if value}
    return want | {"marks": ticket.marks, "prompt_chars": ticket.prompt_chars, "age_seconds": ticket.age}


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


def outcome_fields(outcome: Outcome) -> Fields:
    """Those of a SlotOutcome."""
    return outcome._asdict() | {"blame": dict(outcome.blame)}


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


def reply_fields(key: int, result: Grant | CorralError | None) -> Fields:
    """Those of a SlotReply."""
    if isinstance(result, CorralError):
        return {"key": key, "refusal": result.message, "details": result.details}
    if result is None:
        return {"key": key}
    placement = {"host": result.host, "reason": result.reason}
    return {"key": key, "placement": placement, "cold": result.cold, "num_ctx": result.num_ctx}


def grant_of(reply: pb.SlotReply) -> Grant | None:
    if reply.refusal:
        raise CorralError(Code.RESOURCE_EXHAUSTED, reply.refusal, reply.details)
    if not reply.HasField("placement"):
        return None
    return Grant(reply.key, reply.placement.host, Reason(reply.placement.reason), reply.cold, reply.num_ctx)
