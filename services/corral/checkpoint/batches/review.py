"""Shows a chunk's attempts, and rejects its answer."""

from collections.abc import Iterator
from typing import Any

from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import find_rows, provenance
from corral.checkpoint.batches.addresses import chunks_at
from corral.checkpoint.batches.attempts import Attempts, Choice
from corral.checkpoint.batches.describing import with_texts
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.memory import choice_row, keep_rerolls
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, OK, PENDING, Outcome, Step
from corral.checkpoint.batches.stages import text_of
from corral.checkpoint.batches.survey import survey_files, survey_page
from corral.common.database import Database
from corral.common.errors import conflict, invalid
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import to_json
from corral.inference.ollama_chat import message_body


async def show(database: Database, job: Job, address: pb.ChunkAddress) -> pb.ShowChunkResponse:
    (outcome,) = await survey_page(database, job, await chunks_at(database, job, [address]), trusting=False)
    (chunk,) = await database.read(with_texts, job, [outcome], paragraphs=True)
    traces: list[pb.StageTrace] = [
        await run_checks(_trace, *each, via=database.read) for each in _steps_in(outcome)
    ]
    return pb.ShowChunkResponse(chunk=chunk, stages=traces)


def _steps_in(outcome: Outcome, part: str = "") -> Iterator[tuple[Outcome, Step, str]]:
    yield from ((outcome, step, part) for step in outcome.steps)
    for number, each in enumerate(outcome.parts, 1):
        yield from _steps_in(each, f"{part}.{number}".lstrip("."))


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
    await database.write(keep_rerolls, [row for of_chunk in rows.values() for row in of_chunk])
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
        each.key in seen for each in step.attempts.starting_at(_floor_after(step.attempts, step))
    ):
        return "at temperature 0 the model would say the same; raise it, or name `escalate_to`"
    return ""


def _floor_after(attempts: Attempts, step: Step) -> int:
    """Past every attempt that the chunk could have been given so far."""
    used = [*attempts.planned, *([step.progress.attempt] if step.progress else [])]
    return max(attempts.choice.floor, *(each.call.attempt for each in used)) + 1


def _with_next_floor(job: Job, step: Step) -> dict[str, Any]:
    assert step.attempts
    return choice_row(job.id, step.place, step.attempts.request, Choice(_floor_after(step.attempts, step)))


def _trace(session: Session, outcome: Outcome, step: Step, part: str) -> pb.StageTrace:
    stage = step.stage
    is_required = bool(step.task and step.task.structure and step.task.structure.is_required)
    trace = pb.StageTrace(
        name=stage.name,
        part=part,
        state=step.state,
        output=step.result.text,
        wire_json=stage.wire.json,
        verdict_json=stage.verdicts[is_required].json,
    )
    if times := [each.created_at for each in outcome.corrections.get(stage.name, ())]:
        trace.corrected_at.FromDatetime(max(times))
    if step.task is None or step.attempts is None or step.progress is None:
        return trace
    trace.messages_json = to_json([message_body(message) for message in step.task.messages])
    # The answer in its status row may be to an earlier request, such as one for another digest.
    tasks = {step.row.answer: step.task} if step.row else {}
    for attempts in filter(None, (step.unmarked, step.attempts)):
        numbers = range(_floor_after(attempts, step))
        tasks |= {each.key: attempts.task for number in numbers for each in attempts.numbered(number)}
    for row in sorted(find_rows(session, tasks).values(), key=lambda row: row.created_at):
        trace.attempts.add(
            number=row.attempt,
            text=text_of(row, step.source),
            verdict=stage.judge_answer(row, tasks[row.key]).verdict,
            accepted=step.state == OK
            and row.key == step.progress.attempt.key
            and not step.progress.is_substitute,
            key=row.key,
            created_at=row.created_at,
            **provenance(row._mapping),
        )
    return trace
