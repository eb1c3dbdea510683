"""The team's stored answers."""

from corral.api.rest.store import AnswerPage, Imported, ImportRequest, Pruned, PruneRequest, StoreStats
from corral.api.v1 import checkpoint_pb2 as pb
from corral.edge.context import Services, new_router
from corral.edge.translate import to_body, to_message

router = new_router("store", prefix="/v1/store")


@router.get("")
async def get_store_stats(peers: Services) -> StoreStats:
    return to_body(StoreStats, await peers.checkpoint.GetStoreStats(pb.GetStoreStatsRequest()))


@router.get("/answers")
async def export_answers(peers: Services, after: str = "", model: str = "") -> AnswerPage:
    """The turns of agent runs keep no request, and are left out."""
    request = pb.ExportAnswersRequest(after=after, model=model)
    return to_body(AnswerPage, await peers.checkpoint.ExportAnswers(request))


@router.post("/answers")
async def import_answers(body: ImportRequest, peers: Services) -> Imported:
    """An answer that is there already stays."""
    return to_body(Imported, await peers.checkpoint.ImportAnswers(to_message(pb.ImportAnswersRequest, body)))


@router.post("/prune")
async def prune_store(body: PruneRequest, peers: Services) -> Pruned:
    """Deletes answers that no batch, as it last ran, still uses."""
    return to_body(Pruned, await peers.checkpoint.PruneStore(to_message(pb.PruneStoreRequest, body)))
