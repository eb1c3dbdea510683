"""Helpers for statements over many rows. They bypass the ORM, which would cost more than the SQL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import Session, SQLModel

T = TypeVar("T")

_VALUES_PER_QUERY = 1000
_INSERTS: dict[str, Callable[..., sqlite.Insert | postgresql.Insert]] = {
    "sqlite": sqlite.insert,
    "postgresql": postgresql.insert,
}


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


def insert(session: Session, table: type[SQLModel] | sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update` on both databases."""
    return _INSERTS[session.get_bind().dialect.name](table)


def add_if_missing(session: Session, table: sa.Table, row: dict[str, Any]) -> bool:
    statement = _adding_one(session.get_bind().dialect.name, table)
    return session.connection().execute(statement, row).first() is not None


def add_missing(session: Session, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        session.connection().execute(_adding(session.get_bind().dialect.name, table), rows)


def put(session: Session, table: sa.Table, rows: Sequence[dict[str, Any]], *, if_same: str = "") -> None:
    """Inserts or replaces. With `if_same`, a row is replaced only while that column keeps its value."""
    keys = [column.name for column in table.primary_key]
    # PostgreSQL refuses one key twice in a statement, and deadlocks on keys in different orders.
    if unique := {tuple(row[key] for key in keys): row for row in rows}:
        statement = _replacing(session.get_bind().dialect.name, table, if_same)
        session.connection().execute(statement, [unique[key] for key in sorted(unique)])


# These are cached, since building one costs more than running it.
@cache
def _adding(dialect: str, table: sa.Table) -> sa.Insert:
    return _INSERTS[dialect](table).on_conflict_do_nothing()


@cache
def _adding_one(dialect: str, table: sa.Table) -> sa.Insert:
    return _adding(dialect, table).returning(*table.primary_key)


@cache
def _replacing(dialect: str, table: sa.Table, if_same: str) -> sa.Insert:
    statement = _INSERTS[dialect](table)
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={column.name: statement.excluded[column.name] for column in table.c if not column.primary_key},
        where=table.c[if_same] == statement.excluded[if_same] if if_same else None,
    )
