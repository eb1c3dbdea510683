"""Chooses the next call to start, and the host on which it should end soonest."""

import heapq
from collections.abc import Callable, Collection

from corral.gateway.scheduling import rules
from corral.gateway.scheduling.hosts import Host, Runner
from corral.gateway.scheduling.loading import LoadPlanner
from corral.gateway.scheduling.snapshot import Choice, Forecast, Snapshot
from corral.gateway.scheduling.tickets import BATCH, Reason
from corral.gateway.scheduling.waiting import Lane, QueuedCall

_SHORTLIST = 16


def choose(fleet: Snapshot, offered: Callable[[Lane], Collection[Host]]) -> Choice | None:
    """`offered` gives the hosts to weigh for a lane. Each has a slot that runs no call."""
    loads = LoadPlanner(fleet)
    choices = filter(None, (_place(fleet, loads, lane, offered(lane)) for lane in fleet.lanes))
    first = next(choices, None)
    if first is None or first.reason is not Reason.SPREAD:
        return first
    # A spare host goes to the model that needs it most, and not to the one that asked first.
    priority = first.call.ticket.want.priority
    rivals = [
        other
        for other in choices
        if other.reason in (Reason.SPREAD, Reason.COLD_LOAD) and other.call.ticket.want.priority == priority
    ]
    return max([first, *rivals], key=lambda choice: loads.demand_per_slot(choice.call.ticket.want))


def _place(fleet: Snapshot, loads: LoadPlanner, lane: Lane, free: Collection[Host]) -> Choice | None:
    is_large = len(free) > 2 * _SHORTLIST and fleet.config.policy == "affinity"
    if is_large and (choice := _place_on_shortlist(fleet, lane.first, free)):
        return choice
    if not (able := _able_hosts(fleet, lane.first, free)):
        return None
    if fleet.config.policy == "least_inflight":
        return Choice(lane.first, min(able, key=rules.plain_rank), Reason.LEAST_INFLIGHT)
    warm = {host: runner for host in able if (runner := host.runner_for(lane.want))}
    cold = [host for host in able if host not in warm and not host.is_loading]
    return (_place_warm(fleet, lane.first, warm, cold) if warm else None) or loads.place(lane, cold)


def _place_on_shortlist(fleet: Snapshot, call: QueuedCall, free: Collection[Host]) -> Choice | None:
    """Spares a forecast for each idle host of a large fleet. None if another might do clearly better."""
    warm = {host: runner for host in free if (runner := host.runner_for(call.ticket.want))}
    likely = heapq.nsmallest(
        _SHORTLIST, warm, lambda host: rules.shortlist_rank(host, warm[host], call.previous)
    )
    able = {host: warm[host] for host in _able_hosts(fleet, call, likely) if warm[host].ready}
    if not (able and (choice := _place_warm(fleet, call, able, cold=[]))):
        return None
    lost_its_cache = call.previous and choice.reason is not Reason.CONVERSATION
    return None if choice.lost_seconds or lost_its_cache else choice


def _able_hosts(fleet: Snapshot, call: QueuedCall, free: Collection[Host]) -> list[Host]:
    """It passes over a host whose breaker is open or whose window may be too small, unless all are so.

    Then one is tried anyway: its own error tells the caller more than "no host".
    """
    want, chars = call.ticket.want, call.ticket.prompt_chars

    def doubts(host: Host) -> tuple[bool, bool]:
        return not fleet.admits(host, want), rules.may_overflow(host.seen, want, chars)

    able = [
        host for host in free if rules.can_serve(host.seen, want) and host.open_slots(want, fleet.now) > 0
    ]
    sound = [host for host in able if not any(doubts(host))]
    if sound or not able:
        return sound
    fewest = min(doubts(host) for host in fleet.hosts if rules.can_serve(host.seen, want))
    return [host for host in able if doubts(host) == fewest]


def _place_warm(
    fleet: Snapshot, call: QueuedCall, warm: dict[Host, Runner], cold: list[Host]
) -> Choice | None:
    """None if the call had better wait for a busy host."""
    previous, follow_up_gap = call.previous, fleet.estimates[call.ticket.want.model].follow_up_gap
    forecasts = {host: fleet.forecast(call, host, runner) for host, runner in warm.items()}
    soonest = min(forecasts.values()).seconds
    at_risk = {
        host: rules.cache_at_risk(host, runner, follow_up_gap, fleet.now)
        for host, runner in warm.items()
        if not forecasts[host].is_slower_than(soonest)
    }

    def rank(host: Host) -> tuple[float, ...]:
        return rules.warm_rank(
            host, warm[host], previous, at_risk[host], measured=forecasts[host].samples > 0
        )

    best = min(at_risk, key=rank)
    forecast, cached = forecasts[best], previous in warm[best].cached
    if forecast.is_slower_than(fleet.fastest_seconds(call, cached=True)) and _should_wait(
        fleet, call, forecast
    ):
        return None
    fastest = fleet.fastest_seconds(call)
    slow = warm[best].ready and forecast.is_slower_than(fastest)
    if slow:
        cold = [host for host in cold if forecast.is_slower_than(fleet.forecast(call, host).seconds)]
    short_of_caches = previous and not cached and at_risk[best]
    if (slow or short_of_caches) and (vacant := _vacant_host(fleet, call.ticket.want.model, cold)):
        return Choice(call, vacant, Reason.SPREAD)
    reason = Reason.CONVERSATION if cached else Reason.MODEL_LOADED
    return Choice(call, best, reason, forecast.seconds - fastest if slow else 0)


def _should_wait(fleet: Snapshot, call: QueuedCall, here: Forecast) -> bool:
    """A batch never waits: it is done soonest when every host works."""
    want, waited = call.ticket.want, fleet.now - call.arrived
    if want.priority == BATCH or waited >= min(
        fleet.config.patience_seconds, fleet.config.max_wait_seconds / 2
    ):
        return False
    others = (
        (host.seen.slots_for(want.model), fleet.forecast(call, host, runner).seconds)
        for host, runner in fleet.warm_hosts(want).items()
    )
    faster = [(slots, seconds) for slots, seconds in others if here.is_slower_than(seconds)]
    stalled = fleet.now - fleet.queue.lanes[want].moved_at
    return rules.worth_waiting(here.seconds, faster, fleet.waiting(want.model, want.priority), stalled)


def _vacant_host(fleet: Snapshot, model: str, cold: list[Host]) -> Host | None:
    """A host with room for the model, once the model's calls have lost as much time as its load takes."""
    regret = fleet.estimates[model].regret.read(fleet.now)
    vacant = (
        host for host in cold if regret > fleet.load_seconds(host, model) and not host.displaced_by(model)
    )
    return min(vacant, key=rules.plain_rank, default=None)
