"""Shows a chunk's prompts, and each attempt with its verdict."""

from collections.abc import Iterator

from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import find_rows, provenance
from corral.checkpoint.batches.addresses import chunks_at
from corral.checkpoint.batches.describing import with_texts
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.outcomes import OK, Outcome, Step
from corral.checkpoint.batches.rerolls import floor_after
from corral.checkpoint.batches.stages import text_of
from corral.checkpoint.batches.survey import survey_page
from corral.common.database import Database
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
        numbers = range(floor_after(attempts, step))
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
