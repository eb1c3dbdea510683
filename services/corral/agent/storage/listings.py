"""A team's runs and sessions, page by page. Each public function is one transaction."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlmodel import Session, col, select

from corral.agent.state.records import Step
from corral.agent.storage.journal import steps_by_run
from corral.agent.storage.search_terms import labels_of, words_of
from corral.agent.tables import RunRow, SessionRow
from corral.common.database import storable
from corral.common.errors import invalid, not_found

_NARROWEST_FIRST = ("session", "parent", "user", "schedule", "status", "agent")


@dataclass(frozen=True)
class RunFilter:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Values by column. An empty one matches all."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    search: str = ""

    @property
    def narrowest(self) -> str:
        """The filter's most selective column, whose index the query should use."""
        return next((name for name in _NARROWEST_FIRST if self.columns.get(name)), "")

    def conditions(self, indexed: str) -> list[sa.ColumnElement[bool]]:
        """The SQL conditions, written so that only the index of the column `indexed` can serve them.

        SQLite chooses badly among several indexes, and cannot use one for `column || ''`.
        """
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
    # Ordering by plain `id` would make SQLite scan all the team's runs by that index, not just the session's.
    order = col(RunRow.id) + "" if wanted.narrowest == "session" else col(RunRow.id)
    rows = list(db.exec(query.order_by(order.desc()).limit(limit)))
    steps = steps_by_run(db, [row.id for row in rows]) if with_steps else {}
    return [(row, steps.get(row.id, [])) for row in rows]


def sessions(
    db: Session, team: str, wanted: RunFilter, after: str, limit: int, *, newest_first: bool = False
) -> list[SessionRow]:
    """`after` is what `page_token_of` gave for the last one of the page before."""
    query = select(SessionRow).where(SessionRow.team == team)
    if conditions := wanted.conditions("session"):
        its_runs = (col(RunRow.team) == team, col(RunRow.session) == col(SessionRow.name))
        query = query.where(sa.exists().where(*its_runs, *conditions))
    name, used = col(SessionRow.name), col(SessionRow.updated_at)
    if not newest_first:
        return list(db.exec(query.where(name > storable(after)).order_by(name).limit(limit)))
    if after:
        last_used, last_name = _place_in(after)
        query = query.where((used < last_used) | ((used == last_used) & (name > last_name)))
    return list(db.exec(query.order_by(used.desc(), name).limit(limit)))


def page_token_of(session: SessionRow, *, newest_first: bool) -> str:
    return f"{session.updated_at.isoformat()} {session.name}" if newest_first else session.name


def _place_in(page_token: str) -> tuple[datetime, str]:
    moment, _, name = page_token.partition(" ")
    try:
        return datetime.fromisoformat(moment).astimezone(UTC), storable(name)
    except (ValueError, OverflowError):
        raise invalid("The `page_token` is not one of this list's.") from None


def first_inputs(db: Session, team: str, session_names: Collection[str]) -> dict[str, str]:
    """By session, the input of its oldest run."""
    oldest = (
        select(RunRow.task_json)
        .where(RunRow.team == team, RunRow.session == SessionRow.name)
        .order_by(col(RunRow.turn))
        .limit(1)
    )
    query = select(SessionRow.name, oldest.scalar_subquery())
    rows = db.exec(query.where(SessionRow.team == team, col(SessionRow.name).in_(session_names)))
    return {name: json.loads(task).get("input", "") for name, task in rows if task}


def session_with_runs(db: Session, team: str, name: str) -> tuple[SessionRow, list[RunRow]]:
    if (session := db.get(SessionRow, (team, name))) is None:
        raise not_found(f"There is no session '{name}'; `corral sessions` lists them.")
    query = select(RunRow).where(RunRow.team == team, RunRow.session == name)
    return session, list(db.exec(query.order_by(col(RunRow.turn))))
