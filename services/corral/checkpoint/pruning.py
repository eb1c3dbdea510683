"""Deletes a team's answers, but for those that a batch still uses."""

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint import upkeep
from corral.checkpoint.batches.jobs import as_it_last_ran, batches_of
from corral.checkpoint.batches.memory import drop_statuses_without_answer
from corral.checkpoint.batches.outcomes import PENDING
from corral.checkpoint.batches.parts import drop_abandoned_parts
from corral.checkpoint.batches.survey import survey_files
from corral.common.database import Database


async def prune(database: Database, team: str, request: pb.PruneStoreRequest) -> pb.PruneStoreResponse:
    cutoff = upkeep.prune_cutoff(request)  # first, so that what a running batch buys meanwhile is safe
    batches = await database.read(batches_of, team)
    used = {key for batch in batches for key in await _keys_used_by(database, batch)}
    pruned, after = pb.PruneStoreResponse(), ""
    while page := await database.read(upkeep.prune_candidates, team, request, cutoff, after):
        doomed, after = page.keys() - used, next(reversed(page))
        pruned.deleted += len(doomed)
        pruned.in_use += len(page) - len(doomed)
        pruned.host_seconds += sum(page[key] for key in doomed)
        if not request.dry_run:
            await database.write(upkeep.delete_answers, doomed)
    if not request.dry_run:
        await database.write(drop_statuses_without_answer, batches)
        await database.write(drop_abandoned_parts, team, batches)
    return pruned


async def _keys_used_by(database: Database, batch: str) -> set[str]:
    """Failed attempts too, or the next run would buy them again."""
    keys: set[str] = set()
    if job := await as_it_last_ran(database, batch):
        async for outcomes in survey_files(database, job, job.definition.files, trusting=False):
            for step in (step for outcome in outcomes for each in outcome.walk() for step in each.steps):
                keys.update(key for each in (step.attempts, step.unmarked) if each for key in each.keys)
                if step.row and step.state == PENDING:  # its earlier text can still be read
                    keys.add(step.row.answer)
    return keys
