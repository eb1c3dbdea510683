"""The record of every tool call."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from itertools import accumulate, islice

import structlog
from sqlmodel import Session, col, delete, func, select

from corral.api.errors import CorralError
from corral.broker.erasing import NO_ARGUMENTS, is_erased
from corral.broker.tables import CallRow
from corral.broker.tools import Arguments
from corral.common.database import Database, storable
from corral.common.jsontext import to_json
from corral.common.names import sortable_id
from corral.common.sql import put, table_of
from corral.common.trust import current_caller

_MOST_CHARS, _MOST_ARGUMENTS, _LONGEST_NAME = 4000, 20, 60
_MOST_CHARS_PER_PAGE = 4 << 20

log = structlog.get_logger()


def clipped(arguments: Arguments) -> str:
    """The arguments as JSON of bounded size.

    Long values are cut, so that short ones, such as a path, survive.
    """
    if len(whole := to_json(arguments)) <= _MOST_CHARS:
        return whole
    first = dict(islice(arguments.items(), _MOST_ARGUMENTS))
    kept = {name[:_LONGEST_NAME]: _cut(value, _MOST_CHARS // len(first)) for name, value in first.items()}
    if more := len(arguments) - len(first):
        kept["…"] = f"[{more:,} more arguments]"
    return to_json(kept)


def _cut(value: object, most_chars: int) -> object:
    text = value if isinstance(value, str) else to_json(value)
    return value if len(text) <= most_chars else f"{text[:most_chars]}… [{len(text):,} characters]"


@asynccontextmanager
async def audited(
    database: Database, tool: str, arguments: Arguments, *, ahead: bool
) -> AsyncIterator[CallRow]:
    """Records the call that the block makes; the block sets `outcome`.

    With `ahead`, the record is written first, so it exists even if this process dies during the call.
    """
    caller, started = current_caller(), time.monotonic()
    row = CallRow(
        id=sortable_id(),
        at=datetime.now(UTC),
        team=caller.team,
        run_id=caller.run_id,
        tool=storable(tool[:200]),
        arguments_json=clipped(arguments),
        outcome="unknown",
        seconds=0,
    )
    if ahead:
        await database.write(_save, row)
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
        await database.write(_save, row)
    except CorralError as error:  # the tool has run, and its result must not be lost with the record
        about = row.model_dump(include={"team", "run_id", "tool", "outcome", "seconds"})
        log.error("tool call not audited", cause=error.message, **about)


def _save(db: Session, row: CallRow) -> None:
    erased = {"arguments_json": NO_ARGUMENTS} if is_erased(db, row.run_id) else {}
    put(db, table_of(CallRow), [row.model_dump() | erased])


def calls(db: Session, wanted: Mapping[str, str], before: str, limit: int) -> tuple[list[CallRow], str]:
    """A page, and the next one's token. `wanted` holds values by column, and an empty one matches all."""
    query = select(CallRow.id, func.length(CallRow.arguments_json))
    for name, value in wanted.items():
        column = getattr(CallRow, name)
        if name == "team" and wanted.get("run_id"):
            column += ""  # no index fits `team || ''`, so SQLite takes the run's and not the team's
        query = query.where(column == storable(value)) if value else query
    if before:
        query = query.where(CallRow.id < storable(before))
    newest_first = col(CallRow.id).desc()
    found = db.exec(query.order_by(newest_first).limit(limit + 1)).all()
    fitting = sum(total <= _MOST_CHARS_PER_PAGE for total in accumulate(size for _, size in found))
    ids = [row_id for row_id, _ in found[: min(max(fitting, 1), limit)]]
    rows = db.exec(select(CallRow).where(col(CallRow.id).in_(ids)).order_by(newest_first))
    return list(rows), ids[-1] if len(found) > len(ids) else ""


def forget_before(db: Session, moment: datetime) -> None:
    db.exec(delete(CallRow).where(col(CallRow.at) < moment))
