"""Makes a Job of the definition that a caller sends, and stores it when it runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import orjson
from sqlmodel import Session

from corral.api.batches.parts import MAX_FILES, parts_of_lines, parts_of_text
from corral.api.batches.settings import Settings
from corral.api.batches.templates import fields_used
from corral.api.batches.terms import term_problems
from corral.api.v1.checkpoint_pb2 import Definition
from corral.checkpoint.batches import corrections, upgrade
from corral.checkpoint.batches.chunks import has_records
from corral.checkpoint.batches.correction_updates import find_moves, store_moves
from corral.checkpoint.batches.corrections import Correction, RecordMoves
from corral.checkpoint.batches.edited_records import find_record_moves
from corral.checkpoint.batches.job import Job
from corral.checkpoint.batches.models import moved_pins, other_windows, pins_of, resolve_models
from corral.checkpoint.batches.old_targets import OldTargets
from corral.checkpoint.batches.parts import add_parts, drop_other_parts, require_parts
from corral.checkpoint.batches.statuses import save_snapshots
from corral.checkpoint.batches.stored_batches import (
    BATCH_FORMAT,
    BATCHES,
    LastRun,
    id_of,
    job_of,
    never_ran,
    read_last_run,
    settings_of,
)
from corral.checkpoint.tables import BatchRow
from corral.common.database import Database
from corral.common.errors import invalid, too_large
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import to_json
from corral.common.peers import Peers
from corral.common.sql import put
from corral.common.trust import current_caller


@dataclass(frozen=True)
class Prepared:
    job: Job
    pins: dict[str, str]
    warnings: list[str]
    last: LastRun | None
    record_corrections: Sequence[Correction] = ()
    """The stored ones, from which the job's `record_moves` were worked out."""


async def prepare(database: Database, peers: Peers, name: str, definition: Definition | None) -> Prepared:
    """With its models resolved as they are now, but for the digests that it has pinned."""
    batch, team = id_of(name), current_caller().team
    last = await read_last_run(database, batch)
    if definition is None:
        if last is None:
            raise never_ran(name)
        definition = last.definition
    settings = settings_of(definition)
    _check(definition)
    if any(file.text for file in definition.files):
        await database.write(_move_text_into_parts, batch, team, definition)
    pins = orjson.loads(last.row.pins_json) if last else {}
    models = await resolve_models(peers, name, settings.stages, pins)
    job = await run_checks(Job, team, name, definition, settings, models)
    job.relocated = (
        await database.read(find_moves, batch, last.definition if last else None, definition)
    ).by_file
    of_records = await database.read(corrections.of_records, batch)
    if last:
        job.renamed_stages = _renamed_stages(last.settings, settings)
        job.record_moves = await database.read(
            find_record_moves, job, last.definition, last.settings, of_records
        )
        old_targets = OldTargets.from_json(last.row.old_targets_json)
        job.old_targets = old_targets.after(last.definition.glossary, definition.glossary)
        if last.row.format < BATCH_FORMAT or upgrade.newly_tagged(last.definition, definition):
            await upgrade.carry_over_answers(database, await job_of(last), job)
    now = pins_of(models)
    warnings = moved_pins(pins, now) + other_windows(settings.stages, models)
    return Prepared(job, pins | now, warnings, last, of_records)


async def as_last_shown(database: Database, peers: Peers, name: str, definition: Definition | None) -> Job:
    """The last run's text with today's settings, so that a chunk's number means what that run showed."""
    last = await read_last_run(database, id_of(name))
    if definition is None:
        if last is None:
            raise never_ran(name)
        return await job_of(last)
    if last and _fields_of(last.definition) == _fields_of(definition):
        known = {file.name for file in last.definition.files}
        added = [file for file in definition.files if file.name not in known]
        settings = settings_of(definition).model_copy(update={"chunk": last.settings.chunk})
        definition = Definition(
            settings_json=settings.model_dump_json(),
            glossary=definition.glossary,
            files=[*last.definition.files, *added],
            records=definition.records,
        )
    return (await prepare(database, peers, name, definition)).job


def _fields_of(definition: Definition) -> tuple[bool, tuple[str, ...]]:
    return definition.records, fields_used(settings_of(definition), records=definition.records)


def _renamed_stages(old: Settings, new: Settings) -> dict[str, str]:
    """A stage that is gone was renamed, if a new one has its place."""
    olds, news = ([stage.name for stage in settings.stages] for settings in (old, new))
    pairs = [*zip(olds[:-1], news[:-1], strict=False), (olds[-1], news[-1])]
    return {name: other for name, other in pairs if name not in news and other not in olds}


def _check(definition: Definition) -> None:
    if not definition.files:
        raise invalid("The batch has no source file; add one.")
    if len(definition.files) > MAX_FILES:
        raise too_large(f"The batch has over {MAX_FILES:,} files; split it.")
    for name, count in Counter(file.name for file in definition.files).items():
        if count > 1 or not name or "\0" in name:
            raise invalid(f"Each source file needs a name of its own, and '{name}' is none.")
    if both := next((file for file in definition.files if file.text and file.parts), None):
        raise invalid(f"{both.name} has both `text` and `parts`; send one.")
    terms = ((f"term {number}", term) for number, term in enumerate(definition.glossary, 1))
    if problem := next(term_problems(terms), None):
        raise invalid(f"The glossary, {problem}.")


def _move_text_into_parts(session: Session, batch: str, team: str, definition: Definition) -> None:
    for file in definition.files:
        if text := file.text:
            parts = parts_of_lines(text.split("\n")) if has_records(definition, file) else parts_of_text(text)
            file.parts.extend(add_parts(session, batch, team, parts))
            file.text = ""


def save_as_last_run(session: Session, prepared: Prepared) -> None:
    """Makes the job the one that last ran, and moves the corrections to their places in it."""
    job = prepared.job
    parts = {part for file in job.definition.files for part in file.parts}
    require_parts(session, job.id, parts)
    # Found again, since someone may have corrected a paragraph after the job was prepared.
    last = LastRun.read(session, job.id, lock=True)
    of_records = corrections.of_records(session, job.id)
    # A large table takes long to compare, so that is done again only if something has come in between.
    if last and (last != prepared.last or set(of_records) != set(prepared.record_corrections)):
        job.record_moves = find_record_moves(session, job, last.definition, last.settings, of_records)
    store_moves(session, job, find_moves(session, job.id, last.definition if last else None, job.definition))
    drop_other_parts(session, job.id, parts)
    save_snapshots(session, job)
    row = BatchRow(
        id=job.id,
        team=job.team,
        name=job.name,
        definition=job.definition.SerializeToString(),
        wires_json=job.models_json,
        pins_json=to_json(prepared.pins),
        format=BATCH_FORMAT,
        old_targets_json=job.old_targets.to_json(),
    )
    put(session, BATCHES, [row.model_dump()])
    job.relocated, job.record_moves, job.renamed_stages = {}, RecordMoves(), {}
