"""Hosts and models as callers see them."""

import time
from collections.abc import Collection, Mapping

from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import ModelsConfig
from corral.common.jsontext import to_json
from corral.gateway.calls import resolved
from corral.gateway.catalog import Pin
from corral.gateway.hosts import Host, gpu_share
from corral.gateway.scheduling.breaker import Breaker
from corral.gateway.scheduling.dispatcher import Dispatcher


def host_view(host: Host, state: Dispatcher, usual: Mapping[str, Pin]) -> pb.Host:
    """`usual` has the models that the caller may see, each with the digest that has the most slots."""
    scheduled = state.hosts.get(host.name)
    return pb.Host(
        name=host.name,
        url=host.member.url,
        healthy=host.healthy,
        error=host.error,
        drained=host.drained,
        slots=host.member.config.slots,
        in_flight=scheduled.in_flight if scheduled else 0,
        priority=host.member.config.priority,
        latency_seconds=host.latency or 0,
        version=host.version,
        installed=[
            pb.InstalledModel(name=e["name"], digest=e["digest"], differs=e["digest"] != usual[key].digest)
            for key, e in host.installed.items()
            if key in usual
        ],
        loaded=[
            pb.LoadedModel(
                name=e["name"],
                num_ctx=e.get("context_length") or 0,
                gpu_share=gpu_share(e),
                entry_json=to_json(e),
            )
            for key, e in host.loaded.items()
            if key in usual
        ],
        breakers=[
            _breaker_view(key, breaker)
            for key, breaker in (scheduled.breakers.items() if scheduled else ())
            if breaker.tripped and key in usual
        ],
    )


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
        loaded_on=[host.name for host in hosts if pin.key in host.loaded],
        num_ctx=resolved("/api/chat", {}, pin, models)["options"]["num_ctx"],
        entry_json=to_json(pin.entry),
    )
