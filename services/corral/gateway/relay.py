"""Takes one call to a host and its answer back, moving on to another host until the first byte is out."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

import structlog

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.common.config.loading import LiveConfig
from corral.common.errors import unavailable
from corral.gateway import metrics, spans
from corral.gateway.answers import merge_lines, split_off_error
from corral.gateway.bodies import WRITING_PATHS
from corral.gateway.catalog import Pin
from corral.gateway.faults import Fault, Kind, final_error
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.models import by_name
from corral.gateway.ollama import Ollama, Reply
from corral.gateway.scheduling.tickets import Grant, Outcome, Ticket
from corral.gateway.sharing.slots import Slots
from corral.gateway.silence import Vigil
from corral.gateway.usage import Ledger

_MOST_COSTLY_FAILURES = 5  # a request that crashes runners must not visit the whole fleet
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
    arrived: float = field(default_factory=time.monotonic)
    failures: dict[str, Fault] = field(default_factory=dict)
    """By host."""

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

    async def answer(self, call: Call) -> AsyncGenerator[pb.InferResponse, None]:
        while grant := await self._acquire(call):
            placement: Placement | None = Placement(host=grant.host, reason=grant.reason)
            try:
                async with aclosing(self._attempt(call, grant)) as batches:
                    async for lines in batches:
                        yield pb.InferResponse(placement=placement, lines=lines.decode())
                        placement = None
                return
            except Fault as fault:
                _raise_unless_it_can_move(call, grant, fault, begun=placement is None)
                call.failures[grant.host] = fault
                metrics.FAILOVERS.labels(grant.host, fault.kind).inc()
                log.warning("call failed", host=grant.host, model=call.pin.name, cause=fault.text)
        raise self._nobody_served(call)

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
        began, outcome, held = time.monotonic(), Outcome(), []
        last: Reply = {}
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
                    lines, last, fault = split_off_error(lines)
                    if not call.stream or last.get("done"):
                        held.append(lines)
                    elif lines:
                        yield lines
                    if fault:
                        raise fault
                    lines = await anext(batches, b"")
            if not (last.get("done") if call.path in WRITING_PATHS else last):
                raise Fault(Kind.UNFINISHED, "it stopped before the answer was done")
            outcome, error_type = _answered(call, last), ""
        except Fault as fault:
            outcome, error_type = self._failed(call, host, fault), fault.kind.value
            raise
        finally:
            self._slots.release(grant, outcome)
            self._ledger.note(call.ticket.want.team, call.pin.name, last, time.monotonic() - began)
            spans.end(span, last, error_type)
        if grant.cold:
            self._fleet.poll(host)
        if call.confirm_digest:
            await self._confirm_digest(call, host)
        yield b"".join(held) if call.stream else merge_lines(b"".join(held))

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
        return Outcome(failure=fault.text)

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
        return unavailable(f"No host could serve {call.pin.name} ({told}); see `corral hosts`.")


def _answered(call: Call, last: Reply) -> Outcome:
    """Only now is it known that the earlier failures were the hosts' own, and not the request's."""
    return Outcome(
        answered=True,
        load_seconds=last["load_duration"] / 1e9 if "load_duration" in last else None,
        read_seconds=last.get("prompt_eval_duration", 0) / 1e9,
        blame=tuple((host, fault.text) for host, fault in call.failures.items()),
    )


def _raise_unless_it_can_move(call: Call, grant: Grant, fault: Fault, *, begun: bool) -> None:
    if fault.is_final:
        raise final_error(fault, call.pin.name, call.ticket.want.num_ctx) from None
    if fault.kind is Kind.UNFINISHED:
        message = f"{grant.host} stopped before the answer was done; send it again."
        raise CorralError(Code.UNAVAILABLE, message, {"reason": fault.kind}) from None
    if begun:  # a second host would restart the answer mid-sentence
        raise unavailable(f"The answer from {grant.host} broke off ({fault.text}); send it again.") from None
