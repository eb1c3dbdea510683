"""Reads and writes the versions of agents. Each public function is one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlmodel import Session, col, delete, func, select

from corral.agent.tables import AgentRow, AgentVersionRow
from corral.api.agents import AgentSettings
from corral.common.errors import invalid
from corral.common.sql import add_missing, table_of

OPERATOR = ""
"""Stands for the team of the config's agents."""

_MOST_PER_TEAM = 250


@dataclass(frozen=True)
class AgentVersion:
    name: str
    number: int
    settings: AgentSettings
    in_config: bool
    created_at: datetime


def _version_of(row: AgentVersionRow) -> AgentVersion:
    settings = AgentSettings.model_validate_json(row.settings_json)
    return AgentVersion(row.name, row.version, settings, row.team == OPERATOR, row.created_at)


def newest(db: Session, team: str, names: Collection[str] | None = None) -> dict[str, AgentVersion]:
    same = [getattr(AgentRow, key) == getattr(AgentVersionRow, key) for key in ("team", "name", "version")]
    query = select(AgentVersionRow).where(AgentRow.team == team, *same)
    if names is not None:
        query = query.where(col(AgentRow.name).in_(names))
    return {row.name: _version_of(row) for row in db.exec(query)}


def numbered(db: Session, team: str, name: str, number: int) -> AgentVersion | None:
    row = db.get(AgentVersionRow, (team, name, number))
    return _version_of(row) if row else None


def versions(db: Session, team: str, name: str, before: int, limit: int) -> list[AgentVersion]:
    query = select(AgentVersionRow).filter_by(team=team, name=name).where(AgentVersionRow.version < before)
    return [
        _version_of(row) for row in db.exec(query.order_by(col(AgentVersionRow.version).desc()).limit(limit))
    ]


def put(db: Session, team: str, name: str, settings: AgentSettings) -> AgentVersion:
    version = _save(db, team, name, settings)
    living = select(func.count(col(AgentVersionRow.name).distinct())).where(AgentVersionRow.team == team)
    if db.exec(living).one() > _MOST_PER_TEAM:
        raise invalid(f"A team may have {_MOST_PER_TEAM:,} agents; delete one first.")
    return version


def follow_config(db: Session, configured: Mapping[str, AgentSettings]) -> dict[str, AgentVersion]:
    return {name: _save(db, OPERATOR, name, settings) for name, settings in sorted(configured.items())}


def _save(db: Session, team: str, name: str, settings: AgentSettings) -> AgentVersion:
    """Makes a version only if the newest one differs."""
    add_missing(db, table_of(AgentRow), [{"team": team, "name": name, "version": 0}])
    agent = db.get_one(AgentRow, (team, name), with_for_update=True)
    text = settings.model_dump_json(include=set(AgentSettings.model_fields), exclude_defaults=True)
    row = db.get(AgentVersionRow, (team, name, agent.version))
    if row is None or row.settings_json != text:
        agent.version += 1
        row = AgentVersionRow(
            team=team, name=name, version=agent.version, settings_json=text, created_at=datetime.now(UTC)
        )
        db.add(row)
    return _version_of(row)


def remove(db: Session, team: str, name: str) -> None:
    """Its count stays, so that the version in an old run never names other settings."""
    db.get(AgentRow, (team, name), with_for_update=True)
    db.exec(delete(AgentVersionRow).filter_by(team=team, name=name))
