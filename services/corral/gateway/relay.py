"""Takes one call to a host and its answer back, moving on to another host until the first byte is out."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

import structlog

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import FailedAttempt, Placement
from corral.common.attempts import with_attempts
from corral.common.config.loading import LiveConfig
from corral.common.errors import too_large, unavailable
from corral.gateway import metrics, spans
from corral.gateway.answers import AnswerReader
from corral.gateway.bodies import WRITING_PATHS
from corral.gateway.catalog import Pin
from corral.gateway.faults import Fault, Kind, final_error
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.models import by_name
from corral.gateway.ollama import Ollama
from corral.gateway.read_ahead import read_ahead
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket
from corral.gateway.shapes import Reply, check_vectors, seconds_of
from corral.gateway.sharing.slots import Slots
from corral.gateway.silence import Vigil
from corral.gateway.usage import Ledger

_MOST_COSTLY_FAILURES = 5  # a request that crashes runners must not visit the whole fleet
_MANY_TEXTS = 1000  # the vectors of so many can pass the limit on an answer
_CHEAP = (Kind.UNREACHABLE, Kind.MISSING, Kind.BUSY)

log = structlog.get_logger()


@dataclass(slots=True)
class Call:
    pin: Pin
    path: str
    wire: bytes
    ticket: Ticket
    stream: bool = False
    confirm_digest: bool = False
    texts_to_embed: int = 0
    arrived: float = field(default_factory=time.monotonic)
    failures: dict[str, Fault] = field(default_factory=dict)
    """By host, in the order of the tries."""

    @property
    def failed_attempts(self) -> list[FailedAttempt]:
        return [FailedAttempt(host=host, kind=f.kind, error=f.text) for host, f in self.failures.items()]

    def ticket_without(self, *hosts: str) -> Ticket:
        want = self.ticket.want._replace(failed_on=frozenset((*self.failures, *hosts)))
        return self.ticket._replace(want=want, age=time.monotonic() - self.arrived)


@dataclass
class Relay:
    _live_config: LiveConfig
    _fleet: Fleet
    _ollama: Ollama
    _slots: Slots
    _ledger: Ledger

    def answer(self, call: Call) -> AsyncGenerator[pb.InferResponse, None]:
        """The slot is free once the host has ended, however slowly the caller reads."""
        return read_ahead(self._answer(call)) if call.stream else self._answer(call)

    async def _answer(self, call: Call) -> AsyncGenerator[pb.InferResponse, None]:
        try:
            while grant := await self._acquire(call):
                placement: Placement | None = Placement(
                    host=grant.host, reason=grant.reason, failed_attempts=call.failed_attempts
                )
                try:
                    async with aclosing(self._attempt(call, grant)) as batches:
                        async for lines in batches:
                            yield pb.InferResponse(placement=placement, lines=lines.decode())
                            placement = None
                except Fault as fault:
                    _record_failure(call, grant.host, fault)
                    _raise_unless_it_can_move(call, grant, fault, begun=placement is None)
                    metrics.FAILOVERS.labels(grant.host, fault.kind).inc()
                else:
                    if call.failures:
                        log.info(
                            "call moved", host=grant.host, model=call.pin.name, tried=list(call.failures)
                        )
                    return
            raise self._nobody_served(call)
        except CorralError as error:
            raise with_attempts(error, call.failed_attempts) from None

    async def _acquire(self, call: Call) -> Grant | None:
        if sum(fault.kind not in _CHEAP for fault in call.failures.values()) >= _MOST_COSTLY_FAILURES:
            return None
        grant = await self._slots.acquire(call.ticket_without() if call.failures else call.ticket)
        if grant is None and not call.failures:  # a host may have come back since its last poll
            await self._fleet.refresh()
            grant = await self._slots.acquire(call.ticket_without())
        return grant

    async def _attempt(self, call: Call, grant: Grant) -> AsyncGenerator[bytes, None]:
        """Holds the slot until the host is done, and keeps back the last lines until they are confirmed."""
        began, outcome, held = time.monotonic(), Outcome(), b""
        merging = call.path in WRITING_PATHS and not call.stream
        reader = AnswerReader(call.path, merging=merging)
        host = self._fleet.hosts.get(grant.host)
        span, error_type = spans.begin(call.path, call.pin.name, grant, began - call.arrived), "cancelled"
        try:
            if host is None:
                raise Fault(Kind.MISSING, "it has left the fleet")
            metrics.count_grant(call.ticket.want, call.pin.name, grant, began - call.arrived)
            async with aclosing(self._batches(call, host)) as batches:
                lines = await self._first(batches, call, host)
                self._slots.answering(grant)
                metrics.FIRST_TOKEN.labels(call.pin.name).observe(time.monotonic() - call.arrived)
                while lines:
                    lines, fault = reader.read(lines)
                    if reader.is_done:
                        held += lines
                    elif lines and call.stream:
                        yield lines
                    if fault:
                        raise fault
                    lines = await anext(batches, b"")
            if not reader.is_done:
                raise Fault(Kind.UNFINISHED, "it stopped before the answer was done")
            if call.texts_to_embed:
                check_vectors(reader.last["embeddings"], call.texts_to_embed)
            outcome, error_type = _answered(call, reader.last, time.monotonic() - began), ""
        except Fault as fault:
            outcome, error_type = self._failed(call, host, fault), fault.kind.value
            raise
        finally:
            self._slots.release(grant, outcome)
            seconds = time.monotonic() - began
            self._ledger.note(call.ticket.want.team, call.pin.name, reader.last, seconds, reader.line_count)
            spans.end(span, reader.last, error_type)
        if grant.cold:
            self._fleet.poll(host)
        if call.confirm_digest:
            await self._confirm_digest(call, host)
        yield reader.merged_line() if merging else held

    def _batches(self, call: Call, host: Host) -> AsyncGenerator[bytes, None]:
        patience = self._live_config.current.gateway.timeout_seconds
        return self._ollama.lines(host.member, call.path, call.wire, patience)

    async def _first(self, batches: AsyncGenerator[bytes, None], call: Call, host: Host) -> bytes:
        def can_move() -> bool:
            return self._slots.scheduler.state.is_servable(call.ticket_without(host.name).want)

        try:
            async with asyncio.timeout(None) as limit:
                vigil = Vigil(limit, host, call.pin.key, self._live_config.current.gateway, can_move)
                try:
                    lines = await anext(batches, b"")
                finally:
                    vigil.end()
        except TimeoutError:
            raise Fault(Kind.SILENT, "it took the call, and then said nothing") from None
        if not lines:
            raise Fault(Kind.HOST_ERROR, "its answer was empty")
        return lines

    def _failed(self, call: Call, host: Host | None, fault: Fault) -> Outcome:
        if fault.is_final:
            return Outcome()
        if host and fault.kind in (Kind.UNREACHABLE, Kind.MISSING):
            self._fleet.poll(host)
        # No request makes a sound host write garbage, so that counts against it at once.
        blame = ((host.name, fault.text),) if host and fault.kind is Kind.MALFORMED else ()
        return Outcome(failure=fault.text, blame=blame)

    async def _confirm_digest(self, call: Call, host: Host) -> None:
        """A reply does not say which weights wrote it."""
        entry = by_name(await self._ollama.models(host.member, "/api/tags")).get(call.pin.key, {})
        if entry.get("digest") != call.ticket.want.digest:
            await self._fleet.poll_afresh(host)
            raise Fault(Kind.MISSING, "the model changed during the call")

    def _nobody_served(self, call: Call) -> CorralError:
        causes = {name: fault.text for name, fault in call.failures.items()} or {
            host.name: "it is drained" if host.drained else host.error or "it has another digest"
            for host in self._fleet.hosts.values()
            if call.pin.key in host.installed
        }
        told = "; ".join(f"{name}: {text}" for name, text in list(causes.items())[:3]) or "none has it now"
        more = f"; and {len(causes) - 3} more" if len(causes) > 3 else ""
        return unavailable(f"No host could serve {call.pin.name} ({told}{more}); see `corral hosts`.")


def _record_failure(call: Call, host: str, fault: Fault) -> None:
    call.failures[host] = fault
    about = {"host": host, "model": call.pin.name, "attempt": len(call.failures), "kind": fault.kind.value}
    if fault.is_final:  # the host's words may quote the prompt or the answer
        log.info("call failed", **about, status=fault.status)
    else:
        log.warning("call failed", **about, cause=fault.text)


def _answered(call: Call, last: Reply, elapsed: float) -> Outcome:
    """Only now is it known that the earlier failures were the hosts' own, and not the request's."""
    return Outcome(
        answered=True,
        load_seconds=seconds_of(last, "load_duration", elapsed) if "load_duration" in last else None,
        read_seconds=seconds_of(last, "prompt_eval_duration", elapsed),
        blame=tuple((host, f.text) for host, f in call.failures.items() if f.kind is not Kind.MALFORMED),
    )


def _raise_unless_it_can_move(call: Call, grant: Grant, fault: Fault, *, begun: bool) -> None:
    if fault.is_final:
        raise final_error(fault, grant.host, call.pin.name, call.ticket.want.num_ctx) from None
    if fault.kind is Kind.OVERSIZED and call.texts_to_embed > _MANY_TEXTS:
        raise too_large(
            f"{grant.host} embedded too much ({fault.text}); send fewer texts at a time."
        ) from None
    if fault.kind is Kind.UNFINISHED:
        message = f"{grant.host} stopped before the answer was done; send it again."
        raise CorralError(Code.UNAVAILABLE, message, {"reason": fault.kind}) from None
    if begun:  # a second host would restart the answer mid-sentence
        raise unavailable(f"The answer from {grant.host} broke off ({fault.text}); send it again.") from None
