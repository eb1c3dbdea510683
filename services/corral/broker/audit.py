"""The record of every tool call."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import structlog
from sqlmodel import Session, col, delete, select

from corral.api.errors import CorralError
from corral.broker.tables import CallRow
from corral.common.database import Database, storable
from corral.common.names import sortable_id
from corral.common.sql import add_missing, put, table_of
from corral.common.trust import current_caller

log = structlog.get_logger()


@asynccontextmanager
async def audited(
    database: Database, tool: str, arguments_json: str, *, ahead: bool
) -> AsyncIterator[CallRow]:
    """The block sets `outcome`. With `ahead`, the record is there even if this process dies in the block."""
    caller, started = current_caller(), time.monotonic()
    row = CallRow(
        id=sortable_id(),
        at=datetime.now(UTC),
        team=caller.team,
        run_id=caller.run_id,
        tool=storable(tool[:200]),
        arguments_json=arguments_json,
        outcome="unknown",
        seconds=0,
    )
    if ahead:
        await database.write(add_missing, table_of(CallRow), [row.model_dump()])
    try:
        yield row
    except asyncio.CancelledError:
        row.outcome = "cancelled"
        raise
    finally:
        row.seconds = time.monotonic() - started
        await asyncio.shield(_complete(database, row))


async def _complete(database: Database, row: CallRow) -> None:
    try:
        await database.write(put, table_of(CallRow), [row.model_dump()])
    except CorralError as error:  # the tool has run, and its result must not be lost with the record
        about = row.model_dump(include={"team", "run_id", "tool", "outcome", "seconds"})
        log.error("tool call not audited", cause=error.message, **about)


def calls(db: Session, wanted: Mapping[str, str], before: str, limit: int) -> list[CallRow]:
    """`wanted` holds values by column. An empty one matches all."""
    query = select(CallRow).filter_by(**{name: storable(value) for name, value in wanted.items() if value})
    if before:
        query = query.where(CallRow.id < storable(before))
    return list(db.exec(query.order_by(col(CallRow.id).desc()).limit(limit)))


def forget_before(db: Session, moment: datetime) -> None:
    db.exec(delete(CallRow).where(col(CallRow.at) < moment))
