"""A team's runs and sessions, page by page. Each function is one transaction."""

from sqlmodel import Session, col, delete, select

from corral.agent.tables import RunRow, SessionRow
from corral.common.errors import conflict, not_found


def runs(db: Session, team: str, session: str, status: str, before: str, limit: int) -> list[RunRow]:
    query = select(RunRow).where(RunRow.team == team)
    if session:
        query = query.where(RunRow.session == session)
    if status:
        query = query.where(RunRow.status == status)
    if before:
        query = query.where(RunRow.id < before)
    return list(db.exec(query.order_by(col(RunRow.id).desc()).limit(limit)))


def sessions(db: Session, team: str, after: str, limit: int) -> list[SessionRow]:
    query = select(SessionRow).where(SessionRow.team == team, SessionRow.name > after)
    return list(db.exec(query.order_by(col(SessionRow.name)).limit(limit)))


def session_with_runs(db: Session, team: str, name: str) -> tuple[SessionRow, list[RunRow]]:
    session = _session(db, team, name, lock=False)
    query = select(RunRow).where(RunRow.team == team, RunRow.session == name)
    return session, list(db.exec(query.order_by(col(RunRow.turn))))


def delete_session(db: Session, team: str, name: str) -> None:
    session = _session(db, team, name, lock=True)
    its_runs = (col(RunRow.team) == team) & (col(RunRow.session) == name)
    if running := db.exec(select(RunRow.id).where(its_runs, RunRow.status == "running")).first():
        raise conflict(f"The run {running} of this session has not ended; cancel it first.")
    db.exec(delete(RunRow).where(its_runs))
    db.delete(session)


def _session(db: Session, team: str, name: str, *, lock: bool) -> SessionRow:
    if session := db.get(SessionRow, (team, name), with_for_update=lock or None):
        return session
    raise not_found(f"There is no session '{name}'; GET /v1/sessions lists them.")
