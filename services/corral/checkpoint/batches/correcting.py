"""Puts a person's text in place of a chunk's, or takes it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sqlmodel import Session

from corral.api.batches import tags
from corral.api.batches.paragraphs import Span
from corral.api.batches.parts import MAX_PART_CHARS, clean_text
from corral.api.errors import Code, CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.addresses import chunks_at
from corral.checkpoint.batches.chunks import Chunk, read_chunks
from corral.checkpoint.batches.corrections import BY_HASH, Correction, RecordMoves
from corral.checkpoint.batches.describing import with_texts
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.layout import spread_over
from corral.checkpoint.batches.outcomes import FLAGGED, Outcome
from corral.checkpoint.batches.overlay import present_source
from corral.checkpoint.batches.stages import JobStage
from corral.checkpoint.batches.stored_batches import LastRun
from corral.checkpoint.batches.survey import survey_page
from corral.checkpoint.batches.texts import FileText
from corral.common.database import Database
from corral.common.errors import invalid, not_found, too_large
from corral.common.json_schema.scheduling import run_checks

_MOST_TWINS_NAMED = 1000


@dataclass
class _Change:
    removed: list[Correction] = field(default_factory=list)
    added: list[Correction] = field(default_factory=list)


async def correct(database: Database, job: Job, request: pb.CorrectChunkRequest) -> pb.Chunk:
    (outcome,) = await survey_page(database, job, await chunks_at(database, job, [request.chunk]))
    chunk = outcome.chunk
    if request.revision not in ("", outcome.revision):
        raise _changed_meanwhile(chunk)
    usual = outcome.last.stage if chunk.within is None and outcome.last.state == FLAGGED else job.stages[-1]
    stage = job.stage_named(request.stage) if request.stage else usual
    text = "" if request.remove or request.confirm else await _checked_text(request.text, stage)
    span = _span_of(outcome, job, request.paragraph)
    change = _change_for(job, outcome, stage, span, text, confirm=request.confirm)
    twins = [] if request.here_only and chunk.within else await _twins_of(database, job, outcome, stage)
    for twin in twins if chunk.within else ():
        shift = twin.chunk.start - chunk.start
        its = _change_for(job, twin, stage, (span[0] + shift, span[1] + shift), text, confirm=request.confirm)
        change.removed += its.removed
        change.added += its.added
    # Until the next run, an edited record's correction is stored under the record's old hash.
    moved, superseded = job.record_moves
    change.removed += [moved[each] for each in change.removed if moved.get(each) in superseded]
    await database.write(_store, job, outcome, change)
    job.record_moves = RecordMoves({new: old for new, old in moved.items() if new not in change.removed})
    job.relocated = {
        name: [c for c in each if c not in change.removed] + [c for c in change.added if c.file == name]
        for name, each in job.relocated.items()
    }
    outcomes = await survey_page(database, job, await chunks_at(database, job, [request.chunk]))
    (described,) = await database.read(with_texts, job, outcomes, paragraphs=True)
    described.twins.extend(
        pb.ChunkAddress(file=t.chunk.file, number=t.chunk.number) for t in twins[:_MOST_TWINS_NAMED]
    )
    return described


def _changed_meanwhile(chunk: Chunk) -> CorralError:
    return CorralError(Code.ABORTED, f"{chunk.address} has changed since you read it; look at it again.")


async def _checked_text(written: str, stage: JobStage) -> str:
    if not (text := clean_text(written).strip()):
        raise invalid("The correction is empty; give the text that should stand.")
    if len(text) > MAX_PART_CHARS:
        raise too_large(f"The correction is over {MAX_PART_CHARS:,} characters long; it is for one chunk.")
    if stage.schema and (problem := await run_checks(stage.schema.problem, text)):
        raise invalid(f"The correction breaks the schema of {stage.name}: {problem}.")
    return text


def _span_of(outcome: Outcome, job: Job, paragraph: int) -> Span:
    chunk = outcome.chunk
    if not paragraph:
        return (chunk.start, chunk.end) if chunk.within else (BY_HASH, BY_HASH)
    pieces = outcome.pieces(job.stages[-1]) if chunk.within else []
    if not 1 <= paragraph <= len(pieces):
        raise not_found(f"{chunk.address} has no paragraph {paragraph}; it has {len(pieces)}.")
    return pieces[paragraph - 1].start, pieces[paragraph - 1].end


def _change_for(
    job: Job, outcome: Outcome, stage: JobStage, span: Span, text: str, *, confirm: bool
) -> _Change:
    """With no text, it takes the corrections back."""
    chunk, file = outcome.chunk, outcome.chunk.within
    standing = outcome.used_corrections if confirm else outcome.corrections.get(stage.name, [])
    old = [each for each in standing if not each.kept and (file is None or each.overlaps(*span))]
    if not (old or text):
        raise not_found(f"{chunk.address} has no correction{f' in {stage.name}' * (not confirm)}.")
    if confirm:
        now = datetime.now(UTC)
        confirmed = [replace(c, source_text=present_source(job, outcome, c), created_at=now) for c in old]
        return _Change(old, confirmed)
    if not text:
        return _Change(old)
    if file is None:
        source = outcome.sources[stage.index]
        return _Change(old, [Correction(chunk.file, BY_HASH, 0, stage.name, source.text, text, id=source.id)])
    if problem := markup_problem(file, span, text, stage):
        raise invalid(f"The correction of {chunk.address} {problem}.")
    spread = spread_over(file, span, text) if stage.may_keep_structure else [(*span, text)]
    return _Change(
        old, [Correction(file.name, a, b - a, stage.name, file.text[a:b], each) for a, b, each in spread]
    )


def markup_problem(file: FileText, span: Span, text: str, stage: JobStage) -> str:
    """In a file with structure, each paragraph goes into an element of its own."""
    if not (file.is_tagged and stage.may_keep_structure):
        return ""
    sources, texts = [file.text[start:end] for start, end in file.paragraphs(*span)], file.split(text)
    if len(sources) != len(texts):
        return f"has {len(texts)} paragraphs, and its source {len(sources)}; set them apart by blank lines"
    problems = (tags.correction_problem(*pair) for pair in zip(sources, texts, strict=True))
    return next(filter(None, problems), "")


async def _twins_of(database: Database, job: Job, outcome: Outcome, stage: JobStage) -> list[Outcome]:
    """Other chunks with the same source, but for those that a person has corrected in another way."""
    chunk, found = outcome.chunk, []
    async for chunks in read_chunks(database, job, job.definition.files):
        found += [
            each
            for each in chunks
            if all(each.fields[name] == chunk.fields[name] for name in stage.fields)
            and (each.within is None) == (chunk.within is None)
            and each.address != chunk.address
        ]
    twins = await survey_page(database, job, found if chunk.within else found[:_MOST_TWINS_NAMED])
    return [each for each in twins if _own_texts(each) == _own_texts(outcome) or not chunk.within]


def _own_texts(outcome: Outcome) -> list[tuple[str, str, bool]]:
    return [(each.stage, each.text, each.kept) for each in outcome.used_corrections]


def _store(session: Session, job: Job, read: Outcome, change: _Change) -> None:
    """Refuses if a run or another correction has come in since the chunk was read."""
    last, chunk = LastRun.read(session, job.id, lock=True), read.chunk
    if chunk.within and chunk.file not in job.relocated:
        now = [
            each
            for each in corrections.of_files(session, job.id, [chunk.file])
            if each.overlaps(chunk.start, chunk.end)
        ]
        if set(now) != set(chunk.corrections) or not (last and chunk.within.file in last.definition.files):
            raise _changed_meanwhile(chunk)
    corrections.delete(session, job.id, change.removed)
    corrections.save(session, job.id, _unless_new_file(job, change.added))


def _unless_new_file(job: Job, added: Sequence[Correction]) -> list[Correction]:
    """A place counts only in the last run's text. In any other file, the next run finds it again."""
    return [replace(each, length=0) if each.file in job.relocated else each for each in added]
