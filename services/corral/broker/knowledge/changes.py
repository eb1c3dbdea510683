"""Changes a collection. Each public function is one transaction."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col, delete, select

from corral.api.errors import Code, CorralError
from corral.broker.embedding import EmbeddingModel
from corral.broker.knowledge import pgvector
from corral.broker.knowledge.store import COLLECTIONS, EMBEDDINGS, PASSAGES, no_collection, with_vectors
from corral.broker.tables import CollectionRow, DocumentRow
from corral.common.errors import not_found
from corral.common.names import sortable_id
from corral.common.sql import add_missing, delete_among
from corral.text.ranking import encode_terms


class NewDocument(NamedTuple):
    name: str
    rows: Sequence[dict[str, Any]]
    language: str = ""
    """That of its stems, and of the collection's from now on."""
    origin: str = ""


def put_document(
    db: Session, team: str, collection: str, document: NewDocument, model: EmbeddingModel
) -> None:
    """Every passage must have its embedding by `model` already, unless that has no digest."""
    add_missing(db, COLLECTIONS, [CollectionRow(id=sortable_id(), team=team, name=collection).model_dump()])
    held, (name, rows, language, origin) = _locked(db, team, collection), document
    if held.language != language:
        _stem_again(db, held, language)
    sha256 = hashlib.sha256(repr([(row["place"], row["text_hash"]) for row in rows]).encode()).hexdigest()
    before = db.get(DocumentRow, (held.id, name))
    if before and before.sha256 == sha256 and held.digest == model.digest:
        before.origin = origin
        return
    replaced = _delete_passages(db, held, name)
    db.connection().execute(
        PASSAGES.insert(), [row | {"collection_id": held.id, "document": name} for row in rows]
    )
    db.merge(
        DocumentRow(
            collection_id=held.id,
            name=name,
            sha256=sha256,
            passages=len(rows),
            added_at=datetime.now(UTC),
            origin=origin,
        )
    )
    if held.digest != model.digest:
        _move_to(db, held, model)
    elif held.digest:
        vectors = _vectors(db, held, held.digest, PASSAGES.c.document == name)
        if held.in_pgvector:
            pgvector.add(db, held.id, vectors)
    _forget_unused(db, team, replaced)


def remove_document(db: Session, team: str, collection: str, name: str) -> None:
    held = _locked(db, team, collection)
    if not (document := db.get(DocumentRow, (held.id, name))):
        raise not_found(f"There is no document '{name}'; `corral knowledge list {collection}` lists them.")
    db.delete(document)
    _forget_unused(db, team, _delete_passages(db, held, name))
    if not db.exec(select(DocumentRow).filter_by(collection_id=held.id).limit(1)).first():
        remove_collection(db, team, collection)


def remove_collection(db: Session, team: str, collection: str) -> None:
    held = _locked(db, team, collection)
    deleted = PASSAGES.delete().where(PASSAGES.c.collection_id == held.id).returning(PASSAGES.c.text_hash)
    _forget_unused(db, team, set(db.connection().execute(deleted).scalars()))
    db.exec(delete(DocumentRow).where(col(DocumentRow.collection_id) == held.id))
    if held.in_pgvector:
        pgvector.drop(db, held.id)
    db.delete(held)


def _locked(db: Session, team: str, name: str) -> CollectionRow:
    """All the team's collections are locked, since they share its embeddings."""
    rows = db.exec(select(CollectionRow).filter_by(team=team).order_by(CollectionRow.id).with_for_update())
    if not (held := next((row for row in rows.all() if row.name == name), None)):
        raise no_collection(name)
    return held


def _delete_passages(db: Session, held: CollectionRow, name: str) -> set[str]:
    statement = PASSAGES.delete().where(PASSAGES.c.collection_id == held.id, PASSAGES.c.document == name)
    deleted = db.connection().execute(statement.returning(PASSAGES.c.id, PASSAGES.c.text_hash)).all()
    if held.in_pgvector and deleted:
        pgvector.remove(db, held.id, [row.id for row in deleted])
    held.version += 1
    return {row.text_hash for row in deleted}


def _stem_again(db: Session, held: CollectionRow, language: str) -> None:
    query = sa.select(PASSAGES.c.id, PASSAGES.c.headings + PASSAGES.c.text).where(
        PASSAGES.c.collection_id == held.id
    )
    rows = [
        {"its_id": id_, "terms": encode_terms(text, language)} for id_, text in db.connection().execute(query)
    ]
    if rows:
        db.connection().execute(PASSAGES.update().where(PASSAGES.c.id == sa.bindparam("its_id")), rows)
    held.language, held.version = language, held.version + 1


def _move_to(db: Session, held: CollectionRow, model: EmbeddingModel) -> None:
    vectors = _vectors(db, held, model.digest)
    if held.in_pgvector:
        pgvector.drop(db, held.id)
    held.model, held.digest, held.in_pgvector = model.name, model.digest, pgvector.is_usable(db)
    if held.in_pgvector:
        pgvector.create(db, held.id, vectors)


def _vectors(db: Session, held: CollectionRow, digest: str, *conditions: Any) -> list[tuple[int, bytes]]:
    rows = db.connection().execute(with_vectors(held, digest, PASSAGES.c.id).where(*conditions)).all()
    if any(row.vector is None for row in rows):
        raise CorralError(Code.ABORTED, "The collection changed while this was embedded; add it again.")
    return [(row.id, row.vector) for row in rows]


def _forget_unused(db: Session, team: str, hashes: Iterable[str]) -> None:
    of_team = sa.select(COLLECTIONS.c.team).where(COLLECTIONS.c.id == PASSAGES.c.collection_id)
    in_use = sa.exists().where(
        PASSAGES.c.text_hash == EMBEDDINGS.c.text_hash, of_team.scalar_subquery() == team
    )
    delete_among(
        db, EMBEDDINGS.delete().where(EMBEDDINGS.c.team == team, ~in_use), EMBEDDINGS.c.text_hash, hashes
    )
