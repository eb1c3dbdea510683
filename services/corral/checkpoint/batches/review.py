"""What a person does with single chunks: look at one, reject its answer, or write their own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlmodel import Session

from corral.api.batches.parts import MAX_PART_CHARS, clean_text
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import find_rows, provenance
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.job import Job, text_of
from corral.checkpoint.batches.ladder import Choice
from corral.checkpoint.batches.memory import choice_row, drop_correction, keep_correction, keep_rerolls
from corral.checkpoint.batches.survey import (
    CORRECTED,
    FLAGGED,
    OK,
    PENDING,
    Outcome,
    Step,
    describe,
    survey_files,
    survey_page,
)
from corral.common.database import Database
from corral.common.errors import conflict, invalid, not_found, too_large
from corral.common.jsontext import to_json


async def show(database: Database, job: Job, address: pb.ChunkAddress) -> pb.ShowChunkResponse:
    (outcome,) = await _outcomes_at(database, job, [address])
    stages = [await database.read(_trace, step) for step in outcome.steps]
    return pb.ShowChunkResponse(chunk=describe(outcome, text=True, records=job.records), stages=stages)


async def reroll(database: Database, job: Job, request: pb.RerollChunksRequest) -> int:
    if not (request.chunks or request.flagged):
        raise invalid("Name the chunks to re-roll, or ask for the flagged ones.")
    stage = request.stage and job.stage_named(request.stage).name
    rows = []
    for outcome in await _outcomes_at(database, job, request.chunks):
        step = _step_of(outcome, stage)
        if objection := _why_not_again(step):
            raise conflict(f"{outcome.chunk.address} cannot be re-rolled: {objection}.")
        rows.append(_with_next_floor(job, step))
    if request.flagged:
        async for outcomes in survey_files(database, job, job.definition.files, trusting=False):
            steps = (_step_of(each, stage) for each in outcomes if each.last.state == FLAGGED)
            rows += [_with_next_floor(job, step) for step in steps if not _why_not_again(step)]
    await database.write(keep_rerolls, rows)
    return len({(row["source"], row["stage"]) for row in rows})


async def correct(database: Database, job: Job, request: pb.CorrectChunkRequest) -> pb.Chunk:
    (outcome,) = await _outcomes_at(database, job, [request.chunk])
    usual = outcome.last.stage if job.records and outcome.last.state == FLAGGED else job.stages[-1]
    stage = job.stage_named(request.stage) if request.stage else usual
    source, text = outcome.sources[job.stages.index(stage)], clean_text(request.text).strip()
    if request.remove:
        if not await database.write(drop_correction, job.id, source, stage.name):
            raise not_found(f"{outcome.chunk.address} has no correction in {stage.name}.")
    elif not text:
        raise invalid("The correction is empty; give the text that should stand.")
    elif len(text) > MAX_PART_CHARS:
        raise too_large(f"The correction is over {MAX_PART_CHARS:,} characters long; it is for one chunk.")
    elif stage.schema and (problem := stage.schema.problem(text)):
        raise invalid(f"The correction breaks the schema of {stage.name}: {problem}.")
    else:
        await database.write(keep_correction, job.id, source, stage.name, text)
    (outcome,) = await survey_page(database, job, [outcome.chunk])
    return describe(outcome, text=True, records=job.records)


async def _outcomes_at(database: Database, job: Job, addresses: Sequence[pb.ChunkAddress]) -> list[Outcome]:
    numbers: dict[str, set[int]] = defaultdict(set)
    for address in addresses:
        file, *others = job.files_like([address.file] if address.file else [])
        if others:
            raise invalid(f"Say which file is meant, as in {file.name}:{address.number}.")
        numbers[file.name].add(address.number)
    found: list[Chunk] = []
    async for chunks in read_chunks(database, job, [f for f in job.definition.files if f.name in numbers]):
        found += [chunk for chunk in chunks if chunk.number in numbers[chunk.file]]
    for chunk in found:
        numbers[chunk.file].remove(chunk.number)
    for name, missing in numbers.items():
        if missing:
            raise not_found(f"{name} has no chunk {min(missing)}; they are numbered from 1.")
    return await survey_page(database, job, found, trusting=False)


def _step_of(outcome: Outcome, stage: str) -> Step:
    """The last that it reached, if it has not come as far as the named one."""
    return next((step for step in outcome.steps if step.stage.name == stage), outcome.last)


def _why_not_again(step: Step) -> str:
    if step.state == CORRECTED:
        return "it has a correction; remove that first"
    if step.state == PENDING or step.climb is None:
        return f"it has no answer in {step.stage.name}"
    seen = {step.climb.reach.rung.key} if step.state == OK else set(step.climb.keys)
    if all(rung.key in seen for rung in step.climb.ladder.rungs(_floor_after(step))):
        return "at temperature 0 the model would say the same; raise it, or name `escalate_to`"
    return ""


def _floor_after(step: Step) -> int:
    """Past every attempt that the chunk could have been given so far."""
    assert step.climb
    attempts = [rung.call.attempt for rung in (*step.climb.rungs, step.climb.reach.rung)]
    return max(step.climb.choice.floor, *attempts) + 1


def _with_next_floor(job: Job, step: Step) -> dict[str, Any]:
    assert step.climb
    return choice_row(job.id, step.place, step.climb.ladder.request, Choice(_floor_after(step)))


def _trace(session: Session, step: Step) -> pb.StageTrace:
    stage = step.stage
    trace = pb.StageTrace(
        name=stage.name,
        state=step.state,
        output=step.text,
        wire_json=stage.wire.json,
        verdict_json=stage.verdict.json,
    )
    if step.state == CORRECTED:
        trace.corrected_at.FromDatetime(step.row.created_at)
    if step.task and step.climb:
        trace.messages_json = to_json(step.task.messages)
        keys = [rung.key for attempt in range(_floor_after(step)) for rung in step.climb.ladder.at(attempt)]
        for row in sorted(find_rows(session, keys).values(), key=lambda row: row.created_at):
            trace.attempts.add(
                number=row.attempt,
                text=text_of(row, step.source),
                verdict=stage.verdict_on(row, step.source, step.task),
                accepted=step.state == OK and row.key == step.climb.reach.rung.key,
                key=row.key,
                created_at=row.created_at,
                **provenance(row._mapping),
            )
    return trace
