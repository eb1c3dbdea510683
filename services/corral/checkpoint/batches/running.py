"""One run of a batch: find the chunks that need a call, buy their answers, and count up."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence, Set

from corral.api.errors import CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.buyer import Buyer
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.survey import FLAGGED, Outcome, survey_files, survey_page
from corral.checkpoint.batches.tally import FileTally, Tally
from corral.checkpoint.batches.wires import slots_by_model
from corral.checkpoint.store import Store
from corral.common.runtime import Runtime
from corral.common.tasks import cancel_all

_ANY_MODEL = ""
_CALLS_PER_SLOT = 2  # so that one waits at the gateway while another's answer is stored


class Run:
    """Keeps `report` up to date as it goes."""

    def __init__(
        self, runtime: Runtime, store: Store, job: Job, request: pb.RunBatchRequest, report: pb.Batch
    ) -> None:
        self._database, self._peers, self._job, self._report = runtime.database, runtime.peers, job, report
        self._request, self._buyer = request, Buyer(store, request, report)
        self._files = job.files_like(request.only)
        self._tally = Tally(self._files)
        self._waiting: dict[str, set[str]] = defaultdict(set)
        """By model, the files with a chunk that needs it next."""

    async def carry_out(self) -> None:
        report = self._report
        await self._count(self._files)
        report.reused = self._tally.answered
        unfinished = [file for file in self._files if self._tally.files[file.name].pending]
        try:
            await self._buy_all()
            failure = self._buyer.given_up
        except CorralError as error:
            failure = error.message
        await self._count(unfinished)
        if not self._request.only:
            report.warnings.extend(await self._tally.lost_corrections(self._database, self._job.id))
        report.files.extend(file.summary(name) for name, file in self._tally.files.items())
        report.error = failure if report.pending else ""
        ended_early = pb.BATCH_STATE_FAILED if failure else pb.BATCH_STATE_STOPPED
        report.state = ended_early if report.pending else pb.BATCH_STATE_FINISHED

    async def _count(self, files: Sequence[pb.SourceFile]) -> None:
        self._tally.files.update((file.name, FileTally()) for file in files)
        async for outcomes in survey_files(self._database, self._job, files, keep=True):
            self._tally.add(outcomes)
            for outcome in outcomes:
                if outcome.wanted:
                    self._waiting[self._turn_of(outcome)].add(outcome.chunk.file)
        self._tally.fill(self._report)

    def _turn_of(self, outcome: Outcome) -> str:
        """Models take turns, or a host would swap them for each chunk. A trial finishes chunks instead."""
        assert outcome.wanted
        return _ANY_MODEL if self._request.HasField("max_calls") else outcome.wanted.call.model

    async def _buy_all(self) -> None:
        models = [wire.model for stage in self._job.stages for wire in stage.wires]
        for model in [_ANY_MODEL, *models]:
            if files := self._waiting.pop(model, None):
                slots = await slots_by_model(self._peers, models)
                await self._take_turn(model, files, _CALLS_PER_SLOT * slots.get(model, max(slots.values())))

    async def _take_turn(self, model: str, names: Set[str], at_once: int) -> None:
        working: set[asyncio.Task[None]] = set()

        async def until_fewer_than(count: int) -> None:
            while len(working) >= count:
                done, _ = await asyncio.wait(working, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
                    working.remove(task)

        files = [file for file in self._files if file.name in names]
        try:
            async for outcomes in survey_files(self._database, self._job, files):
                for outcome in outcomes:
                    if outcome.wanted and self._turn_of(outcome) == model and not self._buyer.is_spent:
                        await until_fewer_than(at_once)
                        working.add(asyncio.create_task(self._advance(outcome, model)))
            await until_fewer_than(1)
        finally:
            await cancel_all(working)

    async def _advance(self, outcome: Outcome, model: str) -> None:
        while wanted := outcome.wanted:
            if (turn := self._turn_of(outcome)) != model:
                self._waiting[turn].add(outcome.chunk.file)
                return
            if not await self._buyer.buy(wanted):
                return
            (outcome,) = await survey_page(self._database, self._job, [outcome.chunk], keep=True)
        self._report.pending -= 1
        self._report.flagged += outcome.last.state == FLAGGED
        self._report.ok += outcome.last.state != FLAGGED
