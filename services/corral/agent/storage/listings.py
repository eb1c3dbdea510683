"""A team's runs and sessions, page by page. Each public function is one transaction."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlmodel import Session, col, select

from corral.agent.state.records import Step
from corral.agent.storage.journal import steps_by_run
from corral.agent.storage.search_terms import labels_of, words_of
from corral.agent.tables import RunRow, SessionRow
from corral.common.errors import not_found

_NARROWEST_FIRST = ("session", "parent", "user", "schedule", "status", "agent")


@dataclass(frozen=True)
class RunFilter:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Values by column. An empty one matches all."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    search: str = ""

    @property
    def narrowest(self) -> str:
        """The column that is likely to leave the fewest runs."""
        return next((name for name in _NARROWEST_FIRST if self.columns.get(name)), "")

    def conditions(self, indexed: str) -> list[sa.ColumnElement[bool]]:
        """SQLite would take any column's index. None fits `column || ''`, which leaves `indexed`'s."""
        return [
            *(
                (getattr(RunRow, name) if name == indexed else getattr(RunRow, name) + "") == value
                for name, value in self.columns.items()
                if value
            ),
            *(col(RunRow.labels).contains(label) for label in labels_of(self.metadata).split()),
            *(col(RunRow.words).contains(word, autoescape=True) for word in words_of(self.search).split()),
        ]


def runs(
    db: Session, team: str, wanted: RunFilter, before: str, limit: int, *, with_steps: bool
) -> list[tuple[RunRow, list[Step]]]:
    query = select(RunRow).where(RunRow.team == team, *wanted.conditions(wanted.narrowest))
    if before:
        query = query.where(RunRow.id < before)
    # To get the order for free, SQLite would walk all the team's runs, and not just the session's.
    order = col(RunRow.id) + "" if wanted.narrowest == "session" else col(RunRow.id)
    rows = list(db.exec(query.order_by(order.desc()).limit(limit)))
    steps = steps_by_run(db, [row.id for row in rows]) if with_steps else {}
    return [(row, steps.get(row.id, [])) for row in rows]


def sessions(db: Session, team: str, wanted: RunFilter, after: str, limit: int) -> list[SessionRow]:
    query = select(SessionRow).where(SessionRow.team == team, SessionRow.name > after)
    if conditions := wanted.conditions("session"):
        its_runs = (col(RunRow.team) == team, col(RunRow.session) == col(SessionRow.name))
        query = query.where(sa.exists().where(*its_runs, *conditions))
    return list(db.exec(query.order_by(col(SessionRow.name)).limit(limit)))


def session_with_runs(db: Session, team: str, name: str) -> tuple[SessionRow, list[RunRow]]:
    if (session := db.get(SessionRow, (team, name))) is None:
        raise not_found(f"There is no session '{name}'; `corral sessions` lists them.")
    query = select(RunRow).where(RunRow.team == team, RunRow.session == name)
    return session, list(db.exec(query.order_by(col(RunRow.turn))))
