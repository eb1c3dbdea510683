"""A team's runs and sessions, page by page. Each function is one transaction."""

from collections.abc import Mapping

from sqlmodel import Session, col, select

from corral.agent.journal import steps_by_run
from corral.agent.records import Step
from corral.agent.tables import RunRow, SessionRow
from corral.common.errors import not_found


def runs(
    db: Session, team: str, wanted: Mapping[str, str], before: str, limit: int, *, with_steps: bool
) -> list[tuple[RunRow, list[Step]]]:
    """`wanted` holds values by column. An empty one matches all."""
    query = select(RunRow).filter_by(team=team, **{name: value for name, value in wanted.items() if value})
    if before:
        query = query.where(RunRow.id < before)
    rows = list(db.exec(query.order_by(col(RunRow.id).desc()).limit(limit)))
    steps = steps_by_run(db, [row.id for row in rows]) if with_steps else {}
    return [(row, steps.get(row.id, [])) for row in rows]


def sessions(db: Session, team: str, after: str, limit: int) -> list[SessionRow]:
    query = select(SessionRow).where(SessionRow.team == team, SessionRow.name > after)
    return list(db.exec(query.order_by(col(SessionRow.name)).limit(limit)))


def session_with_runs(db: Session, team: str, name: str) -> tuple[SessionRow, list[RunRow]]:
    if (session := db.get(SessionRow, (team, name))) is None:
        raise not_found(f"There is no session '{name}'; `corral sessions` lists them.")
    query = select(RunRow).where(RunRow.team == team, RunRow.session == name)
    return session, list(db.exec(query.order_by(col(RunRow.turn))))
