"""Reads and writes the gateway's tables."""

from collections.abc import Sequence
from typing import Any

import orjson
from sqlmodel import Session, col, select

from corral.common.sql import insert, put, table_of
from corral.gateway.models import Facts
from corral.gateway.tables import FactsRow, HostRow


def read_hosts(session: Session, names: Sequence[str]) -> tuple[set[str], dict[str, HostRow]]:
    """The names of all drained hosts, and the rows of those named."""
    drained = set(session.exec(select(HostRow.name).where(HostRow.drained)))
    return drained, {
        row.name: row for row in session.exec(select(HostRow).where(col(HostRow.name).in_(names)))
    }


def write_host(session: Session, /, name: str, **columns: Any) -> None:
    row = HostRow(name=name, **columns).model_dump()
    session.exec(
        insert(session, HostRow).values(row).on_conflict_do_update(index_elements=["name"], set_=columns)
    )


def read_facts(session: Session) -> dict[str, Facts]:
    stored = {row.digest: orjson.loads(row.facts_json) for row in session.exec(select(FactsRow))}
    return {
        digest: Facts(**fields | {"capabilities": tuple(fields["capabilities"])})
        for digest, fields in stored.items()
    }


def write_facts(session: Session, key: str, facts: Facts) -> None:
    put(session, table_of(FactsRow), [{"digest": key, "facts_json": orjson.dumps(facts).decode()}])
