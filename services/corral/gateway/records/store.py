"""Writes, finds and expires records. Every key and index begins with the team, so each is read apart."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import orjson
import sqlalchemy as sa
from sqlmodel import Session

from corral.common.call_records import NO_TEAM, CallRecord
from corral.common.sql import add_missing, table_of
from corral.gateway.tables import CALL_FILTERS, CallRecordRow, PromptRow

CALLS, PROMPTS = table_of(CallRecordRow), table_of(PromptRow)

_MOST_OF_STRANGERS = 10_000
_DELETED_AT_ONCE = 2000
_EMPTY = sa.literal_column("''", sa.String)


def add(session: Session, records: Sequence[CallRecord], prompts: Sequence[PromptRow] = ()) -> None:
    """A second time changes nothing."""
    session.connection().execute(
        _adding(session.get_bind().dialect.name), {"rows": orjson.dumps(records).decode()}
    )
    add_missing(session, PROMPTS, [row.model_dump() for row in prompts])


@cache
def _adding(dialect: str) -> sa.TextClause:
    """The database unpacks one JSON text. Binding each value in Python would cost several times as much."""
    names = ", ".join(f'"{column.name}"' for column in CALLS.c)
    if dialect == "postgresql":
        rows = f"SELECT {names} FROM json_populate_recordset(NULL::{CALLS.name}, CAST(:rows AS json))"
    else:
        values = ", ".join(f"json_extract(value, '$.{column.name}')" for column in CALLS.c)
        rows = f"SELECT {values} FROM json_each(:rows) WHERE true"
    return sa.text(f"INSERT INTO {CALLS.name} ({names}) {rows} ON CONFLICT DO NOTHING")


def has(field: str, value: str) -> sa.ColumnElement[bool]:
    """The second term is that of the field's partial index, which is used only if a query repeats it."""
    return (CALLS.c[field] == value) & (CALLS.c[field] != _EMPTY)


def newest(
    session: Session, team: str | None, wanted: Mapping[str, str], numbers: range, limit: int
) -> list[CallRecord]:
    """With no team, everybody's."""
    fields = [field for field in CALL_FILTERS if field in wanted]
    # Adding '' to the other fields leaves the database no index to choose but the narrowest.
    terms = [has(field, wanted[field]) for field in fields[:1]]
    terms += [CALLS.c[field].concat(_EMPTY) == wanted[field] for field in fields[1:]]
    query = sa.select(CALLS).where(*terms, CALLS.c.number < numbers.stop).order_by(CALLS.c.number.desc())
    query = query.where(CALLS.c.team == sa.bindparam("team"), CALLS.c.number >= sa.bindparam("lowest")).limit(
        limit
    )
    found: list[CallRecord] = []
    for each in teams_in(session, CALLS) if team is None else [team]:
        lowest = found[-1].number if len(found) == limit else numbers.start
        rows = session.connection().execute(query, {"team": each, "lowest": lowest}).mappings()
        found = sorted([*found, *(CallRecord(**row) for row in rows)], key=lambda record: -record.number)[
            :limit
        ]
    return found


def teams_in(session: Session, table: sa.Table) -> Iterator[str]:
    """One look at the index for each. DISTINCT would read all of it."""
    first = sa.select(table.c.team).order_by(table.c.team).limit(1)
    team = session.connection().scalar(first)
    while team is not None:
        yield team
        team = session.connection().scalar(first.where(table.c.team > team))


def prompts_of(session: Session, team: str, numbers: Sequence[int]) -> dict[int, dict[str, str]]:
    rows = session.connection().execute(
        sa.select(PROMPTS).where(PROMPTS.c.team == team, PROMPTS.c.number.in_(numbers))
    )
    return {row.number: {"prompt": row.prompt, "answer": row.answer} for row in rows}


def delete_some_expired(session: Session, records_from: int, prompts_from: int) -> bool:
    """Whether more may be left. SQLite has one writer, so each transaction is kept short."""
    connection = session.connection()
    strangers = sa.select(CALLS.c.number).where(CALLS.c.team == NO_TEAM).order_by(CALLS.c.number.desc())
    strangers_from = connection.scalar(strangers.offset(_MOST_OF_STRANGERS - 1).limit(1)) or 0
    for table, kept_from in ((PROMPTS, prompts_from), (CALLS, records_from)):
        for team in teams_in(session, table):
            expired = table.c.number < (max(kept_from, strangers_from) if team == NO_TEAM else kept_from)
            oldest = sa.select(table.c.number).where(table.c.team == team, expired).order_by(table.c.number)
            some = table.c.number.in_(oldest.limit(_DELETED_AT_ONCE))
            if (
                connection.execute(table.delete().where(table.c.team == team, some)).rowcount
                == _DELETED_AT_ONCE
            ):
                return True
    return False
