"""What a batch remembers of its chunks: statuses, choices among attempts, and corrections."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson
import sqlalchemy as sa
from sqlmodel import Session

from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.batches.job import Job, Source
from corral.checkpoint.batches.ladder import Choice
from corral.checkpoint.tables import ChoiceRow, CorrectionRow, SnapshotRow, StatusRow
from corral.common.database import storable
from corral.common.sql import add_missing, put, select_among, table_of

STATUSES = table_of(StatusRow)
CHOICES = table_of(ChoiceRow)
CORRECTIONS = table_of(CorrectionRow)
SNAPSHOTS = table_of(SnapshotRow)

Place = tuple[str, str]
"""A source's id and a stage's name."""


class Memory:
    """All that is stored about some sources."""

    def __init__(self, session: Session, batch: str, sources: Set[str]) -> None:
        def rows(table: sa.Table) -> list[Any]:
            return select_among(
                session, sa.select(table).where(table.c.batch == batch), table.c.source, sources
            )

        self.statuses: dict[Place, Any] = {(row.source, row.stage): row for row in rows(STATUSES)}
        self.corrections: dict[Place, Any] = {(row.source, row.stage): row for row in rows(CORRECTIONS)}
        self._choices: dict[Place, dict[str, Choice]] = defaultdict(dict)
        for row in rows(CHOICES):
            self._choices[row.source, row.stage][row.request] = Choice(
                row.floor, row.accepted, row.accepted_attempt
            )

    def choice(self, place: Place, request: str) -> Choice:
        return self._choices.get(place, {}).get(request, _NO_CHOICE)


_NO_CHOICE = Choice()


@dataclass
class Findings:
    """Rows that a survey worked out, and that a run keeps."""

    statuses: list[dict[str, Any]] = field(default_factory=list)
    choices: list[dict[str, Any]] = field(default_factory=list)


def choice_row(batch: str, place: Place, request: str, choice: Choice) -> dict[str, Any]:
    return {"batch": batch, "source": place[0], "stage": place[1], "request": request, **choice._asdict()}


def keep_findings(session: Session, findings: Findings) -> None:
    put(session, STATUSES, findings.statuses)
    put(session, CHOICES, findings.choices, if_same="floor")  # a re-roll may have come in between


def keep_rerolls(session: Session, rows: Sequence[dict[str, Any]]) -> None:
    put(session, CHOICES, rows)


def keep_correction(session: Session, batch: str, source: Source, stage: str, text: str) -> None:
    texts = {"source_text": storable(source.text), "text": storable(text)}
    row = {"batch": batch, "source": source.id, "stage": stage, "created_at": datetime.now(UTC), **texts}
    put(session, CORRECTIONS, [row])


def drop_correction(session: Session, batch: str, source: Source, stage: str) -> bool:
    column = CORRECTIONS.c
    statement = CORRECTIONS.delete().where(
        column.batch == batch, column.source == source.id, column.stage == stage
    )
    return bool(session.connection().execute(statement).rowcount)


def corrections_besides(session: Session, batch: str, used: Set[Place]) -> list[Any]:
    query = sa.select(CORRECTIONS).where(CORRECTIONS.c.batch == batch).order_by(CORRECTIONS.c.created_at)
    return [row for row in session.connection().execute(query) if (row.source, row.stage) not in used]


def keep_snapshots(session: Session, job: Job) -> None:
    snapshots = {snapshot for stage in job.stages for snapshot in (stage.wire, stage.verdict, stage.recipe)}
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
