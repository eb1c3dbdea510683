"""Reads collections and embeddings. Each function is one transaction, or part of one."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, col, select

from corral.api.errors import CorralError
from corral.broker.tables import CollectionRow, DocumentRow, EmbeddingRow, PassageRow
from corral.common.errors import not_found
from corral.common.sql import select_among, table_of

COLLECTIONS, PASSAGES, EMBEDDINGS = table_of(CollectionRow), table_of(PassageRow), table_of(EmbeddingRow)

_OF_TEAM = COLLECTIONS.select().where(COLLECTIONS.c.team == sa.bindparam("team")).order_by("name")
_BY_IDS = sa.select(*PASSAGES.c["id", "collection_id", "document", "place", "text"]).where(
    PASSAGES.c.id.in_(sa.bindparam("ids", expanding=True))
)


def no_collection(name: str) -> CorralError:
    return not_found(f"There is no collection '{name}'; `corral knowledge list` lists them.")


def collections(db: Session, team: str) -> Sequence[Any]:
    """Rows with the columns of CollectionRow."""
    return db.connection().execute(_OF_TEAM, {"team": team}).all()


def sizes(db: Session, team: str) -> list[tuple[CollectionRow, int, int]]:
    """Each collection, with its numbers of documents and passages."""
    query = (
        select(CollectionRow, sa.func.count(), sa.func.sum(DocumentRow.passages))
        .where(CollectionRow.team == team, DocumentRow.collection_id == CollectionRow.id)
        .group_by(col(CollectionRow.id))
    )
    return list(db.exec(query.order_by(CollectionRow.name)))


def documents(db: Session, team: str, collection: str) -> list[DocumentRow]:
    query = select(DocumentRow).where(
        DocumentRow.collection_id == CollectionRow.id,
        CollectionRow.team == team,
        CollectionRow.name == collection,
    )
    if not (rows := list(db.exec(query.order_by(DocumentRow.name)))):
        raise no_collection(collection)
    return rows


def passages(db: Session, ids: Sequence[int]) -> dict[int, Any]:
    return {row.id: row for row in db.connection().execute(_BY_IDS, {"ids": ids})}


def embedded_among(db: Session, team: str, digest: str, hashes: Iterable[str]) -> set[str]:
    query = sa.select(EMBEDDINGS.c.text_hash).where(EMBEDDINGS.c.team == team, EMBEDDINGS.c.digest == digest)
    return {row.text_hash for row in select_among(db, query, EMBEDDINGS.c.text_hash, hashes)}


def with_vectors(collection: Any, digest: str, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
    """These columns of each passage, and last its vector, or NULL."""
    its_embedding = sa.and_(
        EMBEDDINGS.c.team == collection.team,
        EMBEDDINGS.c.text_hash == PASSAGES.c.text_hash,
        EMBEDDINGS.c.digest == digest,
    )
    query = sa.select(*columns, EMBEDDINGS.c.vector).select_from(
        PASSAGES.outerjoin(EMBEDDINGS, its_embedding)
    )
    return query.where(PASSAGES.c.collection_id == collection.id)


def texts_to_embed(db: Session, collection: Any, digest: str) -> dict[str, str]:
    """By hash, the collection's texts that this model has not embedded."""
    query = with_vectors(collection, digest, PASSAGES.c.text_hash, PASSAGES.c.headings + PASSAGES.c.text)
    return {row[0]: row[1] for row in db.connection().execute(query.where(EMBEDDINGS.c.vector.is_(None)))}
