"""What each team has used: by model, and by key, end user and agent."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.chat import TokenUsage
from corral.api.errors import CorralError
from corral.api.v1.common_pb2 import UsageQuery
from corral.common import metrics
from corral.common.call_records import CallRecord
from corral.common.database import Database
from corral.common.sql import table_of
from corral.common.trust import current_caller
from corral.common.usage import add_counts, sum_counts
from corral.gateway.tables import UsageRow, UsageSplitRow

CALLS = metrics.counter("model_calls_total", "Calls that a host finished.", "team", "model")
TOKENS = metrics.counter("tokens_total", "Tokens, by the hosts' own counts.", "team", "model", "kind")
HOST_SECONDS = metrics.counter("host_seconds_total", "Time for which calls held a slot.", "team", "model")
WRITING = metrics.counter("writing_seconds_total", "Time that hosts spent writing tokens.", "model")

USAGE, _SPLITS = table_of(UsageRow), table_of(UsageSplitRow)
_COUNTS = ("calls", "prompt_tokens", "output_tokens", "host_seconds")
_FIELDS = ("team", "day", "model", "key", "agent", "user")
_MOST_UNWRITTEN = 50_000

_Unwritten = dict[tuple[str, date, str, str, str, str], list[float]]
"""By `_FIELDS`, the `_COUNTS`."""


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: _Unwritten = {}
        self._flushing = asyncio.Lock()

    def note(self, call: CallRecord, used: TokenUsage, *, finished: bool) -> None:
        """For one try of a host."""
        user = call.user if len(self._unwritten) < _MOST_UNWRITTEN else ""  # the database is away for long
        key = call.team, datetime.now(UTC).date(), call.model, call.key_id, call.agent, user
        _add(self._unwritten, key, [int(finished), used.prompt_tokens, used.output_tokens, used.host_seconds])
        host_seconds, calls, prompt_tokens, output_tokens, writing = _counters(call.team, call.model)
        host_seconds(used.host_seconds)
        if finished:
            calls(1)
            prompt_tokens(used.prompt_tokens)
            output_tokens(used.output_tokens)
            writing(used.output_seconds)

    async def by_model(self, query: UsageQuery) -> list[dict[str, Any]]:
        await asyncio.shield(self.flush())
        return await self._database.read(sum_counts, USAGE, query, current_caller())

    async def split(self, query: UsageQuery, by: str) -> list[dict[str, Any]]:
        table = USAGE if by == "day" else _SPLITS  # only this one has the days that 0.1.0 counted
        rows = await self._database.read(sum_counts, table, query, current_caller(), by)
        return [{"name": str(row.pop(by)), **row} for row in rows]

    async def flush(self) -> None:
        async with self._flushing:
            unwritten, self._unwritten = self._unwritten, {}
            try:
                if unwritten:
                    await self._database.write(_write, unwritten)
            except CorralError:  # they are written once the database is back
                for key, counts in unwritten.items():
                    _add(self._unwritten, key, counts)


@cache
def _counters(team: str, model: str) -> list[Callable[[float], None]]:
    """Finding a series by its labels costs more than adding to it."""
    tokens = [TOKENS.labels(team, model, kind) for kind in ("prompt", "output")]
    series = HOST_SECONDS.labels(team, model), CALLS.labels(team, model), *tokens, WRITING.labels(model)
    return [each.inc for each in series]


def _add(sums: dict[Any, list[float]], key: object, counts: Sequence[float]) -> None:
    had = sums.get(key)
    sums[key] = [old + more for old, more in zip(had, counts, strict=True)] if had else list(counts)


def _write(session: Session, unwritten: _Unwritten) -> None:
    for table in (USAGE, _SPLITS):
        places = [_FIELDS.index(column.name) for column in table.primary_key]
        sums: dict[tuple[object, ...], list[float]] = {}
        for key, counts in unwritten.items():
            _add(sums, tuple(key[place] for place in places), counts)
        names = [*(column.name for column in table.primary_key), *_COUNTS]
        add_counts(session, table, [dict(zip(names, (*key, *sums[key]), strict=True)) for key in sums])


def forget_user(session: Session, team: str, user: str) -> None:
    """What they used still counts for their team."""
    theirs = sa.delete(_SPLITS).filter_by(team=team, user=user).returning(*_SPLITS.c)
    rows = session.connection().execute(theirs).mappings().all()
    add_counts(session, _SPLITS, [{**row, "user": ""} for row in rows])
