"""Which free hosts to offer to which waiting calls."""

from collections.abc import Collection, Iterable

from corral.gateway.scheduling.hosts import LONG_AGO, Host
from corral.gateway.scheduling.waiting import Lane

_ASK_AGAIN_SECONDS = 0.015  # less than the scheduler's tick


class Offers:
    """A lane that has just passed up a host is not asked again at once, unless the host has changed.

    To weigh every idle host for every lane at every event would be most of the scheduler's work.
    """

    def __init__(self) -> None:
        self.free: dict[Host, None] = {}  # an ordered set
        self._changed: dict[Host, None] = {}
        self._declined: set[Lane] = set()
        self._expires = LONG_AGO

    def update(self, host: Host, *, is_free: bool) -> None:
        for hosts in (self.free, self._changed):
            if is_free:
                hosts[host] = None
            else:
                hosts.pop(host, None)

    def to(self, lane: Lane) -> Collection[Host]:
        return self._changed if lane in self._declined else self.free

    def any_open(self, lanes: Collection[Lane], now: float) -> bool:
        if now >= self._expires:
            self._declined = set()
        return bool(self.free and lanes) and bool(self._changed or not self._declined.issuperset(lanes))

    def decline(self, lanes: Iterable[Lane], now: float) -> None:
        """These lanes want none of the free hosts."""
        self._declined, self._changed = set(lanes), {}
        if now >= self._expires:
            self._expires = now + _ASK_AGAIN_SECONDS
