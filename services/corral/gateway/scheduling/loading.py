"""Chooses the host that loads a model, for a call that no free host would serve as it is."""

import math

from corral.gateway.scheduling import load_rules, rules
from corral.gateway.scheduling.hosts import LONG_AGO, Host, Runner
from corral.gateway.scheduling.load_rules import Need, Resident
from corral.gateway.scheduling.snapshot import Choice, Snapshot
from corral.gateway.scheduling.tickets import BATCH, Reason, Want
from corral.gateway.scheduling.waiting import Lane


class LoadPlanner:
    def __init__(self, fleet: Snapshot) -> None:
        self._fleet = fleet
        self._residents: dict[tuple[int, Runner], tuple[Resident, Lane | None]] = {}

    def place(self, lane: Lane, cold: list[Host]) -> Choice | None:
        fleet, call = self._fleet, lane.first
        if not cold:
            return None
        need = self._need(lane)
        if not (load_rules.worth_loading(need) and (displaced := self._willing(lane, need, cold))):
            return None
        forecasts = {host: fleet.forecast(call, host) for host in displaced}
        if need.warm_slots and lane.want.priority != BATCH:
            by_waiting = max(need.backlog, need.waited) + fleet.fastest_seconds(call)
            forecasts = {
                host: each for host, each in forecasts.items() if not each.is_slower_than(by_waiting)
            }
        if not forecasts:
            return None
        totals = {
            host: fleet.load_seconds(host, lane.want.model) + f.seconds for host, f in forecasts.items()
        }
        soonest = min(totals.values())

        def rank(host: Host) -> tuple[float, ...]:
            slow = rules.is_clearly_slower(totals[host], soonest, forecasts[host].samples)
            return load_rules.cold_rank(host, displaced[host], slow=slow)

        return Choice(call, min(totals, key=rank), Reason.SPREAD if need.warm_slots else Reason.COLD_LOAD)

    def demand_per_slot(self, want: Want) -> float:
        slots = sum(host.seen.slots_for(want.model) for host in self._fleet.warm_hosts(want))
        return self._fleet.demand(want.model) / slots if slots else float("inf")

    def _willing(self, lane: Lane, need: Need, cold: list[Host]) -> dict[Host, list[Resident]]:
        """The hosts that may load the model, each with the models that it would push out."""
        willing, patience = {}, self._fleet.config.patience_seconds
        for host in cold:
            residents = [self._resident(lane, host, runner) for runner in host.displaced_by(lane.want.model)]
            if all(load_rules.may_displace(need, resident, patience) for resident in residents):
                willing[host] = residents
        return willing

    def _need(self, lane: Lane) -> Need:
        fleet, want = self._fleet, lane.want
        estimates, warm = fleet.estimates[want.model], fleet.warm_hosts(want)
        slots, ready_in, load = 0, math.inf if warm else 0, estimates.load_seconds
        for host, runner in warm.items():
            slots += host.seen.slots_for(want.model)
            ready_in = min(ready_in, 0 if runner.ready else max(runner.since + load - fleet.now, 0))
        queued = fleet.waiting(want.model, want.priority) * estimates.call_seconds
        return Need(
            load=load,
            warm_slots=slots,
            backlog=ready_in + queued / max(slots, 1),
            waited=fleet.now - lane.first.arrived,
            regret=estimates.regret.read(fleet.now),
            demand=fleet.demand(want.model),
            since_load=fleet.now - estimates.last_load,
            since_cold_load=fleet.now - fleet.last_cold_load,
        )

    def _resident(self, lane: Lane, host: Host, runner: Runner) -> Resident:
        key = lane.want.priority, runner
        if key not in self._residents:  # every lane of a priority asks about the same few runners
            self._residents[key] = self._describe(host, runner, key[0]), self._rival(host, runner, key[0])
        resident, rival = self._residents[key]
        if rival is None:
            return resident
        lead = float("inf") if self._fleet.is_stuck(lane) else self._fleet.queue.lead(lane, rival)
        return resident._replace(lead=lead)

    def _rival(self, host: Host, runner: Runner, priority: int) -> Lane | None:
        """The first lane that waits for this runner."""
        rivals = (
            lane
            for lane in self._fleet.lanes
            if lane.want.priority <= priority
            and lane.want.model in runner.models
            and host.runner_for(lane.want) is runner
            and self._fleet.may_serve(host, lane.want)
        )
        return next(rivals, None)

    def _describe(self, host: Host, runner: Runner, priority: int) -> Resident:
        fleet, model = self._fleet, runner.models[0]
        other_slots = sum(
            other.seen.slots_for(model)
            for other, theirs in fleet.runners[model]
            if other is not host and (theirs.num_ctx >= runner.num_ctx or not theirs.num_ctx)
        )
        names = {name: fleet.estimates[name] for name in runner.models}
        above = (at for each in names.values() for other, at in each.asked_at.items() if other < priority)
        return Resident(
            load=fleet.load_seconds(host, model),
            other_slots=other_slots,
            idle=runner.idle_seconds(priority, fleet.now),
            demand=sum(map(fleet.demand, names)),
            queued=sum(fleet.waiting(name, priority) * each.call_seconds for name, each in names.items()),
            loaded_for=fleet.now - runner.since,
            idle_above=fleet.now - max(above, default=LONG_AGO),
            may_fit=not host.has_swapped,
        )
