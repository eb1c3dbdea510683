"""One run of a batch: find the chunks that need a call, fetch their answers, and count up."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from corral.api.errors import CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import host_seconds_of
from corral.checkpoint.batches.addresses import numbers_by_file
from corral.checkpoint.batches.attempts import Attempt
from corral.checkpoint.batches.chunks import read_chunks
from corral.checkpoint.batches.fetcher import AnswerFetcher
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.models import slots_by_model
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, OK, PENDING, Outcome
from corral.checkpoint.batches.survey import survey_files, survey_page
from corral.checkpoint.batches.tally import FileTally, Tally
from corral.checkpoint.batches.unused import unused_corrections
from corral.checkpoint.store import Store
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all

_ANY_MODEL = ""
_PAGE_CHUNKS = 32  # no call is sent while a page is looked at, so a large one would leave hosts idle
_MOST_FINISHED_FILES = 20  # the report is stored and read several times a second
_CALLS_PER_SLOT = 2  # so that one waits at the gateway while another's answer is stored


class Run:
    """Keeps `report` up to date as it goes."""

    def __init__(
        self, runtime: Runtime, store: Store, job: Job, request: pb.RunBatchRequest, report: pb.Batch
    ) -> None:
        self._database, self._peers, self._job, self._report = runtime.database, runtime.peers, job, report
        self._request, self._fetcher = request, AnswerFetcher(store, request, report)
        self._savings = store.savings
        self._numbers = numbers_by_file(job, request.chunks)
        files = [f for f in job.files_like(request.only) if f.name in self._numbers or not self._numbers]
        self._files = {file.name: file for file in files}
        self._tally = Tally(job.definition.files)
        self._selected: dict[str, Counter[int]] = {}
        """By file, the states of the chunks that the run is for."""
        self._waiting: dict[str, set[str]] = defaultdict(set)
        """By model, the files with a chunk that needs it next."""
        self._given_up: set[str] = set()

    async def carry_out(self) -> None:
        report = self._report
        is_resumed = report.HasField("selected")
        await self._count(self._job.definition.files)
        if not is_resumed:  # or the answers that it has paid for itself would count as reused
            await self._count_reused()
        # An answer also settles equal chunks in files that the run is not for.
        unfinished = [file for file in self._job.definition.files if self._tally.files[file.name].pending]
        try:
            await self._fetch_all()
            failure = self._fetcher.last_failure
        except CorralError as error:
            failure = error.message
        await self._count(unfinished)
        report.warnings.extend(await self._database.read(unused_corrections, self._job, self._tally))
        del report.files[:]
        report.files.extend(self._tally.files[name].summary(name) for name in self._files)
        report.error = failure if report.selected.pending else ""
        ended_early = pb.BATCH_STATE_FAILED if failure else pb.BATCH_STATE_STOPPED
        report.state = ended_early if report.selected.pending else pb.BATCH_STATE_FINISHED

    async def _count_reused(self) -> None:
        keys = [key for name in self._files for key in self._tally.files[name].answers]
        self._report.reused = len(keys)
        if keys:
            self._savings.add(self._job.team, len(keys), await self._database.read(host_seconds_of, keys))

    def _is_selected(self, outcome: Outcome) -> bool:
        chunk = outcome.chunk
        return chunk.file in self._files and (not self._numbers or chunk.number in self._numbers[chunk.file])

    async def _count(self, files: Sequence[pb.SourceFile]) -> None:
        self._tally.files.update((file.name, FileTally()) for file in files)
        self._selected.update((file.name, Counter()) for file in files)
        async for outcomes in survey_files(self._database, self._job, files, keep=True):
            self._tally.add(outcomes)
            for outcome in filter(self._is_selected, outcomes):
                self._selected[outcome.chunk.file][state := outcome.state] += 1
                for attempt in outcome.wanted if state == PENDING else ():
                    self._waiting[self._queue_of(attempt)].add(outcome.chunk.file)
        self._tally.fill(self._report)
        states = sum(self._selected.values(), Counter[int]())
        counts = pb.ChunkCounts(
            ok=states[OK] + states[CORRECTED], flagged=states[FLAGGED], pending=states[PENDING]
        )
        self._report.selected.CopyFrom(counts)

    def _queue_of(self, attempt: Attempt) -> str:
        """The queue that a call waits in: its model's, so that hosts do not swap models for each chunk.

        A trial with `max_calls` has one queue for all models, so that its few chunks get finished.
        """
        return _ANY_MODEL if self._request.HasField("max_calls") else attempt.call.model

    async def _fetch_all(self) -> None:
        models = [each.model for stage in self._job.stages for each in stage.models]
        while self._waiting:  # the parts of a chunk that was split start again with the first model
            for model in [_ANY_MODEL, *models]:
                if files := self._waiting.pop(model, None):
                    slots = await slots_by_model(self._peers, models)
                    await self._work_through(
                        model, files, _CALLS_PER_SLOT * slots.get(model, max(slots.values()))
                    )

    async def _work_through(self, model: str, names: Set[str], at_once: int) -> None:
        working: set[asyncio.Task[None]] = set()

        async def until_fewer_than(count: int) -> None:
            while len(working) >= count:
                done, _ = await asyncio.wait(working, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
                    working.remove(task)

        files = [file for name, file in self._files.items() if name in names]
        try:
            async for chunks in read_chunks(self._database, self._job, files, _PAGE_CHUNKS):
                for outcome in filter(
                    self._is_selected, await survey_page(self._database, self._job, chunks)
                ):
                    if model in map(self._queue_of, outcome.wanted) and not self._fetcher.is_out_of_calls:
                        await until_fewer_than(at_once)
                        working.add(asyncio.create_task(self._advance(outcome, model)))
            await until_fewer_than(1)
        finally:
            await cancel_all(working)

    async def _advance(self, outcome: Outcome, model: str) -> None:
        while wanted := [each for each in outcome.wanted if each.key not in self._given_up]:
            if (attempt := next((each for each in wanted if self._queue_of(each) == model), None)) is None:
                for each in wanted:
                    self._waiting[self._queue_of(each)].add(outcome.chunk.file)
                return
            if not await self._fetcher.fetch(attempt):
                self._given_up.add(attempt.key)
            (outcome,) = await survey_page(self._database, self._job, [outcome.chunk], keep=True)
        if (state := outcome.state) != PENDING:
            for counts in (self._report, self._report.selected):
                counts.pending -= 1
                counts.flagged += state == FLAGGED
                counts.ok += state != FLAGGED
            self._selected[name := outcome.chunk.file][PENDING] -= 1
            if self._report.selected.pending and not self._selected[name][PENDING]:
                await self._report_finished(name)

    async def _report_finished(self, name: str) -> None:
        """Lets the caller write a file's output while the run goes on with other files."""
        tally = Tally(files := [self._files[name]])
        async for outcomes in survey_files(self._database, self._job, files):
            tally.add(outcomes)
        self._report.files.append(tally.files[name].summary(name))
        del self._report.files[:-_MOST_FINISHED_FILES]
