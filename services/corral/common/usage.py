"""Tables of counts by team and day."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import date
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1.common_pb2 import UsageQuery
from corral.common.database import storable
from corral.common.errors import denied, invalid
from corral.common.sql import insert
from corral.common.tasks import keep_repeating
from corral.common.trust import Caller

FLUSH_SECONDS = 1


def add_counts(session: Session, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Adds each row's counts to those of the stored row that has its key."""
    if rows:
        keys, new = [column.name for column in table.primary_key], insert(session, table)
        sums = {
            column.name: column + new.excluded[column.name] for column in table.c if not column.primary_key
        }
        in_order = sorted(rows, key=itemgetter(*keys))  # or replicas would deadlock
        session.connection().execute(new.on_conflict_do_update(index_elements=keys, set_=sums), in_order)


def team_to_show(asked: str, caller: Caller) -> str | None:
    """The team whose figures the caller gets, or None for every team's."""
    if asked not in ("", caller.team) and not caller.admin:
        raise denied("Only a team with `admin: true` may see another team's calls and usage.")
    return storable(asked or caller.team) if asked or not caller.admin else None


def sum_counts(
    session: Session, table: sa.Table, query: UsageQuery, caller: Caller, by: str = ""
) -> list[dict[str, Any]]:
    """The rows that the caller may see, added up over the days; with `by`, by team and that column."""
    keys = [table.c.team, table.c[by]] if by else [c for c in table.primary_key if c.name != "day"]
    sums = [sa.cast(sa.func.sum(c), c.type).label(c.name) for c in table.c if not c.primary_key]
    days = table.c.day.between(_day(query.since, date.min), _day(query.until, date.max))
    select = sa.select(*keys, *sums).where(days).group_by(*keys).order_by(*keys)
    if (team := team_to_show(query.team, caller)) is not None:
        select = select.where(table.c.team == team)
    return [dict(row) for row in session.connection().execute(select).mappings()]


def _day(text: str, open_end: date) -> date:
    try:
        return date.fromisoformat(text) if text else open_end
    except ValueError:
        raise invalid(f"'{text[:40]}' is not a day; write it as 2026-01-31.") from None


async def keep_flushing(flush: Callable[[], Awaitable[None]]) -> None:
    """Counts and records are written every second, so that no call waits for the database."""
    try:
        await keep_repeating(lambda: asyncio.shield(flush()), FLUSH_SECONDS)
    finally:
        await flush()
