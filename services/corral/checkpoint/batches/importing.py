"""Takes in corrections: those of an export, or of an edited output file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC

from sqlmodel import Session

from corral.api.batches.paragraphs import without_spaces
from corral.api.batches.parts import MAX_PART_CHARS, clean_text
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.chunks import has_records, read_chunks, read_texts
from corral.checkpoint.batches.correcting import markup_problem
from corral.checkpoint.batches.corrections import BY_HASH, CORRECTIONS, Correction
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.relocation import find_edited, find_source
from corral.checkpoint.batches.stages import Source
from corral.checkpoint.batches.stored_batches import LastRun
from corral.checkpoint.batches.texts import FileText
from corral.common.database import Database, storable
from corral.common.errors import conflict, invalid
from corral.common.json_schema.scheduling import run_checks


async def import_corrections(
    database: Database, batch: str, job: Job | None, given: Sequence[pb.Correction]
) -> pb.ImportCorrectionsResponse:
    """`job` is the batch as it last ran, if it has."""
    for each in given:
        if not (each.source.strip() or each.record) or not each.text.strip():
            raise invalid("A correction has no source or no text; export it again.")
        if max(len(each.source), len(each.text)) > MAX_PART_CHARS or len(each.record) > 64 or each.start < 0:
            raise invalid("A correction is too long, or starts before its file; export it again.")
        if not 0 <= each.created_at.seconds < 2**37 or "\0" in each.record:
            raise invalid("A correction has an impossible time or record; export it again.")
    records = await _records_named(database, job, given) if job else {}
    # Not in the transaction, where a costly schema would hold up every other writer.
    broken = await run_checks(_schema_problems, job, given) if job else {}
    return await database.write(_import, batch, job, given, records, broken)


def _schema_problems(job: Job, given: Sequence[pb.Correction]) -> dict[int, str]:
    stages, problems = {"": job.stages[-1]} | {stage.name: stage for stage in job.stages}, {}
    for index, each in enumerate(given):
        if (
            (stage := stages.get(each.stage))
            and stage.schema
            and (problem := stage.schema.problem(each.text))
        ):
            problems[index] = f"it breaks the schema of {stage.name}: {problem}"
    return problems


async def _records_named(
    database: Database, job: Job, given: Sequence[pb.Correction]
) -> dict[int, Source | None]:
    """For each correction of a record that comes without a hash: its stage's source, or None if gone."""
    names = {each.file for each in given if not each.record}
    files = [
        file for file in job.definition.files if file.name in names and has_records(job.definition, file)
    ]
    names = {file.name for file in files}
    wanted = {index: each for index, each in enumerate(given) if each.file in names and not each.record}
    texts, found = {each.source for each in wanted.values()}, {}
    async for chunks in read_chunks(database, job, files):
        for chunk in chunks:
            if (text := chunk.text_of(job.stages[-1].fields)) in texts:
                for stage, source in zip(job.stages, job.sources(chunk), strict=True):
                    found[text, stage.name] = source
    return {
        index: found.get((each.source, each.stage or job.stages[-1].name)) for index, each in wanted.items()
    }


def _import(
    session: Session,
    batch: str,
    job: Job | None,
    given: Sequence[pb.Correction],
    records: dict[int, Source | None],
    broken: dict[int, str],
) -> pb.ImportCorrectionsResponse:
    last = LastRun.read(session, batch, lock=True)
    if (last and last.definition) != (job and job.definition):
        raise conflict("A run of the batch has started meanwhile; send the corrections again.")
    importer, response = _Importer(session, batch, job), pb.ImportCorrectionsResponse()
    for index, each in sorted(enumerate(given), key=lambda pair: (pair[1].unused, pair[1].file)):
        if index in broken:
            response.refused.add(index=index, reason=broken[index])
            continue
        try:
            is_new = importer.add(_with_record(each, records[index]) if index in records else each)
        except _RefusedError as refusal:
            response.refused.add(index=index, reason=str(refusal))
        else:
            response.added, response.present = response.added + is_new, response.present + (not is_new)
    return response


class _RefusedError(Exception):
    pass


