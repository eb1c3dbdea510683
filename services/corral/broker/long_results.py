"""Cuts a long result into parts, and lets the model read on."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from sqlmodel import Session, col, delete

from corral.api.errors import CorralError
from corral.broker.erasing import is_erased
from corral.broker.tables import ResultPartRow
from corral.broker.tools import Arguments, Result, Tool, ToolError, once_unlocked, takes, text
from corral.common.database import Database, storable
from corral.common.sql import add_missing, table_of
from corral.common.trust import current_caller

READ_MORE = "read_more"

_MOST_PARTS = 500
_KEPT_FOR = timedelta(days=2)


def parts_of(whole: str, most_chars: int, name: str) -> list[str]:
    """The text in parts. Each but the last ends in a note that tells the model how to read the next."""
    pieces = list(islice(_pieces(whole, most_chars), _MOST_PARTS))
    notes = [
        f'\n[Part {at} of {len(pieces)}. To read on, call {READ_MORE} with part_id "{name}-{at + 1}".]'
        for at in range(1, len(pieces))
    ]
    lost = len(whole) - sum(map(len, pieces))
    notes.append(f"\n[The remaining {lost:,} characters were not kept.]" if lost else "")
    return [piece + note for piece, note in zip(pieces, notes, strict=True)]


def _pieces(whole: str, most_chars: int) -> Iterator[str]:
    start = 0
    while len(whole) - start > most_chars:
        end = start + most_chars
        after_line = whole.rfind("\n", start + most_chars // 2, end) + 1
        yield whole[start : after_line or end]
        start = after_line or end
    yield whole[start:]


async def cut(result: Result, most_chars: int, database: Database) -> Result:
    """The result's first part, if it is too long. The other parts are stored for `read_more`."""
    if len(result.text) <= most_chars:
        return result
    name, caller = f"r{secrets.token_hex(4)}", current_caller()
    whose = {"team": caller.team, "run_id": caller.run_id, "created_at": datetime.now(UTC)}
    first, *rest = parts_of(result.text, most_chars, name)
    rows = [whose | {"id": f"{name}-{number}", "text": part} for number, part in enumerate(rest, 2)]
    try:
        await database.write(_keep, caller.run_id, rows)
    except CorralError:  # the tool has run, and must not seem not to have
        return replace(result, text=f"{result.text[:most_chars]}\n[The rest could not be kept.]")
    return replace(result, text=first, unlocks=(*result.unlocks, READ_MORE))


def _keep(db: Session, run_id: str, rows: list[dict[str, Any]]) -> None:
    if not is_erased(db, run_id):
        add_missing(db, table_of(ResultPartRow), rows)


def read_more_tool(database: Database) -> Tool:
    async def read(arguments: Arguments) -> Result:
        key = (current_caller().team, storable(arguments["part_id"].strip()))
        if not (row := await database.read(lambda db: db.get(ResultPartRow, key))):
            raise ToolError("There is no such part; give the part_id from the end of the result.")
        return Result(row.text)

    schema = takes(part_id=text("From the note at the end of the result."))
    description = "Read the next part of a result that was cut."
    return Tool(READ_MORE, description, schema, read, read_only=True, useful_for=once_unlocked)


def forget_old(db: Session, now: datetime) -> None:
    db.exec(delete(ResultPartRow).where(col(ResultPartRow.created_at) < now - _KEPT_FOR))
