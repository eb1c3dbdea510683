"""Tables of counts by team and day."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1.common_pb2 import UsageQuery
from corral.common.database import storable
from corral.common.errors import denied, invalid
from corral.common.sql import insert
from corral.common.trust import Caller

_FLUSH_SECONDS = 3


def add_counts(
    session: Session, table: sa.Table, key: Mapping[str, Any], counts: Mapping[str, float]
) -> None:
    sums = {name: table.c[name] + count for name, count in counts.items()}
    row = insert(session, table).values(**key, **counts)
    session.connection().execute(row.on_conflict_do_update(index_elements=list(key), set_=sums))


def sum_counts(session: Session, table: sa.Table, query: UsageQuery, caller: Caller) -> list[dict[str, Any]]:
    """The table's rows that the caller may see, added up over the days."""
    if query.team not in ("", caller.team) and not caller.admin:
        raise denied("Only a team with `admin: true` may see another team's usage.")
    keys = [column for column in table.primary_key if column.name != "day"]
    sums = [sa.cast(sa.func.sum(c), c.type).label(c.name) for c in table.c if not c.primary_key]
    days = table.c.day.between(_day(query.since, date.min), _day(query.until, date.max))
    select = sa.select(*keys, *sums).where(days).group_by(*keys).order_by(*keys)
    if query.team or not caller.admin:
        select = select.where(table.c.team == storable(query.team or caller.team))
    return [dict(row) for row in session.connection().execute(select).mappings()]


def _day(text: str, open_end: date) -> date:
    try:
        return date.fromisoformat(text) if text else open_end
    except ValueError:
        raise invalid(f"'{text[:40]}' is not a day; write it as 2026-01-31.") from None


async def keep_flushing(flush: Callable[[], Awaitable[None]]) -> None:
    """Counts are written every few seconds, so that no call waits for the database."""
    try:
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            await asyncio.shield(flush())
    finally:
        await flush()