def _with_record(given: pb.Correction, source: Source | None) -> pb.Correction:
    if source is None:
        raise _RefusedError("no record has its fields any more")
    (named := pb.Correction()).CopyFrom(given)
    named.record, named.source = source.id, source.text
    return named


class _Importer:
    def __init__(self, session: Session, batch: str, job: Job | None) -> None:
        self._session, self._batch, self._job = session, batch, job
        self._files = {file.name: file for file in job.definition.files} if job else {}
        self._stages = {stage.name: stage for stage in job.stages} if job else {}
        self._name: str | None = None
        self._text: FileText | None = None
        self._stored: dict[str, list[Correction]] = {}
        """Those of the file at hand, by stage."""

    def add(self, given: pb.Correction) -> bool:
        """False if it was there already."""
        new = self._correction_of(given)
        if record := given.record:
            new = replace(new, id=record, start=BY_HASH)
            stored = [
                each
                for each in corrections.with_ids(self._session, self._batch, [record])
                if each.stage == new.stage
            ]
            rivals = list(stored)
        else:
            new = self._placed_if_free(new) if given.unused else self._placed(new)
            stored = self._stored[new.stage]
            rivals = [each for each in stored if _is_rival(each, new)]
        if not _replaces(given, new, rivals):
            return False
        corrections.delete(self._session, self._batch, rivals)
        corrections.save(self._session, self._batch, [new])
        stored[:] = [*(each for each in stored if each not in rivals), new]
        return True

    def _correction_of(self, given: pb.Correction) -> Correction:
        usual = self._job.stages[-1].name if self._job and not given.kept else ""
        source, text = (clean_text(each).strip() for each in (given.source, given.text))
        new = Correction(given.file, given.start, 0, storable(given.stage) or usual, source, text, given.kept)
        return (
            replace(new, created_at=given.created_at.ToDatetime(UTC)) if given.HasField("created_at") else new
        )

    def _placed(self, new: Correction) -> Correction:
        if new.file != self._name:
            self._open(new.file)
        file = self._text
        span = file and (find_source(file, new) or (None if new.kept else find_edited(file, new)))
        if not (file and span):
            return new
        stage = self._stages.get(new.stage)
        is_same = file.text[slice(*span)] == new.source_text
        if stage and is_same and (problem := markup_problem(file, span, new.text, stage)):
            raise _RefusedError(f"it {problem}")
        return replace(new, start=span[0], length=span[1] - span[0])

    def _placed_if_free(self, new: Correction) -> Correction:
        """One that had lost its paragraph takes no similar one, and no other correction's place."""
        placed = self._placed(new)
        is_exact = self._text and self._text.text[placed.start : placed.end] == new.source_text
        rivals = (each for each in self._stored[new.stage] if each.text != new.text or not each.length)
        is_taken = any(_is_rival(each, new) or _is_rival(each, placed) for each in rivals)
        return placed if is_exact and not is_taken else new

    def _open(self, name: str) -> None:
        self._name, self._stored = name, defaultdict(list)
        self._text = (
            read_texts(self._session, self._batch, [self._files[name]])[0] if name in self._files else None
        )
        for each in corrections.read_where(self._session, self._batch, CORRECTIONS.c.file == storable(name)):
            self._stored[each.stage].append(each)


def _is_rival(old: Correction, new: Correction) -> bool:
    if new.length:
        return bool(old.length) and old.overlaps(new.start, new.end)
    return not old.length and (old.start, old.source_text) == (new.start, new.source_text)


def _replaces(given: pb.Correction, new: Correction, rivals: Sequence[Correction]) -> bool:
    """False if one of them says the same. Raises if one must stay."""
    is_edit = given.HasField("replaces")
    if any(each.text == new.text for each in rivals) and not (is_edit and new.text in given.replaces):
        return False
    for each in rivals:
        if is_edit and without_spaces(each.text) not in without_spaces(given.replaces):
            raise _RefusedError(f"it was corrected elsewhere meanwhile, to {each.text[:200]!r}")
        if not is_edit and (each.created_at > new.created_at or (new.kept and not each.kept)):
            raise _RefusedError("a newer correction stands there")
    return True
