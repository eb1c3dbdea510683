"""Deletes a team's answers, but for those that a batch still uses."""

import math
from collections.abc import Set
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import ANSWERS
from corral.checkpoint.batches.outcomes import PENDING
from corral.checkpoint.batches.parts import drop_abandoned_parts
from corral.checkpoint.batches.statuses import drop_statuses_without_answer
from corral.checkpoint.batches.stored_batches import as_it_last_ran, batches_of
from corral.checkpoint.batches.survey import survey_files
from corral.checkpoint.upkeep import belongs_to
from corral.common.database import Database
from corral.common.errors import invalid
from corral.common.sql import delete_among

_MAX_DAYS = 36_500


async def prune(database: Database, team: str, request: pb.PruneStoreRequest) -> pb.PruneStoreResponse:
    cutoff = _cutoff(request)  # first, so that what a running batch stores meanwhile is safe
    batches = await database.read(batches_of, team)
    used = {key for batch in batches for key in await _keys_used_by(database, batch)}
    pruned, after = pb.PruneStoreResponse(), ""
    while page := await database.read(_candidates, team, request, cutoff, after):
        unused, after = page.keys() - used, next(reversed(page))
        pruned.deleted += len(unused)
        pruned.in_use += len(page) - len(unused)
        pruned.host_seconds += sum(page[key] for key in unused)
        if not request.dry_run:
            await database.write(_delete_answers, unused)
    if not request.dry_run:
        await database.write(drop_statuses_without_answer, batches)
        await database.write(drop_abandoned_parts, team, batches)
    return pruned


async def _keys_used_by(database: Database, batch: str) -> set[str]:
    """Failed attempts too, or the next run would pay for them again."""
    keys: set[str] = set()
    if job := await as_it_last_ran(database, batch):
        async for outcomes in survey_files(database, job, job.definition.files, trusting=False):
            for step in (step for outcome in outcomes for each in outcome.walk() for step in each.steps):
                keys.update(key for each in (step.attempts, step.unmarked) if each for key in each.keys)
                if step.row and step.state == PENDING:  # its earlier text can still be read
                    keys.add(step.row.answer)
    return keys


def _cutoff(request: pb.PruneStoreRequest) -> datetime:
    if math.isnan(request.unused_days) or request.unused_days < 0:
        raise invalid("The number of days must be 0 or more.")
    return datetime.now(UTC) - timedelta(days=min(request.unused_days, _MAX_DAYS))


def _candidates(
    session: Session, team: str, request: pb.PruneStoreRequest, cutoff: datetime, after: str
) -> dict[str, float]:
    """The next page of keys that meet the request's conditions, in order, with their host seconds."""
    query = sa.select(ANSWERS.c.key, ANSWERS.c.host_seconds).where(
        *belongs_to(team, request.model), ANSWERS.c.used_at < cutoff, ANSWERS.c.key > after
    )
    rows = session.connection().execute(query.order_by(ANSWERS.c.key).limit(5000))
    return {row.key: row.host_seconds for row in rows}


def _delete_answers(session: Session, unused: Set[str]) -> None:
    delete_among(session, ANSWERS.delete(), ANSWERS.c.key, unused)
