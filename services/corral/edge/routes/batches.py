"""Batches. A request may carry the batch's definition, and else means the one that last ran."""

from fastapi import Response

from corral.api.rest import batches as rest
from corral.api.v1 import checkpoint_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.streams import event, event_stream
from corral.edge.translate import to_body, to_message

router = new_router("batches", prefix="/v1/batches")


@router.get("")
async def list_batches(peers: Services) -> rest.BatchList:
    """The last run of each batch, newest first."""
    return to_body(rest.BatchList, await peers.checkpoint.ListBatches(pb.ListBatchesRequest()))


@router.get("/{name}")
async def get_batch(name: str, peers: Services) -> rest.Batch:
    return to_body(rest.Batch, (await peers.checkpoint.GetBatch(pb.GetBatchRequest(name=name))).batch)


@router.delete("/{name}", status_code=204)
async def delete_batch(name: str, peers: Services) -> None:
    """Forgets its sources, re-rolls and corrections. Its answers stay until they are pruned."""
    await peers.checkpoint.DeleteBatch(pb.DeleteBatchRequest(name=name))


@router.post("/{name}/parts/missing")
async def find_missing_parts(name: str, body: rest.PartIds, peers: Services) -> rest.PartList:
    request = to_message(pb.FindMissingPartsRequest, body, name=name)
    return to_body(rest.PartList, await peers.checkpoint.FindMissingParts(request))


@router.post("/{name}/parts")
async def upload_parts(name: str, body: rest.Parts, peers: Services) -> rest.PartList:
    """For sources that are too large for one request, or that change little from run to run."""
    request = to_message(pb.UploadPartsRequest, body, name=name)
    return to_body(rest.PartList, await peers.checkpoint.UploadParts(request))


@router.post("/{name}/plan")
async def plan_batch(name: str, body: rest.PlanRequest, peers: Services) -> rest.Plan:
    """Where the batch stands, and what a run would cost and why. It calls no model."""
    return to_body(
        rest.Plan, await peers.checkpoint.PlanBatch(to_message(pb.PlanBatchRequest, body, name=name))
    )


@router.post("/{name}/run", status_code=202)
async def run_batch(name: str, body: rest.RunBatchRequest, peers: Services) -> rest.Batch:
    """Answers at once. The run takes the place of one that is under way."""
    request = to_message(pb.RunBatchRequest, body, name=name)
    return to_body(rest.Batch, (await peers.checkpoint.RunBatch(request)).batch)


@router.post("/{name}/cancel")
async def cancel_batch(name: str, peers: Services, run_id: str = "") -> rest.Batch:
    request = pb.CancelBatchRequest(name=name, run_id=run_id)
    return to_body(rest.Batch, (await peers.checkpoint.CancelBatch(request)).batch)


@router.get(
    "/{name}/chunks", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}}
)
async def list_chunks(
    name: str,
    peers: Services,
    file: str = "",
    state: rest.ChunkState | None = None,
    text: bool = False,
    run_id: str = "",
    paragraphs: bool = False,
) -> Response:
    """The chunks of the batch as it last ran, in order. Each `chunks` event has some."""
    wanted = {"file": file, "state": state, "text": text, "run_id": run_id, "paragraphs": paragraphs}
    request = to_message(pb.ListChunksRequest, None, name=name, **wanted)
    return await event_stream(
        peers.checkpoint.ListChunks(request),
        lambda message: event("chunks", to_body(rest.ChunkList, message).model_dump_json()),
    )


@router.post("/{name}/show")
async def show_chunk(name: str, body: rest.ShowRequest, peers: Services) -> rest.ChunkTrace:
    """A chunk's prompts, attempts, verdicts and provenance."""
    request = to_message(pb.ShowChunkRequest, body, name=name)
    return to_body(rest.ChunkTrace, await peers.checkpoint.ShowChunk(request))


@router.post("/{name}/reroll")
async def reroll_chunks(name: str, body: rest.RerollRequest, peers: Services) -> rest.Rerolled:
    """Rejects answers, so that the next run asks again with a fresh budget of attempts."""
    request = to_message(pb.RerollChunksRequest, body, name=name)
    return to_body(rest.Rerolled, await peers.checkpoint.RerollChunks(request))


@router.post("/{name}/correct")
async def correct_chunk(name: str, body: rest.CorrectRequest, peers: Services) -> rest.Chunk:
    """Puts a person's text in place of an answer. Each paragraph of it follows its source through edits."""
    request = to_message(pb.CorrectChunkRequest, body, name=name)
    return to_body(rest.Chunk, (await peers.checkpoint.CorrectChunk(request)).chunk)


@router.get("/{name}/corrections")
async def list_corrections(
    name: str, peers: Services, after: str = "", kept: bool = False
) -> rest.CorrectionPage:
    """Used or not. `kept` lists frozen text too."""
    request = to_message(pb.ListCorrectionsRequest, name=name, after=after, kept=kept)
    return to_body(rest.CorrectionPage, await peers.checkpoint.ListCorrections(request))


@router.post("/{name}/corrections")
async def import_corrections(
    name: str, body: rest.ImportCorrectionsRequest, peers: Services
) -> rest.ImportedCorrections:
    """Each goes to the paragraph that has its source, or waits for one."""
    request = to_message(pb.ImportCorrectionsRequest, body, name=name)
    return to_body(rest.ImportedCorrections, await peers.checkpoint.ImportCorrections(request))


@router.post("/{name}/keep")
async def keep_files(name: str, body: rest.KeepRequest, peers: Services) -> rest.KeptFiles:
    """Freezes the text that files had in the last run, so that no change of settings asks for it again."""
    request = to_message(pb.KeepFilesRequest, body, name=name)
    return to_body(rest.KeptFiles, await peers.checkpoint.KeepFiles(request))


@router.post("/{name}/rename")
async def rename_term(name: str, body: rest.RenameRequest, peers: Services) -> rest.Renamed:
    """Rewrites a term's target in the accepted text. Later definitions must have the new target."""
    request = to_message(pb.RenameTermRequest, body, name=name)
    return to_body(rest.Renamed, await peers.checkpoint.RenameTerm(request))
