"""Which hosts may serve a call, which is best, and when a load pays. All are pure functions."""

from dataclasses import dataclass

from corral.gateway.scheduling.hosts import LONG_AGO, Host, Runner, Sighting, Turn
from corral.gateway.scheduling.tickets import Want

_PATIENCE_IN_SWAPS = 2  # so at most a fifth of a contested host's time goes to loading
_SETTLE_IN_SWAPS = 0.05
_LONGEST_SETTLE_SECONDS = 0.25
_SHIELD_SECONDS = 300  # as long as Ollama keeps an unused model
_HOLD_IN_READS = 0.5
_STINT_IN_READS = 5
_OVER_IN_GAPS = 3
_CLEAR_LEAD = 1.3  # demand is a noisy estimate, and a host would else go back and forth


def can_serve(host: Sighting, want: Want) -> bool:
    digest = host.digests.get(want.model)
    return (
        digest is not None
        and host.takes_calls
        and want.digest in ("", digest)
        and want.only_host in ("", host.name)
        and host.name not in want.failed_on
    )


def plain_rank(host: Host) -> tuple[float, ...]:
    """Lowest is best."""
    return host.in_flight, -host.seen.priority, host.seen.latency


def cache_at_risk(host: Host, runner: Runner, turn_gap: float | None, now: float) -> Turn | None:
    """The conversation that a new call would push out of the cache, if it is likely to go on."""
    if not runner.cached or len(runner.cached) + len(runner.running) < host.seen.slots:
        return None
    oldest = runner.cached[0]
    return oldest if turn_gap is None or now - oldest.ended_at < _OVER_IN_GAPS * turn_gap else None


def warm_rank(host: Host, runner: Runner, previous: Turn | None, at_risk: Turn | None) -> tuple[float, ...]:
    """Lowest is best, among hosts that have the model."""
    return (
        not (previous and previous in runner.cached),
        not runner.ready,
        runner.spilled,
        host.in_flight / host.seen.slots,
        -host.seen.priority,
        at_risk is not None,
        # Where every cache is in use, those who share a slot keep to it, and the others keep their caches.
        not (previous and previous.host == host.name),
        at_risk.ended_at if at_risk else LONG_AGO,
        host.seen.latency,
    )


def hold_seconds(gap: float, read_seconds: float, stint_seconds: float, patience: float) -> float:
    """How long to keep a slot for a conversation's next turn, given how soon its last one came."""
    longest = _HOLD_IN_READS * read_seconds
    if gap >= longest or stint_seconds >= min(_STINT_IN_READS * read_seconds, patience):
        return 0
    return min(longest, 2 * gap + longest / 4)


@dataclass(frozen=True, slots=True)
class Need:
    """A lane whose model is loaded on no free host. Times are in seconds."""

    load: float
    warm_slots: int
    """On the busy hosts that have the model, or are loading it."""
    backlog: float
    """Until those hosts have started all that waits for them."""
    waited: float = 0
    regret: float = 0
    demand: float = 0
    """The host time that it was asked for lately; only ratios matter."""
    since_load: float = float("inf")


@dataclass(frozen=True, slots=True)
class Tenant:
    """A model that the load would push out. Use by calls of a worse priority does not count."""

    load: float
    other_slots: int
    idle: float
    demand: float = 0
    resident: float = float("inf")
    lead: float | None = None
    """How far the lane is ahead of the first call that waits for this model, if one does."""
    idle_above: float = float("inf")
    """Since a call of a better priority asked for the model."""
    may_fit: bool = False
    """The host was never yet asked for two models."""


def worth_loading(need: Need) -> bool:
    """Short waits add up: once they have cost as much as a load, the load is due."""
    return not need.warm_slots or max(need.backlog, need.regret + need.waited) >= need.load


def may_displace(need: Need, tenant: Tenant, most_patience: float) -> bool:
    swap = need.load + tenant.load  # the tenant will have to come back
    patience = min(_PATIENCE_IN_SWAPS * swap, most_patience)
    if not need.warm_slots and tenant.other_slots:
        return True
    if tenant.lead is not None:
        return min(tenant.lead, tenant.resident, need.since_load) >= patience
    if not need.warm_slots:
        # A client that has just got its answer is about to ask again.
        settled = tenant.idle >= min(_SETTLE_IN_SWAPS * swap, _LONGEST_SETTLE_SECONDS)
        return (
            settled or (tenant.may_fit and not tenant.idle) or min(need.waited, tenant.resident) >= patience
        )
    if not tenant.other_slots and tenant.idle_above < _SHIELD_SECONDS:
        return False
    if tenant.idle >= swap or max(need.backlog, need.waited) >= _PATIENCE_IN_SWAPS * swap:
        return True
    # A lull is no reason to move a host: the model that gives it up must be left the less pressed one.
    return need.demand * tenant.other_slots > _CLEAR_LEAD * tenant.demand * need.warm_slots


def cold_rank(host: Host, tenants: list[Tenant]) -> tuple[float, ...]:
    """Lowest is best, among hosts that may load the model: the one whose models will be missed least."""
    return (
        bool(tenants),
        any(tenant.lead is not None for tenant in tenants),
        sum(not tenant.other_slots for tenant in tenants),
        host.in_flight,
        sum(tenant.demand / (tenant.other_slots or 1) for tenant in tenants),
        *plain_rank(host),
    )
