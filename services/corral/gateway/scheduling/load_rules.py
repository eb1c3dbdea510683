"""When a load pays, and which host should make it. All are pure functions."""

from typing import NamedTuple

from corral.gateway.scheduling.hosts import Host
from corral.gateway.scheduling.rules import plain_rank

# A "swap" is the time to load one model, and later to load again the one that it pushed out.
_PATIENCE_IN_SWAPS = 2  # so at most a fifth of a contested host's time goes to loading
_SETTLE_IN_SWAPS = 0.05
_LONGEST_SETTLE_SECONDS = 0.25
_BURST_GAP_SECONDS = 0.03
_SHIELD_SECONDS = 300  # as long as Ollama keeps an unused model
_DEMAND_WEIGHT = 4  # so with equal queues, a host moves for two thirds more demand


class Need(NamedTuple):
    """A lane whose model is loaded on no free host. Times are in seconds."""

    load: float
    warm_slots: int
    """On the busy hosts that have the model, or are loading it."""
    backlog: float
    """Until those hosts have started all that waits for them."""
    waited: float = 0
    regret: float = 0
    """What the model's calls have lost since its last load, for want of another host."""
    demand: float = 0
    """The host time that it was asked for lately; only ratios matter."""
    since_load: float = float("inf")
    since_cold_load: float = float("inf")
    """Since any model that no host had loaded got one."""


class Resident(NamedTuple):
    """A model that the load would push out. Use by calls of a worse priority does not count."""

    load: float
    other_slots: int
    idle: float
    demand: float = 0
    queued: float = 0
    """The host time of the calls that wait for it."""
    loaded_for: float = float("inf")
    lead: float | None = None
    """How far the lane is ahead of the first call that waits for this model, if one does."""
    idle_above: float = float("inf")
    """Since a call of a better priority asked for the model."""
    may_fit: bool = False
    """The host was never yet asked for two models."""


def worth_loading(need: Need) -> bool:
    """Short waits add up: once they have cost as much as a load, the load is due."""
    if not need.warm_slots:
        return True
    # The rest of a burst may be for other models, which would find every host taken.
    burst_is_in = need.since_cold_load >= _BURST_GAP_SECONDS or need.waited >= _LONGEST_SETTLE_SECONDS
    return burst_is_in and max(need.backlog, need.regret + need.waited) >= need.load


def may_displace(need: Need, resident: Resident, most_patience: float) -> bool:
    swap = need.load + resident.load  # the resident will have to come back
    patience = min(_PATIENCE_IN_SWAPS * swap, most_patience)
    if not need.warm_slots and resident.other_slots:
        return True
    if resident.other_slots and is_more_pressed(need, resident):
        return True
    if resident.lead is not None:
        return min(resident.lead, resident.loaded_for, need.since_load) >= patience
    if not need.warm_slots:
        # A client that has just got its answer is about to ask again.
        settled = resident.idle >= min(_SETTLE_IN_SWAPS * swap, _LONGEST_SETTLE_SECONDS)
        return (
            settled
            or (resident.may_fit and not resident.idle)
            or min(need.waited, resident.loaded_for) >= patience
        )
    if not resident.other_slots and resident.idle_above < _SHIELD_SECONDS:
        return False
    return resident.idle >= swap or max(need.backlog, need.waited) >= _PATIENCE_IN_SWAPS * swap


def is_more_pressed(need: Need, resident: Resident) -> bool:
    """Whether the model that gains a host is clearly worse off now than the one that loses it would be.

    Recent demand is a noisy guide, and so is a queue. Each alone would move hosts back and forth.
    """
    ours, theirs = need.demand / need.warm_slots, resident.demand / resident.other_slots
    by_demand = (ours - theirs) / (ours + theirs or 1)
    by_queue = (need.backlog - resident.queued / resident.other_slots) / (need.load + resident.load or 1e-3)
    return by_queue + _DEMAND_WEIGHT * by_demand > 1


def cold_rank(host: Host, residents: list[Resident], *, slow: bool) -> tuple[float, ...]:
    """Lowest is best, among hosts that may load the model: the one whose models will be missed least."""
    return (
        bool(residents),
        any(resident.lead is not None for resident in residents),
        sum(not resident.other_slots for resident in residents),
        slow,
        host.in_flight,
        sum(resident.demand / (resident.other_slots or 1) for resident in residents),
        *plain_rank(host),
    )
