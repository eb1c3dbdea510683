"""The queue: by priority, then by each team's weighted host seconds, then by arrival."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from corral.gateway.scheduling.hosts import CachedPrompt
from corral.gateway.scheduling.tickets import Ticket, Want

_MOST_CREDIT_SECONDS = 300  # what a team may save up while the hosts that it can use are few


@dataclass(eq=False, slots=True)
class QueuedCall:
    id: int
    ticket: Ticket
    arrived: float
    previous: CachedPrompt | None = None
    """Its conversation's previous call."""


@dataclass(eq=False, slots=True)
class Lane:
    """Calls that want the same. Only the first is ever considered, so a long queue costs no more."""

    want: Want
    moved_at: float
    first: QueuedCall
    calls: OrderedDict[int, QueuedCall] = field(default_factory=OrderedDict)
    chars: int = 0
    """Of all its calls' prompts."""

    @property
    def last(self) -> QueuedCall:
        return next(reversed(self.calls.values()))


def place_in_queue(
    priority: int, used: float, arrived: float, stuck_since: float | None
) -> tuple[float, ...]:
    """Lowest goes first. A lane that is stuck leads its class, whatever its team has used elsewhere."""
    return (priority, 1, used, arrived) if stuck_since is None else (priority, 0, stuck_since, arrived)


class Queue:
    def __init__(self, weight_of: Callable[[str], float]) -> None:
        self._weight_of = weight_of
        self.lanes: dict[Want, Lane] = {}
        self._lengths: Counter[tuple[int, str]] = Counter()
        self._used: dict[tuple[int, str], float] = {}
        """Host seconds over weight, by priority and team."""
        self._level: dict[int, float] = {}
        """By priority: the most that a team had used when it was served."""

    def __len__(self) -> int:
        return self._lengths.total()

    def lengths(self) -> Iterator[tuple[int, int]]:
        return ((priority, length) for (priority, _), length in self._lengths.items())

    def add(self, call: QueuedCall, now: float) -> None:
        want = call.ticket.want
        share = want.priority, want.team
        if not self._lengths[share]:  # time away earns nothing
            self._used[share] = max(self._used.get(share, 0), self._level.get(want.priority, 0))
        self._lengths[share] += 1
        lane = self.lanes.get(want) or self.lanes.setdefault(want, Lane(want, now, call))
        lane.calls[call.id] = call
        lane.chars += call.ticket.prompt_chars

    def remove(self, call: QueuedCall) -> None:
        want = call.ticket.want
        lane = self.lanes[want]
        del lane.calls[call.id]
        lane.chars -= call.ticket.prompt_chars
        self._lengths[want.priority, want.team] -= 1
        if lane.calls:
            lane.first = next(iter(lane.calls.values()))
        else:
            del self.lanes[want]

    def serve(self, call: QueuedCall, expected_seconds: float, now: float) -> None:
        """The team pays now, or it would win every slot that frees before this call ends."""
        want = call.ticket.want
        self.lanes[want].moved_at = now
        self.remove(call)
        level = self._level[want.priority] = max(self._level.get(want.priority, 0), self.used(want))
        credit = _MOST_CREDIT_SECONDS / self._weight_of(want.team)
        self._used[want.priority, want.team] = max(self.used(want), level - credit)
        self.charge(want, expected_seconds)

    def charge(self, want: Want, seconds: float) -> None:
        self._used[want.priority, want.team] += seconds / self._weight_of(want.team)

    def used(self, want: Want) -> float:
        return self._used[want.priority, want.team]

    def in_order(self, is_stuck: Callable[[Lane], bool]) -> list[Lane]:
        if len(self.lanes) == 1:
            return list(self.lanes.values())
        return sorted(
            self.lanes.values(),
            key=lambda lane: place_in_queue(
                lane.want.priority,
                self.used(lane.want),
                lane.first.arrived,
                lane.moved_at if is_stuck(lane) else None,
            ),
        )

    def lead(self, lane: Lane, rival: Lane) -> float:
        """By how many seconds `lane` is ahead of a rival of its priority."""
        if lane.want.team == rival.want.team:
            return rival.first.arrived - lane.first.arrived
        return (self.used(rival.want) - self.used(lane.want)) * self._weight_of(lane.want.team)

    def first_to_refuse(self) -> QueuedCall:
        """Whom a full queue turns away, so that neither a batch nor one team can shut the others out."""
        lane = max(
            self.lanes.values(),
            key=lambda lane: (
                lane.want.priority,
                self._lengths[lane.want.priority, lane.want.team] / self._weight_of(lane.want.team),
                lane.last.arrived,
            ),
        )
        return lane.last
