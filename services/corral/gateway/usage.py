"""What each team has used."""

import asyncio
from collections import defaultdict
from datetime import UTC, date, datetime
from typing import Any

from sqlmodel import Session

from corral.api.chat import TokenUsage
from corral.api.errors import CorralError
from corral.api.v1.common_pb2 import UsageQuery
from corral.common import metrics
from corral.common.database import Database
from corral.common.sql import table_of
from corral.common.trust import current_caller
from corral.common.usage import add_counts, sum_counts
from corral.gateway.tables import UsageRow

CALLS = metrics.counter("model_calls_total", "Calls that a host finished.", "team", "model")
TOKENS = metrics.counter("tokens_total", "Tokens, by the hosts' own counts.", "team", "model", "kind")
HOST_SECONDS = metrics.counter("host_seconds_total", "Time for which calls held a slot.", "team", "model")
WRITING = metrics.counter("writing_seconds_total", "Time that hosts spent writing tokens.", "model")

_USAGE = table_of(UsageRow)
_COUNTS = ("calls", "prompt_tokens", "output_tokens", "host_seconds")

_Key = tuple[str, date, str]


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: defaultdict[_Key, list[float]] = defaultdict(lambda: [0] * len(_COUNTS))
        self._flushing = asyncio.Lock()

    def note(self, team: str, model: str, used: TokenUsage, *, finished: bool) -> None:
        counts = [int(finished), used.prompt_tokens, used.output_tokens, used.host_seconds]
        self._add((team, datetime.now(UTC).date(), model), counts)
        HOST_SECONDS.labels(team, model).inc(used.host_seconds)
        if finished:
            CALLS.labels(team, model).inc()
            TOKENS.labels(team, model, "prompt").inc(used.prompt_tokens)
            TOKENS.labels(team, model, "output").inc(used.output_tokens)
            WRITING.labels(model).inc(used.output_seconds)

    async def totals(self, query: UsageQuery) -> list[dict[str, Any]]:
        await asyncio.shield(self.flush())
        return await self._database.read(sum_counts, _USAGE, query, current_caller())

    def _add(self, key: _Key, counts: list[float]) -> None:
        self._unwritten[key] = [had + more for had, more in zip(self._unwritten[key], counts, strict=True)]

    async def flush(self) -> None:
        async with self._flushing:
            if not (unwritten := dict(self._unwritten)):
                return
            self._unwritten.clear()
            try:
                await self._database.write(_write, unwritten)
            except CorralError:  # they are written once the database is back
                for key, counts in unwritten.items():
                    self._add(key, counts)


def _write(session: Session, unwritten: dict[_Key, list[float]]) -> None:
    for (team, day, model), counts in sorted(unwritten.items()):  # in one order, or replicas would deadlock
        key = {"team": team, "day": day, "model": model}
        add_counts(session, _USAGE, key, dict(zip(_COUNTS, counts, strict=True)))
