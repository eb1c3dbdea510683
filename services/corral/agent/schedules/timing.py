"""When a schedule ticks, and what a tick does."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from corral.api.cron import cron_times
from corral.api.schedules import ScheduleSettings

_STILL_ON_TIME = timedelta(seconds=60)


def ticks_after(
    settings: ScheduleSettings, now: datetime, last: datetime | None = None
) -> Iterator[datetime]:
    """An interval counts from `last`, so that a late tick does not shift the rest."""
    if settings.every_seconds:
        start, step = last or now, timedelta(seconds=settings.every_seconds)
        return (start + number * step for number in count((now - start) // step + 1))
    moments = cron_times(settings.cron or "", now.astimezone(ZoneInfo(settings.timezone)))
    # When clocks go back, a later local time can be an earlier moment.
    return (moment for local in moments if (moment := local.astimezone(UTC)) > now)


def same_timing(one: ScheduleSettings, other: ScheduleSettings) -> bool:
    return (one.cron, one.timezone, one.every_seconds) == (other.cron, other.timezone, other.every_seconds)


def outcome_of(settings: ScheduleSettings, lateness: timedelta, *, is_busy: bool) -> str:
    if lateness > _STILL_ON_TIME and settings.missed == "skip":
        return "missed"
    return "overlapped" if is_busy and settings.overlap == "skip" else "started"
