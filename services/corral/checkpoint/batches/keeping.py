"""Freezes the text of finished files, paragraph by paragraph, so that only new text costs a call."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from sqlmodel import Session

from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.corrections import BY_HASH, CORRECTIONS, Correction
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import CORRECTED, OK, Outcome
from corral.checkpoint.batches.stored_batches import LastRun
from corral.checkpoint.batches.survey import survey_files
from corral.common.database import Database
from corral.common.errors import conflict
from corral.common.sql import delete_among


async def keep(database: Database, job: Job, patterns: Sequence[str]) -> list[str]:
    files, unfinished = job.files_like(patterns), dict[str, str]()
    async for outcomes in survey_files(database, job, files):
        unfinished |= {
            each.chunk.file: each.chunk.address for each in outcomes if each.state not in (OK, CORRECTED)
        }
    if unfinished and patterns:
        raise conflict(
            f"{next(iter(unfinished.values()))} is pending or flagged; finish its file before keeping it."
        )
    finished = [file for file in files if file.name not in unfinished]
    async for outcomes in survey_files(database, job, finished):
        await database.write(_store, job, [kept for each in outcomes for kept in _texts_to_keep(job, each)])
    return [file.name for file in finished]


def _texts_to_keep(job: Job, outcome: Outcome) -> Iterator[Correction]:
    file = outcome.chunk.file
    if outcome.chunk.within is None:
        for step in (each for each in outcome.steps if each.task):
            source = step.source
            yield Correction(
                file, BY_HASH, 0, step.stage.name, source.text, step.result.text, True, source.id
            )
        return
    for piece in outcome.pieces(job.stages[-1]):
        if piece.correction is None and piece.state == OK:
            yield Correction(file, piece.start, len(piece.source), "", piece.source, piece.text, kept=True)


def _store(session: Session, job: Job, kept: Sequence[Correction]) -> None:
    last = LastRun.read(session, job.id, lock=True)
    if last is None or last.definition.files != job.definition.files:
        raise conflict("A run of the batch has started meanwhile; keep the files again when it has ended.")
    taken = {
        each.key for each in corrections.with_ids(session, job.id, [c.id for c in kept if c.start == BY_HASH])
    }
    corrections.save(session, job.id, [each for each in kept if each.key not in taken])


def release(session: Session, job: Job, patterns: Sequence[str]) -> list[str]:
    """With no pattern, also the text of files that have left the batch."""
    is_kept = (CORRECTIONS.c.batch == job.id) & CORRECTIONS.c.kept
    names = set(
        session.connection().execute(sa.select(CORRECTIONS.c.file).where(is_kept).distinct()).scalars()
    )
    names &= {file.name for file in job.files_like(patterns)} if patterns else names
    delete_among(session, CORRECTIONS.delete().where(is_kept), CORRECTIONS.c.file, names)
    return sorted(names)
