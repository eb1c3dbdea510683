"""Short ways to write queries over many rows. They skip the ORM, which costs more than the rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlmodel import Session, SQLModel

from corral.common.database import insert

T = TypeVar("T")

_VALUES_PER_QUERY = 1000


def table_of(row: type[SQLModel]) -> sa.Table:
    return SQLModel.metadata.tables[str(row.__tablename__)]


def in_groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield group


def select_among(session: Session, query: sa.Select[Any], column: Any, values: Iterable[str]) -> list[Any]:
    """The query's rows whose column has one of the values, however many those are."""
    among = query.where(column.in_(sa.bindparam("among", expanding=True)))
    groups = in_groups(values, _VALUES_PER_QUERY)
    return [row for group in groups for row in session.connection().execute(among, {"among": group}).all()]


def delete_among(session: Session, statement: sa.Delete, column: Any, values: Iterable[str]) -> None:
    for group in in_groups(values, _VALUES_PER_QUERY):
        session.connection().execute(statement.where(column.in_(group)))


def add_missing(session: Session, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        session.connection().execute(insert(session, table).on_conflict_do_nothing(), rows)


def put(session: Session, table: sa.Table, rows: Sequence[dict[str, Any]], *, if_same: str = "") -> None:
    """Inserts or replaces. With `if_same`, a row is replaced only while that column keeps its value."""
    keys = [column.name for column in table.primary_key]
    # PostgreSQL refuses one key twice in a statement, and deadlocks on keys in different orders.
    unique = {tuple(row[key] for key in keys): row for row in rows}
    statement = insert(session, table)
    statement = statement.on_conflict_do_update(
        index_elements=keys,
        set_={name: statement.excluded[name] for name in table.c.keys() if name not in keys},  # noqa: SIM118
        where=table.c[if_same] == statement.excluded[if_same] if if_same else None,
    )
    if unique:
        session.connection().execute(statement, [unique[key] for key in sorted(unique)])
