"""Works out where chunks stand from what is stored. It calls no model, and every command is built on it."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
from sqlmodel import Session

from corral.api.batches.paragraphs import joined
from corral.api.batches.tags import prose_of
from corral.api.batches.templates import TEXT_FIELD
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.answers import find_rows
from corral.checkpoint.batches import marks
from corral.checkpoint.batches.attempts import Attempts, Choice
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.layout import Layout, has_markup
from corral.checkpoint.batches.outcomes import CORRECTED, FLAGGED, OK, Outcome, Step
from corral.checkpoint.batches.overlay import apply_corrections, gaps_around_spans, is_covered
from corral.checkpoint.batches.stages import Hashes, JobStage, StageText, Structure, Task, as_sent
from corral.checkpoint.batches.statuses import NewRows, StoredState, choice_row, save_new_rows
from corral.common.database import Database, storable
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import to_json

Substitutes = Callable[[Outcome, Step, StoredState], Choice | None]
"""Gives what stands for the answer to a step's request, in place of what is stored."""


def is_trusted(row: Any, hashes: Hashes) -> bool:
    return (row.content, row.wire, row.verdict) == hashes


def survey(
    session: Session,
    job: Job,
    chunks: Sequence[Chunk],
    *,
    trusting: bool = True,
    substitutes: Substitutes | None = None,
) -> tuple[list[Outcome], NewRows]:
    new_rows = NewRows()
    outcomes = level = [Outcome(chunk, job.sources(chunk)) for chunk in chunks]
    while level:
        _StageWalk(session, job, level, new_rows, trusting, substitutes).run()
        level = [part for outcome in level for part in outcome.parts]
    return outcomes, new_rows


