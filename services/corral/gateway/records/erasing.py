"""Erases the kept prompts of deleted runs and users, and a deleted user's name."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlmodel import Session

from corral.common.call_records import CallRecord, number_at
from corral.common.sql import put, select_among, table_of
from corral.gateway.records.store import CALLS, PROMPTS, has
from corral.gateway.tables import ErasureRow
from corral.gateway.usage import forget_user

_MARKS = table_of(ErasureRow)
_REMEMBERED_FOR = timedelta(days=1)


class Erasure(NamedTuple):
    team: str
    field: str
    """`run_id` or `user`."""
    value: str
    before: int
    """A user may come back, so it holds only for the records below this number."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(f"{self.team}\0{self.field}\0{self.value}".encode()).hexdigest()


def mark(session: Session, erasures: Sequence[Erasure]) -> None:
    put(session, _MARKS, [{"sha256": each.sha256, "number": each.before} for each in erasures])


def marked_among(session: Session, records: Sequence[CallRecord]) -> list[Erasure]:
    """The erasures that came while these calls were under way, or waited to be written."""
    named = {(each.team, field, getattr(each, field)) for each in records for field in ("run_id", "user")}
    possible = {each.sha256: each for each in (Erasure(*name, 0) for name in named) if each.value}
    since = sa.select(_MARKS).where(_MARKS.c.number > min(record.number for record in records))
    marks = select_among(session, since, _MARKS.c.sha256, possible)
    return [possible[each.sha256]._replace(before=each.number) for each in marks]


def erase(session: Session, erasures: Sequence[Erasure]) -> None:
    connection = session.connection()
    for team, field, value, before in erasures:
        theirs = (CALLS.c.team == team) & has(field, value) & (CALLS.c.number < before)
        numbers = sa.select(CALLS.c.number).where(theirs)
        connection.execute(PROMPTS.delete().where(PROMPTS.c.team == team, PROMPTS.c.number.in_(numbers)))
        if field == "user":
            connection.execute(CALLS.update().where(theirs).values(user=""))
            forget_user(session, team, value)


def forget_old_marks(session: Session, now: datetime) -> None:
    session.connection().execute(_MARKS.delete().where(_MARKS.c.number < number_at(now - _REMEMBERED_FOR)))
