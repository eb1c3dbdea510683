"""Adds the records of calls up by host and interval, for charts."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import calls_pb2 as pb
from corral.common.call_records import number_at
from corral.common.errors import invalid
from corral.gateway.records.store import CALLS, teams_in

_USUAL_SECONDS, _USUAL_STEPS = 60, 60
_MOST_STEPS, _LONGEST = 500, timedelta(days=31)
_SUMMED = ("wait_seconds", "host_seconds", "prompt_tokens", "output_tokens")


@dataclass(frozen=True)
class Intervals:
    start: datetime
    step: timedelta
    count: int

    @classmethod
    def ending_at(cls, now: datetime, step_seconds: int, steps: int) -> Self:
        """They start at multiples of their length, so that a chart does not shift at each look."""
        seconds, count = step_seconds or _USUAL_SECONDS, steps or _USUAL_STEPS
        if not (seconds > 0 and 0 < count <= _MOST_STEPS and seconds * count <= _LONGEST.total_seconds()):
            raise invalid(f"Ask for 1 to {_MOST_STEPS} steps that span at most {_LONGEST.days} days.")
        first = (int(now.timestamp()) // seconds - count + 1) * seconds
        return cls(datetime.fromtimestamp(first, UTC), timedelta(seconds=seconds), count)


def by_host(session: Session, team: str | None, intervals: Intervals) -> pb.GetActivityResponse:
    """With no team, everybody's."""
    first = number_at(intervals.start)
    width = number_at(intervals.start + intervals.step) - first
    calls = 1 + CALLS.c.repeats
    has_failed = CALLS.c.outcome.in_(("failed", "refused"))
    query = (
        sa.select(
            ((CALLS.c.number - first) // width).label("step"),
            CALLS.c.host,
            sa.cast(sa.func.sum(calls), sa.BigInteger).label("calls"),
            sa.cast(sa.func.sum(sa.case((has_failed, calls), else_=0)), sa.BigInteger).label("failed"),
            *(sa.cast(sa.func.sum(CALLS.c[name]), CALLS.c[name].type).label(name) for name in _SUMMED),
        )
        # The index begins with the team, so naming each one spares reading the older records.
        .where(CALLS.c.team.in_(list(teams_in(session, CALLS)) if team is None else [team]))
        .where(CALLS.c.number >= first, CALLS.c.number < first + width * intervals.count)
        .group_by("step", CALLS.c.host)
        .order_by("step", CALLS.c.host)
    )
    response = pb.GetActivityResponse()
    response.start.FromDatetime(intervals.start)
    for row in map(dict, session.connection().execute(query).mappings()):
        start = intervals.start + row.pop("step") * intervals.step
        response.intervals.add(**row).start.FromDatetime(start)
    return response
