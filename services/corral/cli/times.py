"""Times as people type and read them. One that is typed without an offset is in this machine's time zone."""

import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from corral.common.errors import invalid

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def past_time(text: str, now: datetime) -> datetime:
    """`15m` is that long ago, and `14:02` the last time that the clock said so."""
    if duration := _duration(text):
        return now - duration
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", text.strip())):
        return _dated(text, "14:02, 15m")
    today, at = now.astimezone().date(), time(int(clock[1]), int(clock[2]), int(clock[3] or 0))
    moment = datetime.combine(today, at).astimezone()
    return moment if moment <= now else datetime.combine(today - timedelta(days=1), at).astimezone()


def future_time(text: str, now: datetime) -> datetime:
    """`90d` is that long from now."""
    return now + duration if (duration := _duration(text)) else _dated(text, "90d")


def zoned_time(moment: datetime, zone: str | None) -> str:
    """With the zone's name. Without a zone, it is this machine's."""
    there = moment.astimezone(ZoneInfo(zone) if zone else None)
    return f"{there:%Y-%m-%d %H:%M:%S} {zone or there.tzname()}"


def exact_duration(seconds: float) -> str:
    """Nothing is rounded: 150 is `2 min 30 s`."""
    parts = []
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        count, seconds = divmod(seconds, size)
        parts.append((count, unit))
    return " ".join(f"{count:g} {unit}" for count, unit in [*parts, (seconds, "s")] if count)


def _duration(text: str) -> timedelta | None:
    found = re.fullmatch(r"(\d{1,5}) ?([smhd])", text.strip())
    return timedelta(**{_UNITS[found[2]]: int(found[1])}) if found else None


def _dated(text: str, other_forms: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        forms = f"{other_forms}, 2026-01-31 or '2026-01-31 14:02'"
        raise invalid(f"'{text[:40]}' is not a time; write it as {forms}.") from None
