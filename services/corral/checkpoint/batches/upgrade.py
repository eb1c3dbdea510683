"""Carries over what 0.1.0 stored for a batch, which knew chunks but no paragraphs.

Its corrections are of whole chunks. Its requests had no `details` of terms, were matched by other rules, and
had an EPUB's emphasis between stars and no other markup.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson
from sqlmodel import Session

from corral.api.batches import tags
from corral.api.batches.paragraphs import wording
from corral.api.batches.settings import Settings
from corral.api.v1.checkpoint_pb2 import SOURCE_FORMAT_TAGGED, Definition, SourceFile, Term
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.attempts import Choice
from corral.checkpoint.batches.chunks import Chunk, read_chunks, read_texts, text_chunks
from corral.checkpoint.batches.corrections import BY_HASH, CORRECTIONS, Correction
from corral.checkpoint.batches.glossary import Entry, Glossary
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.layout import Layout, spread_over
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.outcomes import Outcome, Step
from corral.checkpoint.batches.preambles import unwrapped
from corral.checkpoint.batches.stages import JobStage, Source, StageText, as_sent
from corral.checkpoint.batches.statuses import NewRows, StoredState, save_new_rows
from corral.checkpoint.batches.survey import survey_with
from corral.checkpoint.batches.texts import FileText
from corral.checkpoint.keys import fingerprint
from corral.common.database import Database

_STARS = re.compile(r"\*\*([^*\n]+)\*\*|\*([^*\n]+)\*")


def place_corrections(session: Session, batch: str, definition: Definition, settings: Settings) -> None:
    """Gives each chunk's correction to its paragraphs, in every chunk that had it."""
    if not (old := corrections.read_where(session, batch, CORRECTIONS.c.start == BY_HASH)):
        return
    by_hash: dict[str, list[Correction]] = defaultdict(list)
    for each in old:
        by_hash[each.id].append(each)
    placed, used = list[Correction](), set()
    for file in definition.files:
        for chunk in text_chunks(read_texts(session, batch, [file])[0], settings.chunk.max_chars):
            for each in by_hash.get(fingerprint(chunk.text)[:32], ()):
                used.add(each.key)
                placed += (replace(new, created_at=each.created_at) for new in _of_chunk(chunk, each))
    corrections.delete(session, batch, old)
    corrections.save(
        session, batch, placed + [replace(each, start=0) for each in old if each.key not in used]
    )


def _of_chunk(chunk: Chunk, old: Correction) -> Iterator[Correction]:
    assert chunk.within
    for start, end, text in spread_over(chunk.within, (chunk.start, chunk.end), old.text):
        yield Correction(chunk.file, start, end - start, old.stage, chunk.within.text[start:end], text)


def newly_tagged(last: Definition, new: Definition) -> set[str]:
    plain = {file.name for file in last.files if not file.format}
    return {file.name for file in new.files if file.format == SOURCE_FORMAT_TAGGED and file.name in plain}


def with_tags(correction: Correction, file: FileText) -> Correction:
    """If its source has gained only tags, it stands for the source as that is now."""
    source = file.text[correction.start : correction.end]
    if wording(source) != wording(correction.source_text):
        return correction
    return replace(correction, source_text=source, text=_stars_as_tags(correction.text, source))


def _stars_as_tags(text: str, source: str) -> str:
    names = tags.names_in(source)
    bold = [name for name in names if tags.kind_of(name) in ("b", "strong")]
    italic = [name for name in names if tags.kind_of(name) in ("i", "em")]
    if not (bold or italic):
        return text

    def as_tag(stars: re.Match[str]) -> str:
        unused, kind = (bold, "strong") if stars[1] else (italic, "em")
        name = unused.pop(0) if unused else f"{kind}{1000 + stars.start() % 9000}"
        return f"<{name}>{stars[1] or stars[2]}</{name}>"

    return _STARS.sub(as_tag, text)


async def carry_over_answers(database: Database, last: Job, job: Job) -> None:
    """Lets each accepted text stand for today's request, where nothing but corral has changed."""
    accepted, tagged = _AcceptedTexts(job), newly_tagged(last.definition, job.definition)
    old_files = {file.name: file for file in last.definition.files}
    groups: list[tuple[Sequence[SourceFile], SourceFile | None]] = [
        ([file for file in job.definition.files if file.name not in tagged], None),
        *(([file], old_files[file.name]) for file in job.definition.files if file.name in tagged),
    ]
    for files, old_file in groups:
        substitutes = accepted.of_same_chunk
        if old_file:
            substitutes = await database.read(accepted.by_paragraph, last, old_file, files[0])
        async for chunks in read_chunks(database, job, files):
            new_rows = await survey_with(database, job, chunks, substitutes)
            await database.write(save_new_rows, NewRows(choices=new_rows.choices))


