"""A team's runs and sessions, page by page. Each public function is one transaction."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import accumulate

import sqlalchemy as sa
from sqlmodel import Session, col, select

from corral.agent.state.records import Step
from corral.agent.storage.journal import steps_by_run
from corral.agent.storage.search_terms import labels_of, words_of
from corral.agent.tables import RunRow, SessionRow, StepRow
from corral.common.database import storable
from corral.common.errors import invalid, not_found, too_large

_NARROWEST_FIRST = ("session", "parent", "user", "schedule", "status", "agent")
# A reply takes about ten times its text in memory, on its way through the services.
_MOST_CHARS_PER_PAGE, _MOST_CHARS_PER_SESSION = 4 << 20, 16 << 20
_FIRST_INPUT_CHARS = 1000
_RUN_CHARS = sa.func.length(RunRow.task_json) + sa.func.length(RunRow.tally_json)
_STEP_CHARS = (
    select(sa.func.coalesce(sa.func.sum(sa.func.length(StepRow.record_json)), 0))
    .where(StepRow.run_id == RunRow.id)
    .scalar_subquery()
)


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
) -> tuple[list[tuple[RunRow, list[Step]]], str]:
    """A page, and the next page's token. A page of large runs has fewer than `limit`, but at least one."""
    query = select(RunRow.id).where(RunRow.team == team, *wanted.conditions(wanted.narrowest))
    if before:
        query = query.where(RunRow.id < before)
    # Ordering by plain `id` would make SQLite scan all the team's runs by that index, not just the session's.
    order = col(RunRow.id) + "" if wanted.narrowest == "session" else col(RunRow.id)
    found = db.exec(query.order_by(order.desc()).limit(limit + 1)).all()
    newest_first = col(RunRow.id).desc()
    sizes = select(_RUN_CHARS + _STEP_CHARS if with_steps else _RUN_CHARS).select_from(RunRow)
    totals = accumulate(db.exec(sizes.where(col(RunRow.id).in_(found[:limit])).order_by(newest_first)))
    ids = found[: max(sum(total <= _MOST_CHARS_PER_PAGE for total in totals), 1)]
    rows = db.exec(select(RunRow).where(col(RunRow.id).in_(ids)).order_by(newest_first)).all()
    steps = steps_by_run(db, ids) if with_steps else {}
    return [(row, steps.get(row.id, [])) for row in rows], ids[-1] if len(found) > len(ids) else ""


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
    """By session, the start of its oldest run's input."""
    oldest = (
        select(RunRow.task_json)
        .where(RunRow.team == team, RunRow.session == SessionRow.name)
        .order_by(col(RunRow.turn))
        .limit(1)
    )
    query = select(SessionRow.name, oldest.scalar_subquery())
    query = query.where(SessionRow.team == team, col(SessionRow.name).in_(session_names))
    rows = db.exec(query.execution_options(yield_per=10))  # whole inputs would fill the memory
    return {
        name: json.loads(task).get("input", "").lstrip()[:_FIRST_INPUT_CHARS] for name, task in rows if task
    }


def session_with_runs(db: Session, team: str, name: str) -> tuple[SessionRow, list[RunRow]]:
    session, its_own = _session(db, team, name), (RunRow.team == team, RunRow.session == name)
    if (db.exec(select(sa.func.sum(_RUN_CHARS)).where(*its_own)).one() or 0) > _MOST_CHARS_PER_SESSION:
        advice = "list them in pages, with `corral runs --session`"
        raise too_large(f"The session's runs have over {_MOST_CHARS_PER_SESSION:,} characters; {advice}.")
    return session, list(db.exec(select(RunRow).where(*its_own).order_by(col(RunRow.turn))))


def ends_in_session(db: Session, team: str, name: str) -> dict[str, datetime | None]:
    """When each of its runs ended, by id, oldest first."""
    query = select(RunRow.id, RunRow.ended_at).filter_by(team=team, session=_session(db, team, name).name)
    return dict(db.exec(query.order_by(col(RunRow.turn))).all())


def _session(db: Session, team: str, name: str) -> SessionRow:
    if (session := db.get(SessionRow, (team, name))) is None:
        raise not_found(f"There is no session '{name}'; `corral sessions` lists them.")
    return session
