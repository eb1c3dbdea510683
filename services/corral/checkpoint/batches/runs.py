"""The row of each batch's last run."""

from datetime import UTC, datetime

from sqlmodel import Session, col, select

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.tables import RunRow
from corral.common.durable import is_alive
from corral.common.sql import put, table_of

RUNS = table_of(RunRow)


def begin(session: Session, row: RunRow) -> None:
    """It takes the place of the batch's last run, whose owner stops at its next report."""
    put(session, RUNS, [row.model_dump()])


def claim(session: Session, run_id: str, owner: str) -> RunRow | None:
    row = session.exec(
        select(RunRow).where(RunRow.id == run_id, col(RunRow.running)).with_for_update()
    ).first()
    if row:
        row.owner = owner
    return row


def report(session: Session, batch: pb.Batch, owner: str) -> bool:
    """False if the run was cancelled, replaced or taken over."""
    ours = RUNS.update().where(RUNS.c.id == batch.run_id, RUNS.c.owner == owner, RUNS.c.running)
    running = batch.state == pb.BATCH_STATE_RUNNING
    update = ours.values(running=running, report=batch.SerializeToString(), updated_at=datetime.now(UTC))
    return bool(session.connection().execute(update).rowcount)


def cancel(session: Session, batch: str, run_id: str) -> pb.Batch | None:
    if (row := session.get(RunRow, batch, with_for_update=True)) is None:
        return None
    if row.running and run_id in ("", row.id):
        cancelled = pb.Batch.FromString(row.report)
        cancelled.state = pb.BATCH_STATE_CANCELLED
        row.running, row.report, row.updated_at = False, cancelled.SerializeToString(), datetime.now(UTC)
    return _described(session, row)


def fail(session: Session, run_id: str, cause: str) -> None:
    if row := session.exec(
        select(RunRow).where(RunRow.id == run_id, col(RunRow.running)).with_for_update()
    ).first():
        failed = pb.Batch.FromString(row.report)
        failed.state, failed.error = pb.BATCH_STATE_FAILED, cause
        row.running, row.report, row.updated_at = False, failed.SerializeToString(), datetime.now(UTC)


def last_run(session: Session, batch: str) -> pb.Batch | None:
    row = session.get(RunRow, batch)
    return _described(session, row) if row else None


def last_run_id(session: Session, batch: str) -> str | None:
    return session.exec(select(col(RunRow.id)).where(RunRow.batch == batch)).first()


def last_runs(session: Session, team: str) -> list[pb.Batch]:
    rows = session.exec(select(RunRow).where(RunRow.team == team).order_by(col(RunRow.updated_at).desc()))
    return [_described(session, row) for row in rows.all()]


def _described(session: Session, row: RunRow) -> pb.Batch:
    batch = pb.Batch.FromString(row.report)
    batch.updated_at.FromDatetime(row.updated_at)
    if row.running and not is_alive(session, row.owner):
        batch.state = pb.BATCH_STATE_INTERRUPTED
    return batch
