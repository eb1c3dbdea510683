"""The gateway's RPCs."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from corral.api.errors import Code, CorralError
from corral.api.v1 import common_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.common import metrics
from corral.common.config.loading import LiveConfig
from corral.common.errors import invalid, unavailable
from corral.common.jsontext import parse_object, to_json
from corral.common.trust import current_caller
from corral.gateway.bodies import PATHS, WRITING_PATHS, Body, resolve_body, with_envelope
from corral.gateway.faults import Fault, Kind, classify, final_error
from corral.gateway.fleet import Fleet, Host, Pin
from corral.gateway.ollama import parse_reply

TOKENS = metrics.counter("tokens_total", "Tokens, by the hosts' own counts.", "team", "model", "kind")


class GatewayServicer:
    def __init__(self, live_config: LiveConfig, fleet: Fleet) -> None:
        self._live_config = live_config
        self._fleet = fleet

    def _resolve(self, request: Any, body: Body, pin: Pin) -> Body:
        if request.endpoint not in PATHS:
            raise invalid("There is no such endpoint.")
        models = self._live_config.current.models
        return resolve_body(PATHS[request.endpoint], body, pin.facts, models.profile(pin.key), models.num_ctx)

    async def Resolve(self, request: pb.ResolveRequest) -> pb.ResolveResponse:
        pin = await self._fleet.find(request.model, request.digest)
        body = self._resolve(request, parse_object(request.body_json, "The body"), pin)
        return pb.ResolveResponse(
            model=pin.name,
            digest=pin.digest,
            body_json=to_json(body),
            num_ctx=body["options"]["num_ctx"],
            capabilities=pin.facts.capabilities,
            parameter_count=pin.facts.parameter_count,
        )

    async def Infer(self, request: pb.InferRequest) -> AsyncIterator[pb.InferResponse]:
        pin = await self._fleet.find(request.model, request.digest)
        given = parse_object(request.body_json, "The body")
        body = self._resolve(request, given, pin)
        text = request.body_json if request.resolved else to_json(body)
        wire = with_envelope(text.encode(), request.model, request.stream, given.get("keep_alive"))
        tried: dict[Host, Fault] = {}
        while host := await self._choose(pin.key, request.digest, tried):
            placement: Any = common_pb2.Placement(host=host.config.name, reason="least_inflight")
            host.in_flight += 1
            try:
                async with aclosing(self._answer(host, request, wire, pin)) as answer:
                    async for lines in answer:
                        yield pb.InferResponse(placement=placement, lines=lines.decode())
                        placement = None
                return
            except Fault as fault:
                if fault.is_final:
                    raise final_error(fault, pin.name, body["options"]["num_ctx"]) from None
                if fault.kind is Kind.UNFINISHED:
                    message = "The host stopped before the answer was done; send it again."
                    raise CorralError(Code.UNAVAILABLE, message, {"reason": fault.kind}) from None
                if placement is None:  # a second host would restart the answer mid-sentence
                    raise unavailable(f"The answer broke off ({fault.text}); send it again.") from None
                tried[host] = fault
                if fault.kind in (Kind.UNREACHABLE, Kind.MISSING):
                    await self._fleet.poll(host)
            finally:
                host.in_flight -= 1
        causes = "; ".join(f"{host.config.name}: {fault.text}" for host, fault in tried.items())
        raise unavailable(f"No host could serve {pin.name} ({causes or 'none is up'}); see `corral hosts`.")

    async def _choose(self, key: str, digest: str, tried: dict[Host, Fault]) -> Host | None:
        def able() -> list[Host]:
            return [
                host
                for host in self._fleet.hosts
                if host.healthy and host not in tried and key in host.installed
                if digest in ("", host.installed[key]["digest"])
            ]

        if not able() and not tried:
            await self._fleet.refresh()
        return min(able(), key=lambda host: (host.in_flight, -host.config.priority), default=None)

    async def _answer(self, host: Host, request: pb.InferRequest, wire: bytes, pin: Pin) -> Any:
        path, done = PATHS[request.endpoint], False
        async with aclosing(host.ollama.lines(path, wire, stream=request.stream)) as batches:
            async for lines in batches:
                start = lines.rfind(b"\n", 0, -1) + 1
                last = parse_reply(lines[start:])
                if "error" in last:
                    if start:
                        yield lines[:start]
                    raise classify(500, str(last["error"]))
                done = bool(last.get("done")) or path not in WRITING_PATHS
                if done and request.confirm_digest:
                    await self._fleet.poll(host)
                    if host.installed.get(pin.key, {}).get("digest") != request.digest:
                        raise Fault(Kind.MISSING, "the model changed during the call")
                if done:
                    for kind, field in (("prompt", "prompt_eval_count"), ("output", "eval_count")):
                        TOKENS.labels(current_caller().team, pin.name, kind).inc(last.get(field, 0))
                if done or request.stream:
                    yield lines
        if not done:
            raise Fault(Kind.UNFINISHED, "it stopped before the answer was done")

    async def ListHosts(self, request: pb.ListHostsRequest) -> pb.ListHostsResponse:
        return pb.ListHostsResponse(
            hosts=[
                pb.Host(
                    name=host.config.name,
                    url=host.config.url,
                    healthy=host.healthy,
                    error=host.error,
                    slots=host.config.slots,
                    in_flight=host.in_flight,
                    priority=host.config.priority,
                    installed=[
                        pb.InstalledModel(name=e["name"], digest=e["digest"]) for e in host.installed.values()
                    ],
                )
                for host in self._fleet.hosts
            ]
        )

    async def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        hosts = self._fleet.hosts
        pins = [self._fleet.pin(key) for key in sorted({key for host in hosts for key in host.installed})]
        return pb.ListModelsResponse(
            models=[
                pb.Model(
                    name=pin.name,
                    digest=pin.digest,
                    capabilities=pin.facts.capabilities,
                    parameter_count=pin.facts.parameter_count,
                    hosts=[host.config.name for host in hosts if host.healthy and pin.key in host.installed],
                )
                for pin in pins
                if pin
            ]
        )

    async def ShowModel(self, request: Any) -> Any:
        raise CorralError(Code.UNIMPLEMENTED, "This call is not available.")

    DrainHost = PullModel = WarmModel = ShowModel
