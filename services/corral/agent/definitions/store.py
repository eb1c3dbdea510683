"""Reads and writes the versions of agents. Each public function is one transaction."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from sqlmodel import Session, col, delete, func, select

from corral.agent.tables import AgentRow, AgentVersionRow
from corral.api.agents import AgentSettings
from corral.common.config.agent import ConfiguredAgent
from corral.common.errors import invalid
from corral.common.sql import add_missing, table_of

OPERATOR = ""
"""The `team` under which the config's agents are stored."""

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


def versions(db: Session, team: str, agent: AgentVersion, before: int, limit: int) -> list[AgentVersion]:
    """The agent's versions below `before`, newest first.

    Of an agent in the config, a team sees only the versions that were shared with it.
    """
    query = select(AgentVersionRow).filter_by(team=OPERATOR if agent.in_config else team, name=agent.name)
    query = query.where(AgentVersionRow.version < before).order_by(col(AgentVersionRow.version).desc())
    rows = db.exec(query if agent.in_config else query.limit(limit))
    given = (row for row in rows if (teams := json.loads(row.teams_json)) is None or team in teams)
    return list(map(_version_of, islice(given, limit)))


def put(db: Session, team: str, name: str, settings: AgentSettings) -> AgentVersion:
    version = _save(db, team, name, settings)
    agent_count = select(func.count(col(AgentVersionRow.name).distinct())).where(AgentVersionRow.team == team)
    if db.exec(agent_count).one() > _MOST_PER_TEAM:
        raise invalid(f"A team may have {_MOST_PER_TEAM:,} agents; delete one first.")
    return version


def follow_config(db: Session, configured: Mapping[str, ConfiguredAgent]) -> dict[str, AgentVersion]:
    return {name: _save(db, OPERATOR, name, each, each.teams) for name, each in sorted(configured.items())}


def _save(
    db: Session, team: str, name: str, settings: AgentSettings, teams: list[str] | None = None
) -> AgentVersion:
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
    row.teams_json = json.dumps(teams)
    return _version_of(row)


def remove(db: Session, team: str, name: str) -> None:
    """Deletes the agent's versions but keeps its counter, so that a version number is never used twice."""
    db.get(AgentRow, (team, name), with_for_update=True)
    db.exec(delete(AgentVersionRow).filter_by(team=team, name=name))
