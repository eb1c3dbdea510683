"""Rejects a chunk's answer, so that the next run asks again."""

from typing import Any

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.addresses import chunks_at
from corral.checkpoint.batches.attempts import Attempts, Choice
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, OK, PENDING, Outcome, Step
from corral.checkpoint.batches.statuses import choice_row, save_rerolls
from corral.checkpoint.batches.survey import survey_files, survey_page
from corral.common.database import Database
from corral.common.errors import conflict, invalid


async def reroll(database: Database, job: Job, request: pb.RerollChunksRequest) -> int:
    if not (request.chunks or request.flagged):
        raise invalid("Name the chunks to re-roll, or ask for the flagged ones.")
    stage = request.stage and job.stage_named(request.stage).name
    rows: dict[str, list[dict[str, Any]]] = {}
    for outcome in await survey_page(
        database, job, await chunks_at(database, job, request.chunks), trusting=False
    ):
        steps = _steps_to_reject(outcome, stage)
        if all(map(_why_not_again, steps)):
            raise conflict(f"{outcome.chunk.address} cannot be re-rolled: {_why_not_again(steps[0])}.")
        rows[outcome.sources[-1].id] = [
            _with_next_floor(job, step) for step in steps if not _why_not_again(step)
        ]
    if request.flagged:
        async for outcomes in survey_files(database, job, job.definition.files, trusting=False):
            for outcome in (each for each in outcomes if each.worst.state == FLAGGED):
                if steps := [step for step in _steps_to_reject(outcome, stage) if not _why_not_again(step)]:
                    rows[outcome.sources[-1].id] = [_with_next_floor(job, step) for step in steps]
    await database.write(save_rerolls, [row for of_chunk in rows.values() for row in of_chunk])
    return len(rows)


def _steps_to_reject(outcome: Outcome, stage: str) -> list[Step]:
    """Of its flagged parts, else of all. A part that has not come as far as the stage gives its last step."""
    leaves = [leaf for leaf in outcome.leaves if leaf.last.state == FLAGGED] or outcome.leaves
    return [next((step for step in leaf.steps if step.stage.name == stage), leaf.last) for leaf in leaves]


def _why_not_again(step: Step) -> str:
    if step.state == CORRECTED:
        return "it has a correction, or its file is kept; remove or release that first"
    if step.state == PENDING or step.attempts is None or step.progress is None:
        return f"it has no answer in {step.stage.name}"
    seen = {step.progress.attempt.key} if step.state == OK else set(step.attempts.keys)
    if not step.progress.is_substitute and all(
        each.key in seen for each in step.attempts.starting_at(floor_after(step.attempts, step))
    ):
        return "at temperature 0 the model would say the same; raise it, or name `escalate_to`"
    return ""


def floor_after(attempts: Attempts, step: Step) -> int:
    """Past every attempt that the chunk could have been given so far."""
    used = [*attempts.planned, *([step.progress.attempt] if step.progress else [])]
    return max(attempts.choice.floor, *(each.call.attempt for each in used)) + 1


def _with_next_floor(job: Job, step: Step) -> dict[str, Any]:
    assert step.attempts
    return choice_row(job.id, step.place, step.attempts.request, Choice(floor_after(step.attempts, step)))
