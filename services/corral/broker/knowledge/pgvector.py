"""A collection's vectors in a table of pgvector's. It is derived from `broker_embeddings`.

An HNSW index needs one dimension for all its rows, so each collection has a table of its own.
"""

from collections.abc import Sequence

import numpy as np
import orjson
import sqlalchemy as sa
from sqlmodel import Session

from corral.broker.embedding import Vectors

_MOST_INDEXED_DIMENSIONS = 2000


def _table(collection_id: str) -> str:
    return f"knowledge_vectors_{collection_id}"  # the id is our own hex


def _literal(vector: Vectors) -> str:
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def is_usable(db: Session) -> bool:
    if db.get_bind().dialect.name != "postgresql":
        return False
    try:
        with db.begin_nested():
            db.connection().exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except sa.exc.DBAPIError:  # it is not installed, or this user may not create it
        return False
    return True


def create(db: Session, collection_id: str, rows: Sequence[tuple[int, bytes]]) -> None:
    run, table, dimensions = db.connection().exec_driver_sql, _table(collection_id), len(rows[0][1]) // 4
    run(f"CREATE TABLE {table} (id bigint PRIMARY KEY, embedding vector({dimensions}) NOT NULL)")
    add(db, collection_id, rows)
    if dimensions <= _MOST_INDEXED_DIMENSIONS:
        run("SET LOCAL maintenance_work_mem = '512MB'")
        # Workers need more /dev/shm than a container has.
        run("SET LOCAL max_parallel_maintenance_workers = 0")
        run(f"CREATE INDEX ON {table} USING hnsw (embedding vector_ip_ops)")


def add(db: Session, collection_id: str, rows: Sequence[tuple[int, bytes]]) -> None:
    values = [(passage, _literal(np.frombuffer(vector, "<f4"))) for passage, vector in rows]
    db.connection().exec_driver_sql(f"INSERT INTO {_table(collection_id)} VALUES (%s, %s::vector)", values)


def remove(db: Session, collection_id: str, passages: list[int]) -> None:
    db.connection().exec_driver_sql(f"DELETE FROM {_table(collection_id)} WHERE id = ANY(%s)", (passages,))


def drop(db: Session, collection_id: str) -> None:
    db.connection().exec_driver_sql(f"DROP TABLE {_table(collection_id)}")


def nearest(db: Session, collection_id: str, query: Vectors, most: int) -> dict[int, float]:
    run = db.connection().exec_driver_sql
    run(f"SET LOCAL hnsw.ef_search = {2 * most}")
    found = run(
        f"SELECT id, embedding <#> %s::vector FROM {_table(collection_id)} ORDER BY 2 LIMIT {most}",
        (_literal(query),),
    )
    return {passage: -distance for passage, distance in found}
