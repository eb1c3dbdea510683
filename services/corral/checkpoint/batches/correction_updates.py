"""Takes the stored corrections from the text of the last run to the text of the next."""

from dataclasses import replace
from typing import NamedTuple

from sqlmodel import Session

from corral.api.v1.checkpoint_pb2 import Definition, SourceFile
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.chunks import has_records, read_texts
from corral.checkpoint.batches.corrections import CORRECTIONS, Correction
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.relocation import relocate
from corral.checkpoint.batches.upgrade import newly_tagged, with_tags


class Moves(NamedTuple):
    changed: list[Correction]
    by_file: dict[str, list[Correction]]
    """For each file that has changed, all corrections that have a paragraph in it."""


def find_moves(session: Session, batch: str, last: Definition | None, new: Definition) -> Moves:
    """It reads only the files that differ, and none if no correction could move."""
    olds, news = _texts_of(last), _texts_of(new)
    gone = [file for name, file in olds.items() if news.get(name) != file]
    come = [file for name, file in news.items() if olds.get(name) != file]
    by_file: dict[str, list[Correction]] = {file.name: [] for file in come}
    before = corrections.of_files(session, batch, [file.name for file in gone])
    before += corrections.without_paragraph(session, batch) if come else []
    if not before:
        return Moves([], by_file)
    texts = {text.name: text for text in read_texts(session, batch, come)}
    after = relocate(read_texts(session, batch, gone), list(texts.values()), before)
    converted = newly_tagged(last, new) if last else set()
    after = [
        with_tags(each, texts[each.file]) if each.length and each.file in converted else each
        for each in after
    ]
    for each in after:
        if each.length:
            by_file[each.file].append(each)
    return Moves(list(set(after) - set(before)), by_file)


def _texts_of(definition: Definition | None) -> dict[str, SourceFile]:
    return {f.name: f for f in definition.files if not has_records(definition, f)} if definition else {}


def store_moves(session: Session, job: Job, moves: Moves) -> None:
    corrections.delete(session, job.id, job.record_moves.superseded)
    corrections.save(session, job.id, [*moves.changed, *job.record_moves.moved])
    has_no_stage = (CORRECTIONS.c.stage == "") & ~CORRECTIONS.c.kept  # imported before the first run
    renamed = corrections.read_where(
        session, job.id, CORRECTIONS.c.stage.in_(job.renamed_stages) | has_no_stage
    )
    corrections.delete(session, job.id, renamed)
    corrections.save(session, job.id, [replace(each, stage=job.stage_of(each)) for each in renamed])
