"""Keeps records in memory, and writes them many at a time. No call waits for that."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import structlog

from corral.api.errors import CorralError
from corral.api.v1.gateway_pb2 import InferRequest
from corral.common import metrics
from corral.common.attribution import label
from corral.common.call_records import CallRecord, RecordBuffer, count_as_dropped, number_at
from corral.common.config.loading import LiveConfig
from corral.common.database import Database
from corral.common.trust import current_caller
from corral.gateway.budgets import BUDGET_SPENT
from corral.gateway.ollama_format.bodies import PATHS
from corral.gateway.records import erasing, store
from corral.gateway.records.recording import KeptText, Recording
from corral.gateway.tables import PromptRow
from corral.gateway.usage import Ledger

_AT_ONCE = 2000
_MOST_WAITING_CHARS = 32 << 20

PROMPTS_DROPPED = metrics.counter(
    "call_prompts_dropped_total", "Prompts to keep that found no room to wait in."
)

log = structlog.get_logger()


class Recorder:
    def __init__(self, live_config: LiveConfig, database: Database, ledger: Ledger) -> None:
        self._live_config, self._database, self._ledger = live_config, database, ledger
        self.buffer = RecordBuffer()
        self._prompts: dict[int, PromptRow] = {}
        self._waiting_chars = 0
        self._paused: set[tuple[str, str]] = set()
        self._flushing = asyncio.Lock()
        self._is_failing = False

    def begin(self, model: str, request: InferRequest | None = None) -> Recording:
        caller, config = current_caller(), self._live_config.current
        recording = Recording(record := CallRecord.begin(caller), self._add)
        record.model = label(model)
        if config.models.aliases:
            record.alias = config.models.alias_named(record.model) or ""
        if request and caller.team in config.calls.keep_prompts_of:
            recording.text = KeptText(PATHS.get(request.endpoint, ""), request.body_json)
        return recording

    def _add(self, recording: Recording) -> None:
        record, text = recording.record, recording.text
        if record.reason == BUDGET_SPENT and record.batch:  # it asks again and again, perhaps for weeks
            if (record.team, record.batch) in self._paused:
                return
            self._paused.add((record.team, record.batch))
        self.buffer.add(record)
        if text and record.host:
            self._keep(
                PromptRow(team=record.team, number=record.number, prompt=text.prompt, answer=text.answer)
            )

    def _keep(self, row: PromptRow) -> None:
        if self._waiting_chars >= _MOST_WAITING_CHARS:
            PROMPTS_DROPPED.inc()
            return
        self._prompts[row.number] = row
        self._waiting_chars += len(row.prompt) + len(row.answer)

    async def flush(self) -> None:
        async with self._flushing:
            records, prompts = self.buffer.take(), self._prompts
            self._prompts, self._waiting_chars = {}, 0
            try:
                await self._ledger.flush()  # first, so that an erasure also finds what these calls used
                while records:
                    await self._write(records[:_AT_ONCE], prompts)
                    del records[:_AT_ONCE]
                    self._is_failing = False
            except CorralError as error:  # they are written once the database is back
                if not self._is_failing:
                    log.warning("call records cannot be written", cause=error.message)
                self._is_failing = True
                for row in filter(None, (prompts.get(record.number) for record in records)):
                    self._keep(row)
                self.buffer.put_back(records)
            except Exception:
                log.exception("call records dropped")
                count_as_dropped(records)

    async def _write(self, records: Sequence[CallRecord], prompts: dict[int, PromptRow]) -> None:
        kept = [prompts[record.number] for record in records if record.number in prompts] if prompts else []
        await self._database.write(store.add, records, kept)
        # An erasure marks and then deletes; this stores and then looks for marks. One must see the other.
        personal = [each for each in records if each.user or (each.run_id and each.number in prompts)]
        if personal and (late := await self._database.read(erasing.marked_among, personal)):
            await self._database.write(erasing.erase, late)

    async def erase(self, field: str, values: Sequence[str]) -> None:
        """The caller's team's prompts of these runs or users."""
        team, before = current_caller().team, number_at(datetime.now(UTC))
        erasures = [erasing.Erasure(team, field, label(value), before) for value in values if value]
        if erasures:
            await self._database.write(erasing.mark, erasures)
            await asyncio.shield(self.flush())
            await self._database.write(erasing.erase, erasures)

    async def delete_expired(self) -> None:
        self._paused.clear()
        config, now = self._live_config.current.calls, datetime.now(UTC)
        records_from = number_at(now - timedelta(days=config.keep_days))
        prompts_from = max(records_from, number_at(now - timedelta(days=config.keep_prompts_days)))
        while await self._database.write(store.delete_some_expired, records_from, prompts_from):
            pass
        await self._database.write(erasing.forget_old_marks, now)
