"""The checkpoint service's RPCs for batches."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import importing, keeping, listing, rerolls, runs, traces
from corral.checkpoint.batches.addresses import chunks_at
from corral.checkpoint.batches.correcting import correct
from corral.checkpoint.batches.describing import summary, with_texts
from corral.checkpoint.batches.driver import Driver
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.parts import add_parts, missing_parts
from corral.checkpoint.batches.planning import plan
from corral.checkpoint.batches.preparing import Prepared, as_last_shown, prepare
from corral.checkpoint.batches.renaming import rename
from corral.checkpoint.batches.stored_batches import (
    as_it_last_ran,
    delete_batch,
    id_of,
    never_ran,
    read_last_run,
)
from corral.checkpoint.batches.survey import survey_files
from corral.common.database import Database
from corral.common.errors import conflict, invalid, not_found
from corral.common.peers import Peers
from corral.common.sql import in_groups
from corral.common.trust import current_caller

_CHUNKS_PER_MESSAGE = 100


@dataclass
class BatchRpcs:
    _database: Database
    _peers: Peers
    _driver: Driver

    async def FindMissingParts(self, request: pb.FindMissingPartsRequest) -> pb.FindMissingPartsResponse:
        missing = await self._database.read(missing_parts, id_of(request.name), request.ids)
        return pb.FindMissingPartsResponse(ids=missing)

    async def UploadParts(self, request: pb.UploadPartsRequest) -> pb.UploadPartsResponse:
        ids = await self._database.write(add_parts, id_of(request.name), current_caller().team, request.texts)
        return pb.UploadPartsResponse(ids=ids)

    async def PlanBatch(self, request: pb.PlanBatchRequest) -> pb.PlanBatchResponse:
        return await plan(self._database, self._peers, await self._prepare(request), request.only)

    async def RunBatch(self, request: pb.RunBatchRequest) -> pb.RunBatchResponse:
        if request.max_calls < 0 or not request.patience_seconds >= 0:
            raise invalid("`max_calls` and `patience_seconds` must be 0 or more.")
        if request.only and request.chunks:
            raise invalid("Give `only` or `chunks`, not both.")
        prepared = await self._prepare(request)
        await chunks_at(self._database, prepared.job, request.chunks)  # refuses one that is not there
        prepared.job.files_like(request.only)  # refuses a pattern that matches nothing
        return pb.RunBatchResponse(batch=await self._driver.start(prepared, request))

    async def GetBatch(self, request: pb.GetBatchRequest) -> pb.GetBatchResponse:
        if (batch := await self._database.read(runs.last_run, id_of(request.name))) is None:
            raise never_ran(request.name)
        return pb.GetBatchResponse(batch=batch)

    async def ListBatches(self, request: pb.ListBatchesRequest) -> pb.ListBatchesResponse:
        batches = await self._database.read(runs.last_runs, current_caller().team)
        for batch in batches:
            batch.ClearField("files")
        return pb.ListBatchesResponse(batches=batches)

    async def CancelBatch(self, request: pb.CancelBatchRequest) -> pb.CancelBatchResponse:
        if (batch := await self._driver.cancel(id_of(request.name), request.run_id)) is None:
            raise never_ran(request.name)
        return pb.CancelBatchResponse(batch=batch)

    async def DeleteBatch(self, request: pb.DeleteBatchRequest) -> pb.DeleteBatchResponse:
        await self._driver.cancel(id_of(request.name), "")
        if not await self._database.write(delete_batch, id_of(request.name)):
            raise never_ran(request.name)
        return pb.DeleteBatchResponse()

    async def ListChunks(self, request: pb.ListChunksRequest) -> AsyncIterator[pb.ListChunksResponse]:
        run_id = await self._database.read(runs.last_run_id, id_of(request.name))
        if run_id is None or (job := await self._driver.job_of(id_of(request.name), run_id)) is None:
            raise never_ran(request.name)
        if request.run_id not in ("", run_id):
            raise conflict(f"Another run of '{request.name}' has started meanwhile; wait for that one.")
        if not (files := [file for file in job.definition.files if request.file in ("", file.name)]):
            raise not_found(f"The batch has no file '{request.file}'.")
        async for outcomes in survey_files(self._database, job, files):
            wanted = (each for each in outcomes if request.state in (pb.CHUNK_STATE_UNSPECIFIED, each.state))
            for group in in_groups(wanted, _CHUNKS_PER_MESSAGE):
                if request.text:
                    chunks = await self._database.read(with_texts, job, group, paragraphs=request.paragraphs)
                yield pb.ListChunksResponse(chunks=chunks if request.text else map(summary, group))

    async def ShowChunk(self, request: pb.ShowChunkRequest) -> pb.ShowChunkResponse:
        return await traces.show(self._database, await self._as_last_shown(request), request.chunk)

    async def RerollChunks(self, request: pb.RerollChunksRequest) -> pb.RerollChunksResponse:
        job = await self._as_last_shown(request)
        return pb.RerollChunksResponse(rerolled=await rerolls.reroll(self._database, job, request))

    async def CorrectChunk(self, request: pb.CorrectChunkRequest) -> pb.CorrectChunkResponse:
        job = await self._as_last_shown(request)
        return pb.CorrectChunkResponse(chunk=await correct(self._database, job, request))

    async def ListCorrections(self, request: pb.ListCorrectionsRequest) -> pb.ListCorrectionsResponse:
        last = await read_last_run(self._database, id_of(request.name))
        page = await self._database.read(listing.list_page, id_of(request.name), request)
        if not (last or page.corrections or request.after):
            raise never_ran(request.name)
        return page

    async def ImportCorrections(self, request: pb.ImportCorrectionsRequest) -> pb.ImportCorrectionsResponse:
        job = await as_it_last_ran(self._database, id_of(request.name))
        return await importing.import_corrections(
            self._database, id_of(request.name), job, request.corrections
        )

    async def KeepFiles(self, request: pb.KeepFilesRequest) -> pb.KeepFilesResponse:
        job = await as_last_shown(self._database, self._peers, request.name, None)
        if request.release:
            return pb.KeepFilesResponse(files=await self._database.write(keeping.release, job, request.files))
        return pb.KeepFilesResponse(files=await keeping.keep(self._database, job, request.files))

    async def RenameTerm(self, request: pb.RenameTermRequest) -> pb.RenameTermResponse:
        return await rename(self._database, (await self._prepare(request)).job, request)

    async def _prepare(self, request: Any) -> Prepared:
        return await prepare(self._database, self._peers, request.name, _definition_in(request))

    async def _as_last_shown(self, request: Any) -> Job:
        return await as_last_shown(self._database, self._peers, request.name, _definition_in(request))


def _definition_in(request: Any) -> pb.Definition | None:
    return request.definition if request.HasField("definition") else None
