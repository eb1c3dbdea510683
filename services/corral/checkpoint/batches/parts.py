"""The stored parts of a batch's sources."""

from collections.abc import Collection, Iterable, Set
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.batches.parts import MAX_PART_CHARS, part_id
from corral.api.errors import CorralError
from corral.checkpoint.tables import PartRow
from corral.common.database import storable
from corral.common.errors import conflict, too_large
from corral.common.sql import add_missing, delete_among, select_among, table_of

PARTS = table_of(PartRow)
GRACE = timedelta(hours=1)
"""A younger part may be for a run that is about to start."""


def _not_uploaded() -> CorralError:
    return conflict(
        "A part of the batch's sources is not on the server; upload it, or run the command again."
    )


def missing_parts(session: Session, batch: str, ids: Collection[str]) -> list[str]:
    query = sa.select(PARTS.c.id).where(PARTS.c.batch == batch)
    present = {row.id for row in select_among(session, query, PARTS.c.id, map(storable, ids))}
    return [part for part in ids if part not in present]


def require_parts(session: Session, batch: str, ids: Collection[str]) -> None:
    if missing_parts(session, batch, ids):
        raise _not_uploaded()


def add_parts(session: Session, batch: str, team: str, texts: Iterable[str]) -> list[str]:
    common = {"batch": batch, "team": team, "created_at": datetime.now(UTC)}
    rows, ids = [], []
    for text in texts:
        if len(text) > MAX_PART_CHARS:
            raise too_large(f"A part or record is over {MAX_PART_CHARS:,} characters long; split it.")
        ids.append(part_id(text))
        rows.append(common | {"id": ids[-1], "text": text.encode()})
    add_missing(session, PARTS, rows)
    return ids


def read_parts(session: Session, batch: str, ids: Set[str]) -> dict[str, str]:
    query = sa.select(PARTS.c.id, PARTS.c.text).where(PARTS.c.batch == batch)
    texts = {row.id: row.text.decode() for row in select_among(session, query, PARTS.c.id, ids)}
    if len(texts) < len(ids):
        raise _not_uploaded()
    return texts


def drop_abandoned_parts(session: Session, team: str, batches: Collection[str]) -> None:
    """Those that were uploaded for a plan, of a batch that never ran."""
    old = PARTS.c.created_at < datetime.now(UTC) - GRACE
    session.connection().execute(
        PARTS.delete().where(PARTS.c.team == team, PARTS.c.batch.not_in(batches), old)
    )


def drop_other_parts(session: Session, batch: str, used: Set[str]) -> None:
    old = sa.select(PARTS.c.id).where(PARTS.c.batch == batch, PARTS.c.created_at < datetime.now(UTC) - GRACE)
    unused = set(session.connection().execute(old).scalars()) - used
    delete_among(session, PARTS.delete().where(PARTS.c.batch == batch), PARTS.c.id, unused)