class _StageWalk:
    """Takes some chunks through the stages together, so that each stage reads their answers at once."""

    def __init__(
        self,
        session: Session,
        job: Job,
        outcomes: Sequence[Outcome],
        new_rows: NewRows,
        trusting: bool,
        substitutes: Substitutes | None,
    ) -> None:
        self._session, self._job, self._outcomes = session, job, outcomes
        self._new_rows, self._trusting, self._substitutes = new_rows, trusting, substitutes
        self._stored = StoredState(
            session, job.id, {source.id for each in outcomes for source in each.sources}
        )
        settings = job.settings
        self._is_translation = bool(settings.language) or settings.bilingual
        self._asks_for_structure = any(stage.gates.structure for stage in settings.stages)

    def run(self) -> None:
        apply_corrections(self._session, self._job, self._outcomes)
        under_way = [
            (outcome, self._first_stage(outcome)) for outcome in self._outcomes if self._begin(outcome)
        ]
        for stage in self._job.stages:
            begun = [outcome for outcome, first in under_way if first <= stage.index]
            steps = [self._add_step(outcome, stage) for outcome in begun]
            keys = {
                key for step in steps for each in (step.attempts, step.unmarked) if each for key in each.keys
            }
            answers = find_rows(self._session, keys)
            for outcome, step in zip(begun, steps, strict=True):
                if step.attempts:
                    self._judge(outcome, step, step.attempts, answers)
                self._finish(outcome, step)
            under_way = [(each, first) for each, first in under_way if not each.steps or each.last.is_done]

    def _begin(self, outcome: Outcome) -> bool:
        """False if it has to be done in parts from the start."""
        chunk, stages = outcome.chunk, self._job.stages
        if chunk.within is None:
            return True
        is_needed = stages[-1].may_keep_structure and (self._is_translation or has_markup(chunk))
        outcome.needs_structure = is_needed or self._asks_for_structure
        if outcome.needs_structure or outcome.corrections:
            outcome.layout = Layout(chunk)
        if outcome.corrections:
            # Corrections of some paragraphs can be put only into an answer that has the source's paragraphs.
            corrected = (stage for stage in stages if stage.name in outcome.corrections)
            outcome.needs_structure |= not all(is_covered(outcome, stage) for stage in corrected)
            if gaps := gaps_around_spans(outcome, stages):
                self._split(outcome, chunk.cut_at(gaps))
        return not outcome.parts

    def _split(self, outcome: Outcome, chunks: Sequence[Chunk]) -> None:
        outcome.parts = [Outcome(chunk, self._job.sources(chunk)) for chunk in chunks]

    def _first_stage(self, outcome: Outcome) -> int:
        """Corrections make the stages before theirs needless, unless something still reads their output."""
        stages = self._job.stages
        # A record's output has every stage's text.
        if not outcome.corrections or outcome.chunk.within is None:
            return 0
        first = max((stage.index for stage in stages if is_covered(outcome, stage)), default=0)
        earlier = {stage.name for stage in stages[:first]}
        return 0 if any(earlier & stage.prompts.names("stage") for stage in stages[first + 1 :]) else first

    def _add_step(self, outcome: Outcome, stage: JobStage) -> Step:
        step = Step(stage, outcome.sources[stage.index])
        structure = self._structure(outcome, stage) if outcome.needs_structure else None
        if outcome.corrections and is_covered(outcome, stage):
            step.state = CORRECTED
        elif structure and not structure.layout.shown:
            paragraphs = [each.source for each in structure.layout.paragraphs]
            step.state, step.answer = OK, StageText(outcome.chunk.text, paragraphs)
        elif not step.source.text:
            step.state = OK
        else:
            step.task, step.row = self._task(outcome, stage, structure), self._stored.statuses.get(step.place)
            if (
                self._trusting
                and self._stored.is_current(step.place)
                and is_trusted(step.row, step.task.hashes)
            ):
                _take_status(step)
            else:
                self._find_attempts(outcome, step, step.task)
        outcome.steps.append(step)
        return step

    def _structure(self, outcome: Outcome, stage: JobStage) -> Structure | None:
        assert outcome.layout
        is_asked = stage.name in outcome.corrections or bool(stage.settings.gates.structure)
        follows_span = any(step.state == CORRECTED and not step.result.paragraphs for step in outcome.steps)
        if is_asked or (stage.may_keep_structure and not follows_span):
            return Structure(outcome.layout, is_required=is_asked or stage.stands_for_source)
        return None

    def _task(self, outcome: Outcome, stage: JobStage, structure: Structure | None) -> Task:
        chunk, source, fields = outcome.chunk, outcome.sources[stage.index], outcome.chunk.fields
        if structure and structure.is_marked:
            fields = {TEXT_FIELD: (text := marks.marked(structure.layout.shown))}
            is_markdown = chunk.within and chunk.within.is_markdown
            terms = self._job.glossary.find(prose_of(text)) if is_markdown or "<" in text else source.terms
            source = replace(source, text=text, terms=terms)
        elif chunk.within:
            fields = {TEXT_FIELD: source.text}
        earlier = {step.stage.name: as_sent(step.result, structure) for step in outcome.steps}
        values = {"field": fields, "stage": earlier, "context": self._job.context(chunk)}
        return stage.task(source, values, structure, is_record=chunk.within is None)

    def _find_attempts(self, outcome: Outcome, step: Step, task: Task) -> None:
        attempts = step.attempts = self._attempts(step, task)
        if task.structure and not attempts.choice.floor:
            unmarked = self._task(outcome, step.stage, task.structure._replace(is_marked=False))
            if unmarked.hashes.content != task.hashes.content:
                step.unmarked = self._attempts(step, unmarked)
        if self._substitutes and (choice := self._substitutes(outcome, step, self._stored)):
            attempts.follow(choice._replace(floor=attempts.choice.floor))
            self._new_rows.choices.append(
                choice_row(self._job.id, step.place, attempts.request, attempts.choice)
            )

    def _attempts(self, step: Step, task: Task) -> Attempts:
        attempts = Attempts(self._job.team, step.stage, task)
        attempts.follow(self._stored.choice(step.place, attempts.request))
        return attempts

    def _judge(self, outcome: Outcome, step: Step, attempts: Attempts, answers: Mapping[str, Any]) -> None:
        own = progress = attempts.progress(answers)
        if own.result is None and step.unmarked and not attempts.choice.split:
            if (other := step.unmarked.progress(answers)).result is not None:
                progress = other
            elif not own.verdict:  # so that a plan can say what is wrong with the answer that was there
                progress = replace(own, verdict=other.verdict)
        step.progress = progress
        if progress.result is not None:
            step.state, step.answer = OK, progress.result
        elif progress.calls_left:
            return
        else:
            step.state, step.reason = FLAGGED, storable(progress.verdict)
            step.is_split = progress.broke_structure and bool(outcome.chunk.smaller())
        self._new_rows.statuses.append(_status_row(self._job.id, step, attempts, progress.attempt.key))
        attempt, usual = own.attempt, attempts.accepted or attempts.planned[0]
        if own.result is not None and attempt.key != usual.key and not own.is_substitute:
            choice = Choice(attempts.choice.floor, attempt.key, attempt.call.attempt)
            self._new_rows.choices.append(choice_row(self._job.id, step.place, attempts.request, choice))

    def _finish(self, outcome: Outcome, step: Step) -> None:
        corrections = outcome.corrections.get(step.stage.name)
        if step.is_split:
            self._split(outcome, outcome.chunk.smaller())
        elif not step.is_done:
            return
        elif not corrections:
            step.result = step.answer
        elif outcome.layout is None:
            step.result = StageText(corrections[0].text)
        else:
            pieces = outcome.pieces_at(step.stage)
            texts = [each.text for each in pieces] if len(pieces) == len(outcome.layout.paragraphs) else None
            step.result = StageText(joined((each.source, each.text, each.after) for each in pieces), texts)


