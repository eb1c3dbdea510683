"""Erases the arguments and results of deleted runs. The audit log keeps who called which tool, and when."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, select, update

from corral.broker.tables import CallRow, ErasedRunRow, ResultPartRow
from corral.common.sql import add_missing, table_of

NO_ARGUMENTS = "{}"

# A call that was under way when its run was erased must not write its arguments afterwards.
_REMEMBERED_FOR = timedelta(days=1)
_ERASED = select(ErasedRunRow.run_id).where(col(ErasedRunRow.run_id) == bindparam("run_id"))


def erase_runs(db: Session, run_ids: Sequence[str], now: datetime) -> None:
    add_missing(db, table_of(ErasedRunRow), [{"run_id": each, "at": now} for each in run_ids])
    db.exec(update(CallRow).where(col(CallRow.run_id).in_(run_ids)).values(arguments_json=NO_ARGUMENTS))
    db.exec(delete(ResultPartRow).where(col(ResultPartRow.run_id).in_(run_ids)))


def is_erased(db: Session, run_id: str) -> bool:
    return bool(run_id) and db.connection().scalar(_ERASED, {"run_id": run_id}) is not None


def forget_old(db: Session, now: datetime) -> None:
    db.exec(delete(ErasedRunRow).where(col(ErasedRunRow.at) < now - _REMEMBERED_FOR))
