"""Takes one call to a host and its answer back, moving on to another host until the first byte is out."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

import structlog

from corral.api.chat import TokenUsage
from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.common.attempts import with_attempts
from corral.common.config.loading import LiveConfig
from corral.common.errors import too_large, unavailable
from corral.gateway import metrics, overflow, spans
from corral.gateway.calls import ModelCall
from corral.gateway.engines.base import HostCall
from corral.gateway.faults import Fault, Kind, final_error, overflow_error
from corral.gateway.fleet import Fleet
from corral.gateway.hosts import Host
from corral.gateway.ollama_format.answers import AnswerReader
from corral.gateway.ollama_format.bodies import WRITING_PATHS
from corral.gateway.read_ahead import read_ahead
from corral.gateway.records.recording import Recording
from corral.gateway.scheduling.tickets import Grant, Outcome
from corral.gateway.sharing.slots import Slots
from corral.gateway.usage import Ledger
from corral.gateway.watchdog import FirstByteWatchdog
from corral.gateway.windows import CHARS_PER_TOKEN

_MOST_COSTLY_FAILURES = 5  # a request that crashes runners must not visit the whole fleet
_MANY_TEXTS = 1000  # the vectors of so many can pass the limit on an answer
_REFRESH_SECONDS = 5
_CHEAP = (Kind.UNREACHABLE, Kind.MISSING, Kind.BUSY)

log = structlog.get_logger()


@dataclass
class Relay:
    _live_config: LiveConfig
    _fleet: Fleet
    _slots: Slots
    _ledger: Ledger

    def answer(self, call: ModelCall, recording: Recording) -> AsyncGenerator[pb.InferResponse, None]:
        """The slot is free once the host has ended, however slowly the caller reads."""
        responses = self._answer(call, recording)
        return read_ahead(responses, call.memory.release) if call.stream else responses

    async def _answer(self, call: ModelCall, recording: Recording) -> AsyncGenerator[pb.InferResponse, None]:
        try:
            while True:
                if not (grant := await self._acquire(call)):
                    if not (following := await call.next_model()):
                        raise self._no_host_error(call)
                    call = following
                    continue
                placement: Placement | None = _placement(call, grant)
                try:
                    async with aclosing(self._attempt(call, grant, recording)) as batches:
                        async for lines in batches:
                            yield pb.InferResponse(placement=placement, lines=lines.decode())
                            placement = None
                except Fault as fault:
                    recording.try_failed(fault)
                    self._prepare_next_try(call, grant, fault, begun=placement is None)
                else:
                    if tried := [each.host for each in call.failed_attempts]:
                        log.info("call moved", host=grant.host, model=call.pin.name, tried=tried)
                    return
        except CorralError as error:
            raise with_attempts(error, call.failed_attempts) from None

    async def _acquire(self, call: ModelCall) -> Grant | None:
        if sum(fault.kind not in _CHEAP for fault in call.failures.values()) >= _MOST_COSTLY_FAILURES:
            return None
        grant = await self._slots.acquire(
            call.ticket_without() if call.was_granted or call.unfit else call.ticket
        )
        if grant is None and not call.failures and not call.fallback:
            # A host may have come back since its last poll. It is the leader's view of it that counts.
            await asyncio.gather(self._fleet.refresh(), self._slots.ask_leader(_refresh_hosts))
            grant = await self._slots.acquire(call.ticket_without())
        call.was_granted |= grant is not None
        return grant

    async def _attempt(
        self, call: ModelCall, grant: Grant, recording: Recording
    ) -> AsyncGenerator[bytes, None]:
        """Holds the slot until the host is done, and keeps back the last lines until they are confirmed."""
        began, first_byte_seconds, outcome, held = time.monotonic(), 0.0, Outcome(), b""
        merging = call.path in WRITING_PATHS and not call.stream
        reader, memory = AnswerReader(call.path, merging=merging), call.memory
        host, waited = self._fleet.hosts.get(grant.host), began - call.arrived
        engine = host.member.config.engine if host else ""
        span, error_type = spans.begin(call.path, call.pin.name, engine, grant, waited), "cancelled"
        recording.granted(call.pin.name, grant)
        try:
            if host is None or call.pin.key not in host.installed:
                raise Fault(Kind.MISSING, "it no longer has the model" if host else "it has left the fleet")
            metrics.count_grant(call.ticket.want, call.pin.name, grant, waited)
            async with aclosing(host.engine.answer(host.member, self._on(host, call, grant))) as batches:
                lines = await self._first(batches, call, host)
                first_byte_seconds = time.monotonic() - began
                self._slots.answering(grant)
                recording.first_token()
                metrics.count_first_token(call.pin.name, waited + first_byte_seconds)
                while lines:
                    kept = reader.kept_bytes
                    lines, fault = reader.read(lines)
                    memory.keep(reader.kept_bytes - kept if merging else len(lines))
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
                reader.check_vectors(call.texts_to_embed)
            error_type = ""
        except Fault as fault:
            outcome, error_type = self._failed(call, host, fault), fault.kind.value
            raise
        finally:
            used = reader.usage(time.monotonic() - began)
            if error_type == "cancelled" and reader.line_count and not reader.is_done:
                # Only the last line counts the prompt, so a caller could else dodge its budget by leaving.
                used = replace(used, prompt_tokens=math.ceil(call.ticket.prompt_chars / CHARS_PER_TOKEN))
            outcome = _unanswered(outcome, used) if error_type else _answered(call, used, first_byte_seconds)
            self._slots.release(grant, outcome)
            recording.released(used, reader.finish_reason, answered=not error_type)
            self._ledger.note(recording.record, used, finished=reader.is_done)
            spans.end(span, call.pin.name, used, reader.finish_reason, error_type)
        if grant.cold:
            self._fleet.poll(host)
        if call.is_stored:
            await self._confirm_digest(call, host)
        yield reader.merged_line() if merging else held

    def _on(self, host: Host, call: ModelCall, grant: Grant) -> HostCall:
        config, model = self._live_config.current, call.pin.key
        facts = call.pin.facts if host.facts[model].provisional else host.facts[model]
        if named := config.models.profile(model).capabilities:
            facts = replace(facts, capabilities=tuple(named))
        return HostCall(
            call.path,
            call.wire_for(grant.num_ctx or call.ticket.want.num_ctx),
            host.installed[model],
            facts,
            host.version,
            call.ticket.want.team,
            call.is_stored,
            config.gateway.timeout_seconds,
            call.memory,
            call.truncated and call.may_shift,
        )

    async def _first(self, batches: AsyncGenerator[bytes, None], call: ModelCall, host: Host) -> bytes:
        def can_move() -> bool:
            others = call.ticket_without(host.name).want
            return bool(call.fallback) or self._slots.scheduler.state.is_servable(others)

        with FirstByteWatchdog(host, call.pin.key, self._live_config.current.gateway, can_move):
            lines = await anext(batches, b"")
        if not lines:
            raise Fault(Kind.HOST_ERROR, "its answer was empty")
        return lines

    def _failed(self, call: ModelCall, host: Host | None, fault: Fault) -> Outcome:
        if fault.is_final:
            return Outcome()
        if host and fault.kind in (Kind.UNREACHABLE, Kind.MISSING):
            self._fleet.poll(host)
        # No request makes a sound host write garbage, so that counts against it at once.
        blame = ((host.name, fault.text),) if host and fault.kind is Kind.MALFORMED else ()
        return Outcome(failure=fault.text, blame=blame)

    def _prepare_next_try(self, call: ModelCall, grant: Grant, fault: Fault, *, begun: bool) -> None:
        """It raises if there can be none."""
        if fault.kind is Kind.CONTEXT_OVERFLOW:
            self._handle_overflow(call, grant, fault, begun=begun)
        else:
            _record_failure(call, grant.host, fault)
            _raise_unless_it_can_move(call, grant, fault, begun=begun)
            metrics.FAILOVERS.labels(grant.host, fault.kind).inc()
        call.memory.release()
        call.memory.await_line(0)

    def _handle_overflow(self, call: ModelCall, grant: Grant, fault: Fault, *, begun: bool) -> None:
        hosts, is_servable = self._fleet.hosts, self._slots.scheduler.state.is_servable
        facts = (hosts[grant.host].facts if grant.host in hosts else {}).get(call.pin.key, call.pin.facts)
        window = overflow.window_on(facts, grant.num_ctx or call.ticket.want.num_ctx)
        if begun or not overflow.make_room(call, window, hosts.values(), is_servable):
            _record_failure(call, grant.host, fault)
            raise overflow_error(
                grant.host, call.pin.name, window, overflow.remedy(call, facts, window)
            ) from None

    async def _confirm_digest(self, call: ModelCall, host: Host) -> None:
        """A reply does not say which weights wrote it."""
        if await self._fleet.digest_now(host, call.pin.key) != call.ticket.want.digest:
            await self._fleet.poll_afresh(host)
            raise Fault(Kind.MISSING, "the model changed during the call")

    def _no_host_error(self, call: ModelCall) -> CorralError:
        causes = {name: fault.text for name, fault in call.failures.items()} or {
            host.name: "it is drained" if host.drained else host.error or "it has another digest"
            for host in self._fleet.hosts.values()
            if call.pin.key in host.installed
        }
        told = "; ".join(f"{name}: {text}" for name, text in list(causes.items())[:3]) or "none has it now"
        more = f"; and {len(causes) - 3} more" if len(causes) > 3 else ""
        return unavailable(f"No host could serve {call.pin.name} ({told}{more}); see `corral hosts`.")


async def _refresh_hosts(leader: GatewayServiceStub) -> None:
    await leader.ListHosts(pb.ListHostsRequest(refresh=True), timeout=_REFRESH_SECONDS)


def _placement(call: ModelCall, grant: Grant) -> Placement:
    return Placement(
        host=grant.host,
        reason=grant.reason,
        failed_attempts=call.failed_attempts,
        model=call.pin.name if call.by_alias else "",
        truncated=call.truncated,
    )


def _record_failure(call: ModelCall, host: str, fault: Fault) -> None:
    call.failures[host] = fault
    about = {"host": host, "model": call.pin.name, "attempt": len(call.failures), "kind": fault.kind.value}
    if fault.is_final:  # the host's words may quote the prompt or the answer
        log.info("call failed", **about, status=fault.status)
    else:
        log.warning("call failed", **about, cause=fault.text)


def _answered(call: ModelCall, used: TokenUsage, first_byte_seconds: float) -> Outcome:
    """Only now is it known that the earlier failures were the hosts' own, and not the request's."""
    return Outcome(
        answered=True,
        load_seconds=used.load_seconds or None,
        read_seconds=used.prompt_seconds,
        write_seconds=used.output_seconds,
        prompt_tokens=used.prompt_tokens,
        cached_tokens=used.cached_tokens or None,
        output_tokens=used.output_tokens,
        first_byte_seconds=first_byte_seconds,
        host_seconds=used.host_seconds,
        blame=tuple((host, f.text) for host, f in call.failures.items() if f.kind is not Kind.MALFORMED),
    )


def _unanswered(outcome: Outcome, used: TokenUsage) -> Outcome:
    return outcome._replace(
        prompt_tokens=used.prompt_tokens,
        output_tokens=used.output_tokens,
        host_seconds=used.host_seconds,
    )


def _raise_unless_it_can_move(call: ModelCall, grant: Grant, fault: Fault, *, begun: bool) -> None:
    if fault.is_final:
        raise final_error(fault, grant.host, call.pin.name) from None
    if fault.kind is Kind.OVERSIZED and call.texts_to_embed > _MANY_TEXTS:
        raise too_large(
            f"{grant.host} embedded too much ({fault.text}); send fewer texts at a time."
        ) from None
    if fault.kind is Kind.UNFINISHED:
        message = f"{grant.host} stopped before the answer was done; send it again."
        raise CorralError(Code.UNAVAILABLE, message, {"reason": fault.kind}) from None
    if begun:  # a second host would restart the answer mid-sentence
        raise unavailable(f"The answer from {grant.host} broke off ({fault.text}); send it again.") from None
