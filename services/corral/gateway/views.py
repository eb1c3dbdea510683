"""Hosts and models as callers see them."""

import time
from collections.abc import Collection, Mapping, Sequence

from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import ModelsConfig
from corral.common.jsontext import to_json
from corral.gateway.calls import resolved
from corral.gateway.catalog import Pin
from corral.gateway.hosts import Host, gpu_share
from corral.gateway.models import for_clients
from corral.gateway.ollama_format.bodies import CHAT
from corral.gateway.ollama_format.requests import window_of
from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.dispatcher import Dispatcher


def host_view(host: Host, state: Dispatcher, usual: Mapping[str, Pin]) -> pb.Host:
    """`usual` has the models that the caller may see, each with the digest that has the most slots."""
    scheduled = state.hosts.get(host.name)
    return pb.Host(
        name=host.name,
        url=host.member.url,
        healthy=host.healthy,
        error=_error_of(host),
        drained=host.drained,
        slots=host.slots,
        engine=host.member.config.engine,
        detected_engine=host.detected_engine,
        in_flight=scheduled.in_flight if scheduled else 0,
        priority=host.member.config.priority,
        latency_seconds=host.latency or 0,
        version=host.version,
        installed=[
            pb.InstalledModel(name=e["name"], digest=e["digest"], differs=_differs(host, usual[key]))
            for key, e in host.installed.items()
            if key in usual
        ],
        loaded=[
            pb.LoadedModel(
                name=e["name"],
                num_ctx=e.get("context_length") or 0,
                gpu_share=gpu_share(e),
                entry_json=to_json(for_clients(e)),
            )
            for key, e in host.loaded.items()
            if key in usual
        ],
        performance=[
            pb.ModelPerformance(**each._replace(model=usual[each.model].name)._asdict())
            for each in state.performance(host.name)
            if each.model in usual
        ],
        breakers=[
            _breaker_view(key, breaker)
            for key, breaker in (scheduled.breakers.items() if scheduled else ())
            if breaker.tripped and key in usual
        ],
    )


def _error_of(host: Host) -> str:
    if host.healthy or not host.detected_engine:
        return host.error
    return (
        f"it does not answer as `engine: {host.member.config.engine}`; set `engine: {host.detected_engine}`"
    )


def _differs(host: Host, usual: Pin) -> bool:
    """Digests differ between engines in any case."""
    return host not in usual.hosts and host.engine is usual.hosts[0].engine


def _breaker_view(model: str, breaker: Breaker) -> pb.Breaker:
    state = pb.BREAKER_STATE_OPEN if time.monotonic() < breaker.open_until else pb.BREAKER_STATE_HALF_OPEN
    return pb.Breaker(model=model, state=state, error=breaker.error)


def model_view(pin: Pin, hosts: Collection[Host], models: ModelsConfig) -> pb.Model:
    return pb.Model(
        name=pin.name,
        digest=pin.digest,
        capabilities=pin.facts.capabilities,
        parameter_count=pin.facts.parameter_count,
        hosts=[host.name for host in hosts if host.healthy and pin.key in host.installed],
        loaded_on=[host.name for host in hosts if host.has_loaded(pin.key)],
        num_ctx=window_of(resolved(CHAT, {}, pin, models)),
        entry_json=to_json(for_clients(pin.entry)),
    )


def alias_view(alias: str, pins: Sequence[Pin], hosts: Collection[Host], models: ModelsConfig) -> pb.Model:
    """As the first of `pins`, under the alias's name."""
    view = model_view(pins[0], hosts, models)
    view.name, view.entry_json = alias, to_json(for_clients(pins[0].entry) | {"name": alias, "model": alias})
    view.alias_of.extend(pin.name for pin in pins)
    return view
