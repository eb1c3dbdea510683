"""Starts, resumes and stops the runs of this process."""

import uuid
from datetime import UTC, datetime
from functools import partial

import structlog
from sqlmodel import Session
from tenacity import retry, retry_if_exception_type, wait_fixed

from corral.api.errors import Code, CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import runs
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.preparing import Prepared, save_as_last_run
from corral.checkpoint.batches.running import Run
from corral.checkpoint.batches.stored_batches import as_it_last_ran
from corral.checkpoint.store import Store
from corral.checkpoint.tables import RunRow
from corral.common.attribution import Attribution, label
from corral.common.durable import kept_crashing
from corral.common.errors import internal
from corral.common.runtime import Runtime
from corral.common.tasks import in_background, keep_repeating
from corral.common.trust import Caller, current_caller, set_caller

_REPORT_SECONDS = 0.5
_RETRY_SECONDS = 1

log = structlog.get_logger()


class Driver:
    def __init__(self, runtime: Runtime, store: Store) -> None:
        self._runtime, self._store = runtime, store
        self._database, self._queue = runtime.database, runtime.queues["checkpoint"]
        self._latest: tuple[str, Job] | None = None
        """A large glossary takes long to prepare, and a run's output is read file by file."""

    async def start(self, prepared: Prepared, request: pb.RunBatchRequest) -> pb.Batch:
        job, now = prepared.job, datetime.now(UTC)
        report = pb.Batch(
            name=job.name,
            run_id=uuid.uuid4().hex,
            state=pb.BATCH_STATE_RUNNING,
            warnings=prepared.warnings,
            snapshot=job.snapshot,
            origin=job.definition.origin,
            request_id=current_caller().attribution.request_id,
            key_id=current_caller().attribution.key_id,
        )
        report.started_at.FromDatetime(now)
        report.updated_at.FromDatetime(now)
        request.ClearField("definition")
        row = RunRow(
            batch=job.id,
            id=report.run_id,
            team=job.team,
            running=True,
            owner=self._queue.executor,
            request=request.SerializeToString(),
            report=report.SerializeToString(),
            updated_at=now,
        )

        def begin(session: Session) -> str | None:
            replaced = runs.last_run_id(session, job.id)
            save_as_last_run(session, prepared)
            runs.begin(session, row)
            return replaced

        async with self._queue.starting(row.id):
            if replaced := await self._database.write(begin):
                self._queue.interrupt(replaced)
            self._latest = row.id, job
        return report

    async def cancel(self, batch: str, run_id: str) -> pb.Batch | None:
        report = await self._database.write(runs.cancel, batch, run_id)
        if report and report.state == pb.BATCH_STATE_CANCELLED:
            self._queue.interrupt(report.run_id)
        return report

    async def job_of(self, batch: str, run_id: str) -> Job | None:
        """Takes the batch's last run."""
        if self._latest and self._latest[0] == run_id:
            return self._latest[1]
        job = await as_it_last_ran(self._database, batch)
        self._latest = (run_id, job) if job else None
        return job

    @retry(retry=retry_if_exception_type(CorralError), wait=wait_fixed(_RETRY_SECONDS))
    async def work_on(self, run_id: str) -> None:
        """The queue's handler. It starts again while the database is away, which costs no call twice."""
        try:
            row = await self._database.write(runs.claim, run_id, self._queue.executor)
            if row and (job := await self.job_of(row.batch, run_id)):
                await self._drive(row, job)
        except Exception as error:
            if isinstance(error, CorralError) and error.code is Code.UNAVAILABLE:
                raise
            await self._database.write(runs.fail, run_id, _cause_of(error))

    async def give_up(self, run_id: str) -> None:
        log.error("batch given up", run_id=run_id)
        await self._database.write(runs.fail, run_id, kept_crashing().message)

    async def _drive(self, row: RunRow, job: Job) -> None:
        report, request = pb.Batch.FromString(row.report), pb.RunBatchRequest.FromString(row.request)
        attribution = Attribution(report.request_id, "batch", report.key_id, batch=label(job.name))
        set_caller(Caller(job.team, attribution=attribution))
        try:
            self._runtime.check_team(job.team)
            reporting = keep_repeating(partial(self._report_progress, report, job.team), _REPORT_SECONDS)
            async with in_background(reporting):
                await Run(self._runtime, self._store, job, request, report).carry_out()
        except Exception as error:
            if isinstance(error, CorralError) and error.code is Code.UNAVAILABLE:
                raise
            report.state, report.error = pb.BATCH_STATE_FAILED, _cause_of(error)
        await self._report(report)

    async def _report(self, report: pb.Batch) -> bool:
        copy = pb.Batch.FromString(report.SerializeToString())  # the run goes on changing it
        return await self._database.write(runs.report, copy, self._queue.executor)

    async def _report_progress(self, report: pb.Batch, team: str) -> None:
        try:
            self._runtime.check_team(team)
        except CorralError as error:
            await self._database.write(runs.fail, report.run_id, error.message)
        if not await self._report(report):  # it has been ended, here or by another process
            self._queue.interrupt(report.run_id)


def _cause_of(error: Exception) -> str:
    if isinstance(error, CorralError):
        return error.message
    log.error("batch crashed", exc_info=error)
    return internal().message
