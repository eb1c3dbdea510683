"""Counts what the store saves."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlmodel import Session

from corral.api.errors import CorralError
from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.tables import SavingRow
from corral.common import metrics
from corral.common.database import Database
from corral.common.sql import in_groups, table_of
from corral.common.usage import add_counts

SAVINGS = table_of(SavingRow)
HITS = metrics.counter("store_hits_total", "Model calls that a stored or shared answer saved.", "team")
SECONDS_SAVED = metrics.counter(
    "store_host_seconds_saved_total", "Host time that the reused answers first took.", "team"
)


@dataclass
class _Saved:
    calls: int = 0
    host_seconds: float = 0
    keys: set[str] = field(default_factory=set)


class Savings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: dict[str, _Saved] = defaultdict(_Saved)

    def note(self, team: str, key: str, host_seconds: float) -> None:
        self.add(team, 1, host_seconds)
        self._unwritten[team].keys.add(key)

    def add(self, team: str, calls: int, host_seconds: float) -> None:
        HITS.labels(team).inc(calls)
        SECONDS_SAVED.labels(team).inc(host_seconds)
        saved = self._unwritten[team]
        saved.calls += calls
        saved.host_seconds += host_seconds

    async def flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, defaultdict(_Saved)
        if unwritten:
            with suppress(CorralError):  # an outage costs only these counts
                await asyncio.shield(self._database.write(_add, unwritten))


def _add(session: Session, by_team: dict[str, _Saved]) -> None:
    now, connection = datetime.now(UTC), session.connection()
    for team, saved in sorted(by_team.items()):
        counts = {"calls": saved.calls, "host_seconds": saved.host_seconds}
        add_counts(session, SAVINGS, [{"team": team, "day": now.date(), **counts}])
        for keys in in_groups(saved.keys, 1000):
            connection.execute(ANSWERS.update().where(ANSWERS.c.key.in_(keys)).values(used_at=now))
