"""Which hosts may serve a call, and which is best. All are pure functions."""

from collections.abc import Sequence

from corral.gateway.scheduling.hosts import LONG_AGO, CachedPrompt, Host, HostStatus, Runner
from corral.gateway.scheduling.tickets import Want

_CLEARLY_SLOWER = 1.3
_NOISE_SECONDS = 0.5  # what a hiccup may add to one call
_FEWEST_CHARS_PER_TOKEN = 3
_OVER_IN_GAPS = 3


def can_serve(host: HostStatus, want: Want) -> bool:
    digest = host.digests.get(want.model)
    return (
        digest is not None
        and host.takes_calls
        and want.digest in ("", digest)
        and want.only_host in ("", host.name)
        and host.name not in want.failed_on
    )


def may_overflow(host: HostStatus, want: Want, prompt_chars: int) -> bool:
    """Whether the host's window is fixed, and may be too small for a prompt that fits the call's."""
    window = host.fixed_windows.get(want.model, 0)
    return 0 < window < min(want.num_ctx, prompt_chars / _FEWEST_CHARS_PER_TOKEN)


def is_clearly_slower(seconds: float, than: float, samples: int) -> bool:
    """`samples` is the number of calls that `seconds` was learnt from."""
    return seconds > _CLEARLY_SLOWER * than + _NOISE_SECONDS / max(samples, 1)


def worth_waiting(here: float, faster: Sequence[tuple[int, float]], waiting: int, stalled: float) -> bool:
    """Whether the last of the waiting calls ends sooner on the busy, `faster` hosts than on a free one.

    `here` is a call's seconds on the free host, and `faster` has each other host's slots and seconds.
    `stalled` is how long the queue has stood still. That ends the wait once it has cost what it could gain,
    as when those hosts are busy with far longer calls than usual.
    """
    if not faster:
        return False
    calls_per_second = sum(slots / max(seconds, 1e-6) for slots, seconds in faster)
    gain = here - sum(slots for slots, _ in faster) / calls_per_second
    return max(waiting / calls_per_second, stalled) < gain


def plain_rank(host: Host) -> tuple[float, ...]:
    """Lowest is best."""
    return host.in_flight, -host.seen.priority, host.seen.latency


def cache_at_risk(host: Host, runner: Runner, follow_up_gap: float | None, now: float) -> CachedPrompt | None:
    """The conversation that a new call would push out of the cache, if it is likely to go on."""
    if (oldest := host.next_evicted(runner)) is None:
        return None
    return oldest if follow_up_gap is None or now - oldest.ended_at < _OVER_IN_GAPS * follow_up_gap else None


def warm_rank(
    host: Host, runner: Runner, previous: CachedPrompt | None, at_risk: CachedPrompt | None, *, measured: bool
) -> tuple[float, ...]:
    """Lowest is best, among hosts that have the model and are about as fast."""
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
        measured,
        host.seen.latency,
    )


def shortlist_rank(host: Host, runner: Runner, previous: CachedPrompt | None) -> tuple[float, ...]:
    """A cheap guess at `warm_rank`. The host that was used longest ago has the oldest caches to lose."""
    return (
        not (previous and previous.host == host.name),
        not runner.ready,
        runner.spilled,
        host.in_flight / host.seen.slots,
        -host.seen.priority,
        host.granted_at,
    )
