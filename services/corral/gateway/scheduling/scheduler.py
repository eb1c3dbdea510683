"""Lets calls wait for their slots. A relay needs only `acquire`, `answering` and `release`."""

import asyncio
import math
import time
from dataclasses import dataclass

from corral.api.errors import Code, CorralError
from corral.common import metrics
from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.gateway.budgets import Budgets
from corral.gateway.scheduling.dispatcher import Dispatcher
from corral.gateway.scheduling.hosts import HostStatus
from corral.gateway.scheduling.tickets import INTERACTIVE, Grant, Outcome, Ticket
from corral.gateway.scheduling.waiting import QueuedCall

_TICK_SECONDS = 0.02
_LONGEST_RETRY_AFTER = 60

COLD_LOADS = metrics.counter("cold_loads_total", "Calls for which a host had to load the model.", "model")


@dataclass(slots=True)
class _Waiter:
    """The answer stands apart from the future, so that a grant which crosses a cancellation is not lost."""

    call: QueuedCall
    answered: asyncio.Future[None]
    answer: Grant | CorralError | None = None

    def give(self, answer: Grant | CorralError | None) -> None:
        self.answer = answer
        if not self.answered.cancelled():
            self.answered.set_result(None)


class Scheduler:
    def __init__(self, live_config: LiveConfig) -> None:
        self._live_config = live_config
        self.state = Dispatcher(live_config.current.gateway, lambda name: live_config.current.team(name))
        self.budgets = Budgets(live_config)
        self._waiters: dict[int, _Waiter] = {}
        self._tick: asyncio.TimerHandle | None = None
        live_config.on_change(self._reconfigure)

    async def acquire(self, ticket: Ticket) -> Grant | None:
        """None when no host can serve the call. Each grant must be released."""
        self.check_budget(ticket.want.team)
        if not self.state.is_servable(ticket.want):
            return None
        now = time.monotonic()
        if not (ticket.want.patient or ticket.age):  # a call that comes again has paid already
            self.check_rate(ticket.want.team)
            self.state.team_limits.spend(ticket.want.team, now)
        call = self.state.submit(ticket, now)
        if grant := self.state.take_held_slot(call, now):
            return grant
        waiter = self._waiters[call.id] = _Waiter(call, asyncio.get_running_loop().create_future())
        self._dispatch()
        if len(self._waiters) > self.state.config.max_queue:
            self._refuse(self.state.queue.first_to_refuse(), "queue_full", "the queue is full")
        if not waiter.answered.done():
            await self._wait(waiter)
        if isinstance(waiter.answer, CorralError):
            raise waiter.answer
        return waiter.answer

    def check_budget(self, team: str) -> None:
        if self.budgets.is_spent(team):
            raise self.budgets.refusal(team)

    def check_rate(self, team: str) -> None:
        if seconds := math.ceil(self.state.team_limits.seconds_until_call(team, time.monotonic())):
            limit = f"{self._live_config.current.team(team).calls_per_minute:g} calls a minute"
            cause = f"Team '{team}' is at its limit of {limit}"
            raise _refusal(team, "rate_limit", seconds, cause, "raise its `calls_per_minute`")

    def answering(self, grant: Grant) -> None:
        self.state.answering(grant, time.monotonic())

    def release(self, grant: Grant, outcome: Outcome) -> None:
        self._charge(self.state.team_of(grant), outcome)
        if reloaded := self.state.release(grant, outcome, time.monotonic()):
            COLD_LOADS.labels(reloaded).inc()
        self._dispatch()

    def _charge(self, team: str, outcome: Outcome) -> None:
        """The calls that wait are refused too, so that only those which hold a slot can pass the budget."""
        self.budgets.spend(team, outcome.prompt_tokens + outcome.output_tokens, outcome.host_seconds)
        if self.budgets.is_spent(team):
            for lane in [lane for lane in self.state.queue.lanes.values() if lane.want.team == team]:
                for call in list(lane.calls.values()):
                    self._dismiss(call, self.budgets.refusal(team))

    def observe(self, seen: HostStatus) -> None:
        known = self.state.hosts.get(seen.name)
        shrank = known and (known.seen.takes_calls > seen.takes_calls or known.seen.digests != seen.digests)
        self.state.observe(seen, time.monotonic())
        if shrank:
            self._dismiss_unservable()
        self._dispatch()

    def forget(self, host: str) -> None:
        self.state.forget(host, time.monotonic())
        self._dismiss_unservable()

    def dismiss_all(self) -> None:
        for waiter in list(self._waiters.values()):
            self._dismiss(waiter.call, None)

    async def _wait(self, waiter: _Waiter) -> None:
        call, config = waiter.call, self.state.config
        interactive = call.ticket.want.priority == INTERACTIVE
        limit = config.max_wait_seconds if interactive else config.max_background_wait_seconds
        cause = f"no slot came free in {limit:g} s"
        timer = asyncio.get_running_loop().call_later(limit, self._refuse, call, "queue_timeout", cause)
        try:
            await waiter.answered
        except asyncio.CancelledError:
            self._dismiss(call, None)
            if isinstance(waiter.answer, Grant):
                self.release(waiter.answer, Outcome())
            raise
        finally:
            timer.cancel()

    def _dispatch(self) -> None:
        for grant in self.state.dispatch(time.monotonic()):
            self._waiters.pop(grant.id).give(grant)
        # A call that passes up a free slot does so for a while only.
        if self._waiters and self.state.has_free_slots and not self._tick:
            self._tick = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._on_tick)

    def _on_tick(self) -> None:
        self._tick = None
        self._dispatch()

    def _dismiss_unservable(self) -> None:
        for lane in list(self.state.queue.lanes.values()):
            if not self.state.is_servable(lane.want):
                for call in list(lane.calls.values()):
                    self._dismiss(call, None)

    def _refuse(self, call: QueuedCall, reason: str, cause: str) -> None:
        want = call.ticket.want
        seconds = min(max(math.ceil(self.state.expected_wait(want)), 1), _LONGEST_RETRY_AFTER)
        if self.state.team_limits.may_start(want, time.monotonic()):
            cause, remedy = f"The fleet is busy: {cause}", "add hosts"
        else:
            cause, remedy = f"Team '{want.team}' is at its limits: {cause}", "raise them"
        self._dismiss(call, _refusal(want.team, reason, seconds, cause, remedy))

    def _dismiss(self, call: QueuedCall, error: CorralError | None) -> None:
        if waiter := self._waiters.pop(call.id, None):
            self.state.queue.remove(call)
            waiter.give(error)

    def _reconfigure(self, config: Config) -> None:
        self.state.config = config.gateway


def _refusal(team: str, reason: str, seconds: int, cause: str, remedy: str) -> CorralError:
    metrics.REFUSALS.labels(team, reason).inc()
    details = {"reason": reason, "retry-after": str(seconds)}
    return CorralError(Code.RESOURCE_EXHAUSTED, f"{cause}; retry in {seconds} s, or {remedy}.", details)
