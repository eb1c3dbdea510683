"""Stored text that no run replaces: a person's corrections, and the kept text of finished files."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session

from corral.checkpoint.tables import CorrectionRow
from corral.common.database import storable
from corral.common.sql import put, select_among, table_of

CORRECTIONS = table_of(CorrectionRow)
BY_HASH = -1
"""The `start` of a correction whose id is the hash of its source, as a record's is."""


@dataclass(frozen=True, slots=True)
class Correction:
    """Text that stands in place of a model's. `CorrectionRow` explains the fields."""

    file: str
    start: int
    length: int
    stage: str
    source_text: str
    text: str
    kept: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def end(self) -> int:
        return self.start + self.length

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.stage

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


class RecordMoves(NamedTuple):
    """What becomes of the corrections of records whose fields were edited."""

    moved: Mapping[Correction, Correction] = {}
    """Each under its new record's hash, with the stored one. It keeps its old source, and so is flagged."""
    superseded: Sequence[Correction] = ()
    """Those of the stored ones that can go, since no other record still has their fields."""


def from_row(row: Any) -> Correction:
    return Correction(
        row.file,
        row.start,
        row.length,
        row.stage,
        row.source_text,
        row.text,
        row.kept,
        row.source,
        row.created_at,
    )


def of_batch(batch: str) -> sa.Select[Any]:
    return sa.select(CORRECTIONS).where(CORRECTIONS.c.batch == batch)


def read_where(session: Session, batch: str, *conditions: Any) -> list[Correction]:
    return [from_row(row) for row in session.connection().execute(of_batch(batch).where(*conditions))]


def of_files(session: Session, batch: str, files: Collection[str]) -> list[Correction]:
    """Those that have their paragraph."""
    query = of_batch(batch).where(CORRECTIONS.c.length > 0)
    return [from_row(row) for row in select_among(session, query, CORRECTIONS.c.file, files)]


def with_ids(session: Session, batch: str, ids: Collection[str]) -> list[Correction]:
    return [from_row(row) for row in select_among(session, of_batch(batch), CORRECTIONS.c.source, ids)]


def of_records(session: Session, batch: str) -> list[Correction]:
    """A person's, without kept text."""
    return read_where(session, batch, CORRECTIONS.c.start == BY_HASH, ~CORRECTIONS.c.kept)


def without_paragraph(session: Session, batch: str) -> list[Correction]:
    return read_where(session, batch, CORRECTIONS.c.length == 0, CORRECTIONS.c.start != BY_HASH)


def save(session: Session, batch: str, corrections: Iterable[Correction]) -> None:
    rows = [
        {
            "batch": batch,
            "source": each.id,
            "stage": each.stage,
            "source_text": storable(each.source_text),
            "text": storable(each.text),
            "created_at": each.created_at,
            "file": storable(each.file),
            "start": each.start,
            "length": each.length,
            "kept": each.kept,
        }
        for each in corrections
    ]
    put(session, CORRECTIONS, rows)


def delete(session: Session, batch: str, corrections: Iterable[Correction]) -> None:
    column = CORRECTIONS.c
    is_it = (column.source == sa.bindparam("its_id")) & (column.stage == sa.bindparam("its_stage"))
    if keys := [{"its_id": each.id, "its_stage": each.stage} for each in corrections]:
        session.connection().execute(CORRECTIONS.delete().where(column.batch == batch, is_it), keys)
