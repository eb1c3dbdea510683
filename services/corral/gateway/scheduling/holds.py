"""When a slot is held for a conversation's next call, so that its prompt is still cached."""

from collections.abc import Iterable

from corral.gateway.scheduling.estimates import Estimates
from corral.gateway.scheduling.hosts import Host
from corral.gateway.scheduling.tickets import INTERACTIVE, Want
from corral.gateway.scheduling.waiting import Queue

# A "read" is the time that it would take to read the conversation's prompt again.
_HOLD_IN_READS = 0.5
_MOST_WAIT_GROWTH = 1.2
_RENEWAL_SLACK = 1.5  # to end a hold costs a whole read, so that takes a longer queue than to refuse one
_SHORT_HOLD_IN_READS = 5


def hold_seconds(gap: float, usual_gap: float, read_seconds: float) -> float:
    """How long to wait for a conversation's next call, given how soon its last one came."""
    longest = _HOLD_IN_READS * read_seconds
    return min(max(gap, 2 * usual_gap) + longest / 4, longest) if gap < longest else 0


def may_hold(queued: float, slots: int, held: int, worst_wait: float, held_in_reads: float | None) -> bool:
    """Whether one more of a model's slots may be held, while `queued` seconds of work wait.

    The other slots serve the queue. Enough are left that its wait stays close to `worst_wait`, the
    longest that it would lately have been with no slot held. A fleet too small to spare a slot still holds
    one for a few calls. `held_in_reads` is how long this conversation has had the slot, if it has.
    """
    growth = _MOST_WAIT_GROWTH * (1 if held_in_reads is None else _RENEWAL_SLACK)
    if queued <= growth * worst_wait * (slots - held - 1):
        return True
    return not held and (held_in_reads or 0) < _SHORT_HOLD_IN_READS


def queued_seconds(queue: Queue, model: str, estimates: Estimates) -> float:
    """Of interactive calls only: background work gains more from the cache than it loses by waiting."""
    return sum(
        len(lane.calls)
        * estimates.speed.seconds(estimates.work(lane.chars // len(lane.calls)), estimates.speed)
        for want, lane in queue.lanes.items()
        if want.model == model and want.priority == INTERACTIVE
    )


def count_slots(hosts: Iterable[Host], want: Want, now: float) -> tuple[int, int]:
    """The slots that would serve the call with no load, and how many of them belong to a conversation."""
    slots = held = 0
    for host in hosts:
        if host.seen.takes_calls and (runner := host.runner_for(want)):
            slots += host.seen.slots_for(want.model)
            held += runner.kept + sum(prompt.held_until > now for prompt in host.holds)
    return slots, held