class _AcceptedTexts:
    """The texts in the status rows that today's settings and glossary would have given under 0.1.0."""

    def __init__(self, job: Job) -> None:
        self._job = job
        terms = [
            Term(source=t.source, target=t.target, note=t.note, aliases=t.aliases)
            for t in job.definition.glossary
        ]
        self._lines = Glossary(terms).lines

    def _row(
        self, stored: StoredState, chunk: Chunk, source: Source, stage: JobStage, earlier: Mapping[str, str]
    ) -> Any:
        row = stored.statuses.get(place := (source.id, stage.name))
        if not stored.is_current(place) or row is None or row.reason or row.wire != stage.wire.id:
            return None
        terms = [Entry(its_source, line, ()) for its_source, line in orjson.loads(row.terms_json)]
        literal = {
            term.source for term in source.terms if term.source in source.text and stage.settings.glossary
        }
        if not literal <= {term.source for term in terms} or not self._lines >= {term.line for term in terms}:
            return None
        if not stage.prompts.names("stage") <= earlier.keys():
            return None
        values = {"field": chunk.fields, "stage": earlier, "context": self._job.context(chunk)}
        return row if stage.task(replace(source, terms=terms), values).hashes.content == row.content else None

    def of_same_chunk(self, outcome: Outcome, step: Step, stored: StoredState) -> Choice | None:
        assert step.attempts
        task = step.attempts.task
        row = self._row(stored, outcome.chunk, step.source, step.stage, outcome.outputs)
        usual = (each.task.hashes.content for each in (step.attempts, step.unmarked) if each)
        if row is None or row.content in usual or _was_decided(step):
            return None
        if task.structure is None:
            return Choice(substitute=row.text)
        unmarked = replace(task, source=step.source, structure=task.structure._replace(is_marked=False))
        return Choice(substitute=as_sent(step.stage.judge(row.text, unmarked).result, task.structure))

    def by_paragraph(self, session: Session, last: Job, old_file: SourceFile, new_file: SourceFile) -> Any:
        old, new = read_texts(session, last.id, [old_file, new_file])
        chunks = text_chunks(
            old, last.settings.chunk.max_chars, corrections.of_files(session, last.id, [old.name])
        )
        sources = [self._job.sources(chunk) for chunk in chunks]
        stored = StoredState(session, last.id, {each[0].id for each in sources})
        by_wording: dict[str, list[dict[str, str]]] = defaultdict(list)
        for chunk, its_sources in zip(chunks, sources, strict=True):
            for source, texts in self._of_paragraphs(stored, chunk, its_sources[0]):
                by_wording[wording(source)].append(texts)
        by_start = {
            each.start: found.pop(0)
            for chunk in text_chunks(new, self._job.settings.chunk.max_chars)
            for each in Layout(chunk).paragraphs
            if (found := by_wording.get(wording(each.source)))
        }
        return lambda outcome, step, _: _assembled(by_start, outcome, step)

    def _of_paragraphs(
        self, stored: StoredState, chunk: Chunk, source: Source
    ) -> list[tuple[str, dict[str, str]]]:
        """Each paragraph's source, and its text at each stage."""
        layout, earlier = Layout(chunk), dict[str, str]()
        texts: list[dict[str, str]] = [{} for _ in layout.paragraphs]
        for stage in self._job.stages:
            corrected = [each.text for each in chunk.corrections if each.stage == stage.name]
            row = None if corrected else self._row(stored, chunk, source, stage, earlier)
            if not (text := row.text if row else "\n\n".join(corrected)):
                continue
            earlier[stage.name] = text
            try:
                paragraphs = layout.read_plain(unwrapped(text, chunk.text))
            except StructureError:
                continue
            for of_paragraph, paragraph in zip(texts, paragraphs, strict=True):
                of_paragraph[stage.name] = paragraph
        return [(each.source, its) for each, its in zip(layout.paragraphs, texts, strict=True)]


def _was_decided(step: Step) -> bool:
    """Whether the request has been re-rolled or renamed since."""
    return bool(step.attempts and step.attempts.choice != Choice())


def _assembled(by_start: Mapping[int, Mapping[str, str]], outcome: Outcome, step: Step) -> Choice | None:
    assert step.attempts
    if (structure := step.attempts.task.structure) is None or _was_decided(step):
        return None
    texts = []
    for each in structure.layout.paragraphs:
        old = by_start.get(each.start, {}).get(step.stage.name)
        is_corrected = any(
            correction.overlaps(each.start, each.end) for correction in outcome.used_corrections
        )
        if old is None and each.shown and not is_corrected:
            return None
        text = each.source if old is None else _stars_as_tags(old, each.source)
        # A correction will take this text's place, so it only has to fit.
        texts.append(each.source if is_corrected and tags.answer_problem(each.source, text) else text)
    return Choice(substitute=as_sent(StageText("", texts), structure))
