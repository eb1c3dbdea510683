"""The time."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from corral.broker.tools import Arguments, Result, Tool, ToolError, takes, text

_ASKS_THE_TIME = re.compile(
    r"\b(?:(?:time|date|day|weekday|month|year) (?:is it|it is|is today|today|(?:right )?now)"
    r"|current (?:local )?(?:time|date|day|month|year)|today['’]?s date"
    r"|what(?:['’]?s| is) the (?:local )?(?:time|date)(?: in\b|\W*$)"
    r"|(?:days|weeks|hours|long) (?:are (?:there|left) |is it )?(?:until|till))",
    re.IGNORECASE,
)


@cache
def _zones() -> dict[str, str]:
    """The IANA zones, by lower-case full name and by city."""
    names = sorted(available_timezones())
    return {key.lower(): name for name in names for key in (name.rpartition("/")[2], name)}


async def _tell_time(arguments: Arguments) -> Result:
    asked = (arguments.get("timezone") or "").strip()
    name = _zones().get(asked.replace(" ", "_").lower())
    if asked and not name:
        raise ToolError(f"Unknown time zone '{asked[:80]}'; give an IANA name, such as Europe/Paris.")
    now = datetime.now().astimezone(ZoneInfo(name) if name else None)
    return Result(f"It is {now:%-I:%M %p (%H:%M) on %A, %Y-%m-%d}, in {name or now.tzname()} (UTC{now:%z}).")


CURRENT_TIME = Tool(
    "current_time",
    "Get the current date and time.",
    takes("timezone", timezone=text("An IANA name or its city. Leave it out for the local time.")),
    _tell_time,
    tags=("time",),
    read_only=True,
    useful_for=lambda request: bool(_ASKS_THE_TIME.search(request)),
    stands_in_for=r"(?i)current.?(?:date|time)|^(?:get.?)?(?:time|now)$",
)
