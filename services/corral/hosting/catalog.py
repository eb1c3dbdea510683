"""The six services, and what each needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from corral.common.config import Config
from corral.common.errors import invalid


@dataclass(frozen=True)
class Needs:
    calls: tuple[str, ...] = ()
    queue: bool = False


SERVICES = {
    "gateway": Needs(),
    "checkpoint": Needs(calls=("gateway",), queue=True),
    "broker": Needs(calls=("gateway",)),
    "router": Needs(calls=("gateway", "checkpoint")),
    "agent": Needs(calls=("gateway", "checkpoint", "broker", "router"), queue=True),
    "edge": Needs(calls=("gateway", "checkpoint", "broker", "router", "agent")),
}


def in_start_order(names: Iterable[str]) -> list[str]:
    wanted = set(names)
    if unknown := sorted(wanted - SERVICES.keys()):
        raise invalid(f"There is no service '{unknown[0]}'; choose from {', '.join(SERVICES)}.")
    return [name for name in SERVICES if name in wanted]


def process_name(hosted: list[str]) -> str:
    return "corral" if len(hosted) == len(SERVICES) else "-".join(["corral", *hosted])


def with_callees(names: Iterable[str]) -> list[str]:
    return in_start_order(each for name in names for each in (name, *SERVICES[name].calls))


def check_reach(config: Config, hosted: list[str]) -> None:
    """Refuses a set of services that could not call the others."""
    for name in hosted:
        for callee in SERVICES[name].calls:
            if callee not in hosted and callee not in config.peers:
                raise invalid(f"The {name} calls the {callee}; serve that too, or name it under `peers`.")
            if callee not in hosted and not config.service_secret:
                raise invalid("Services that run apart must share a secret; set `service_secret`.")