def _take_status(step: Step) -> None:
    row = step.row
    if row.reason:
        step.state, step.reason, step.is_split = FLAGGED, row.reason, row.split
    else:
        step.state = OK
        step.answer = StageText(row.text, orjson.loads(row.paragraphs_json) if row.paragraphs_json else None)


def _status_row(batch: str, step: Step, attempts: Attempts, answer: str) -> dict[str, Any]:
    task = attempts.task
    earlier_text = step.row.text if step.row and not step.is_split else ""
    return {
        "batch": batch,
        "source": step.source.id,
        "stage": step.stage.name,
        **task.hashes._asdict(),
        "request": attempts.request,
        "floor": attempts.choice.floor,
        "answer": answer,
        "reason": step.reason,
        "recipe": step.stage.recipe.id,
        "terms_json": to_json([(term.source, term.line) for term in task.terms]),
        "num_predict": task.num_predict,
        "text": earlier_text if step.reason else step.answer.text,
        "paragraphs_json": to_json(step.answer.paragraphs) if step.answer.paragraphs else "",
        "split": step.is_split,
    }


async def survey_page(
    database: Database, job: Job, chunks: Sequence[Chunk], *, keep: bool = False, trusting: bool = True
) -> list[Outcome]:
    outcomes, new_rows = await _survey(database, job, chunks, trusting=trusting)
    if keep and new_rows.statuses:
        await database.write(save_new_rows, new_rows)
    return outcomes


async def survey_files(
    database: Database, job: Job, files: Sequence[pb.SourceFile], *, keep: bool = False, trusting: bool = True
) -> AsyncIterator[list[Outcome]]:
    async for chunks in read_chunks(database, job, files):
        yield await survey_page(database, job, chunks, keep=keep, trusting=trusting)


async def survey_with(
    database: Database, job: Job, chunks: Sequence[Chunk], substitutes: Substitutes
) -> NewRows:
    """The rows that make the substitutes stand."""
    return (await _survey(database, job, chunks, trusting=False, substitutes=substitutes))[1]


async def _survey(
    database: Database, job: Job, chunks: Sequence[Chunk], **how: Any
) -> tuple[list[Outcome], NewRows]:
    return await run_checks(partial(survey, **how), job, chunks, via=database.read)
