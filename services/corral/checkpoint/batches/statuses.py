"""What a batch stores about its chunks: each stage's status, and the choice among its attempts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import orjson
import sqlalchemy as sa
from sqlmodel import Session

from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.batches.attempts import Choice
from corral.checkpoint.batches.job import Job
from corral.checkpoint.tables import ChoiceRow, SnapshotRow, StatusRow
from corral.common.sql import add_missing, put, select_among, table_of

STATUSES = table_of(StatusRow)
CHOICES = table_of(ChoiceRow)
SNAPSHOTS = table_of(SnapshotRow)

Place = tuple[str, str]
"""A source's id and a stage's name."""

_NO_CHOICE = Choice()


class StoredState:
    """All that is stored about some sources."""

    def __init__(self, session: Session, batch: str, sources: Set[str]) -> None:
        def rows(table: sa.Table) -> list[Any]:
            return select_among(
                session, sa.select(table).where(table.c.batch == batch), table.c.source, sources
            )

        self.statuses: dict[Place, Any] = {(row.source, row.stage): row for row in rows(STATUSES)}
        self._choices: dict[Place, dict[str, Choice]] = defaultdict(dict)
        for row in rows(CHOICES):
            choice = Choice(*(getattr(row, name) for name in Choice._fields))
            self._choices[row.source, row.stage][row.request] = choice

    def choice(self, place: Place, request: str) -> Choice:
        return self._choices.get(place, {}).get(request, _NO_CHOICE)

    def is_current(self, place: Place) -> bool:
        """Whether it has a status, and was not re-rolled since."""
        row = self.statuses.get(place)
        return row is not None and row.floor == self.choice(place, row.request).floor


@dataclass
class NewRows:
    """Rows that a survey worked out, and that a run keeps."""

    statuses: list[dict[str, Any]] = field(default_factory=list)
    choices: list[dict[str, Any]] = field(default_factory=list)


def choice_row(batch: str, place: Place, request: str, choice: Choice) -> dict[str, Any]:
    return {"batch": batch, "source": place[0], "stage": place[1], "request": request, **choice._asdict()}


def save_new_rows(session: Session, new_rows: NewRows) -> None:
    put(session, STATUSES, new_rows.statuses)
    put(session, CHOICES, new_rows.choices, if_same="floor")  # a re-roll may have come in between


def save_rerolls(session: Session, rows: Sequence[dict[str, Any]]) -> None:
    put(session, CHOICES, rows)


def save_snapshots(session: Session, job: Job) -> None:
    snapshots = {
        each for stage in job.stages for each in (stage.wire, *stage.verdicts.values(), stage.recipe)
    }
    add_missing(
        session, SNAPSHOTS, [{"batch": job.id, "id": s.id, "settings_json": s.json} for s in snapshots]
    )


def read_snapshots(session: Session, batch: str) -> dict[str, Any]:
    rows = session.connection().execute(sa.select(SNAPSHOTS).where(SNAPSHOTS.c.batch == batch))
    return {row.id: orjson.loads(row.settings_json) for row in rows}


def drop_statuses_without_answer(session: Session, batches: Iterable[str]) -> None:
    has_answer = sa.exists().where(ANSWERS.c.key == STATUSES.c.answer)
    for batch in batches:
        session.connection().execute(STATUSES.delete().where(STATUSES.c.batch == batch, ~has_answer))
