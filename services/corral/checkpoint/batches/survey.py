"""Works out where chunks stand from what is stored. It calls no model, and every command is built on it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlmodel import Session

from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import find_rows
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.job import Hashes, Job, JobStage, Source, Task, text_of
from corral.checkpoint.batches.ladder import Choice, Ladder, Reach, Rung, climb
from corral.checkpoint.batches.memory import Findings, Memory, Place, choice_row, keep_findings
from corral.common.database import Database, storable
from corral.common.jsontext import to_json

PENDING, OK = pb.CHUNK_STATE_PENDING, pb.CHUNK_STATE_OK
FLAGGED, CORRECTED = pb.CHUNK_STATE_FLAGGED, pb.CHUNK_STATE_CORRECTED


@dataclass(slots=True)
class Climb:
    """A step whose status row could not be trusted, so that its stored answers were judged."""

    ladder: Ladder
    choice: Choice
    rungs: list[Rung]
    accepted: Rung | None
    reach: Reach = field(init=False)

    @property
    def keys(self) -> list[str]:
        return [rung.key for rung in (*self.rungs, self.accepted) if rung]


@dataclass(slots=True)
class Step:
    """One stage of one chunk."""

    stage: JobStage
    source: Source
    state: pb.ChunkState.ValueType = PENDING
    text: str = ""
    reason: str = ""
    task: Task | None = None
    """Nothing for a step that a person corrected, or whose record is blank."""
    row: Any = None
    """Its correction, else its status row, trusted or not."""
    climb: Climb | None = None

    @property
    def place(self) -> Place:
        return self.source.id, self.stage.name


@dataclass(slots=True)
class Outcome:
    chunk: Chunk
    sources: list[Source]
    steps: list[Step] = field(default_factory=list)
    """Up to the first that is flagged or pending."""
    corrections: list[Place] = field(default_factory=list)

    @property
    def last(self) -> Step:
        return self.steps[-1]

    @property
    def wanted(self) -> Rung | None:
        """The call that a pending chunk needs next."""
        step = self.last
        return step.climb.reach.rung if step.climb and step.state == PENDING else None

    @property
    def outputs(self) -> dict[str, str]:
        return {step.stage.name: step.text for step in self.steps if step.state in (OK, CORRECTED)}


def is_trusted(row: Any, hashes: Hashes) -> bool:
    return (row.content, row.wire, row.verdict) == hashes


def survey(
    session: Session, job: Job, chunks: Sequence[Chunk], *, trusting: bool = True
) -> tuple[list[Outcome], Findings]:
    outcomes = [Outcome(chunk, job.sources(chunk.fields)) for chunk in chunks]
    memory = Memory(session, job.id, {source.id for outcome in outcomes for source in outcome.sources})
    findings = Findings()
    under_way = [(outcome, _first_stage(job, outcome, memory)) for outcome in outcomes]
    for index, stage in enumerate(job.stages):
        steps = [
            _add_step(job, outcome, index, memory, trusting) for outcome, first in under_way if first <= index
        ]
        climbs = [(step, step.task, step.climb) for step in steps if step.task and step.climb]
        answers = find_rows(session, {key for _, _, its in climbs for key in its.keys})
        for step, task, its in climbs:
            judge = partial(stage.verdict_on, source=step.source, task=task)
            its.reach = climb(its.rungs, its.accepted, answers, judge)
            if its.reach.answer is not None:
                _settle(job, step, task, its, findings)
        under_way = [(o, first) for o, first in under_way if not o.steps or o.last.state in (OK, CORRECTED)]
    return outcomes, findings


def _first_stage(job: Job, outcome: Outcome, memory: Memory) -> int:
    """A correction makes the stages before it needless, unless something still reads their output."""
    if not memory.corrections:
        return 0
    places = [(source.id, stage.name) for source, stage in zip(outcome.sources, job.stages, strict=True)]
    outcome.corrections = [place for place in places if place in memory.corrections]
    if job.records or not outcome.corrections:  # a record's output has every stage's text
        return 0
    first = places.index(outcome.corrections[-1])
    earlier = {stage.name for stage in job.stages[:first]}
    return 0 if any(earlier & stage.prompts.names("stage") for stage in job.stages[first + 1 :]) else first


def _add_step(job: Job, outcome: Outcome, index: int, memory: Memory, trusting: bool) -> Step:
    step = Step(job.stages[index], outcome.sources[index])
    place = step.place
    if correction := memory.corrections.get(place):
        step.state, step.text, step.row = CORRECTED, correction.text, correction
    elif not step.source.text:
        step.state = OK
    else:
        step.task = step.stage.task(step.source, outcome.chunk.fields, outcome.outputs)
        row = step.row = memory.statuses.get(place)
        is_current = row is not None and row.floor == memory.choice(place, row.request).floor
        if trusting and row is not None and is_current and is_trusted(row, step.task.hashes):
            step.state, step.reason = FLAGGED if row.reason else OK, row.reason
            step.text = row.text
        else:
            ladder = Ladder(job.team, step.stage, step.task)
            choice = memory.choice(place, ladder.request)
            step.climb = Climb(ladder, choice, ladder.rungs(choice.floor), ladder.accepted(choice))
    outcome.steps.append(step)
    return step


def _settle(job: Job, step: Step, task: Task, its: Climb, findings: Findings) -> None:
    rung, answer = its.reach.rung, its.reach.answer
    assert answer is not None
    step.reason = storable(its.reach.verdict)
    step.state, step.text = (FLAGGED, "") if step.reason else (OK, text_of(answer, step.source))
    findings.statuses.append(
        {
            "batch": job.id,
            "source": step.source.id,
            "stage": step.stage.name,
            **task.hashes._asdict(),
            "request": its.ladder.request,
            "floor": its.choice.floor,
            "answer": rung.key,
            "reason": step.reason,
            "recipe": step.stage.recipe.id,
            "terms_json": to_json([(term.source, term.line) for term in task.terms]),
            "num_predict": task.num_predict,
            "text": step.text,
        }
    )
    would_be_taken = its.accepted or its.rungs[0]
    if step.state == OK and rung.key != would_be_taken.key:
        choice = Choice(its.choice.floor, rung.key, rung.call.attempt)
        findings.choices.append(choice_row(job.id, step.place, its.ladder.request, choice))


async def survey_page(
    database: Database, job: Job, chunks: Sequence[Chunk], *, keep: bool = False, trusting: bool = True
) -> list[Outcome]:
    outcomes, findings = await database.read(survey, job, chunks, trusting=trusting)
    if keep and findings.statuses:
        await database.write(keep_findings, findings)
    return outcomes


async def survey_files(
    database: Database, job: Job, files: Sequence[pb.SourceFile], *, keep: bool = False, trusting: bool = True
) -> AsyncIterator[list[Outcome]]:
    async for chunks in read_chunks(database, job, files):
        yield await survey_page(database, job, chunks, keep=keep, trusting=trusting)


def describe(outcome: Outcome, *, text: bool, records: bool = False) -> pb.Chunk:
    chunk, last = outcome.chunk, outcome.last
    described = pb.Chunk(
        file=chunk.file, number=chunk.number, state=last.state, stage=last.stage.name, reason=last.reason
    )
    if text:
        described.before, described.source, described.after = (
            chunk.before,
            outcome.sources[-1].text,
            chunk.after,
        )
        described.output = last.text
        described.outputs.update(outcome.outputs if records else {})
    return described
