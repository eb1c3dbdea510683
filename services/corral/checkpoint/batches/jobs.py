"""Makes a Job: of the definition that a caller sends, or of the one that last ran."""

import re
from collections import Counter
from dataclasses import dataclass

import orjson
from pydantic import ValidationError
from sqlmodel import Session, col, select

from corral.api.batches.parts import MAX_FILES, parts_of_lines, parts_of_text
from corral.api.batches.settings import NAME_PATTERN, NAME_RULE, Settings
from corral.api.batches.terms import term_problems
from corral.api.errors import CorralError
from corral.api.v1.checkpoint_pb2 import Definition
from corral.checkpoint.batches.job import Job, batch_id
from corral.checkpoint.batches.memory import CHOICES, CORRECTIONS, SNAPSHOTS, STATUSES, keep_snapshots
from corral.checkpoint.batches.parts import PARTS, add_parts, drop_other_parts, require_parts
from corral.checkpoint.batches.runs import RUNS
from corral.checkpoint.batches.wires import Wire, moved_pins, other_windows, pins_of, resolve_wires
from corral.checkpoint.tables import BatchRow
from corral.common.database import Database
from corral.common.documents import describe_problem
from corral.common.errors import invalid, not_found, too_large
from corral.common.jsontext import parse_object, to_json
from corral.common.peers import Peers
from corral.common.sql import put, table_of
from corral.common.trust import current_caller

BATCHES = table_of(BatchRow)


@dataclass(frozen=True)
class Prepared:
    job: Job
    pins: dict[str, str]
    warnings: list[str]
    last_settings: Settings | None


def id_of(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise invalid(f"'{name[:100]}' cannot name a batch; use {NAME_RULE}.")
    return batch_id(current_caller().team, name)


def never_ran(name: str) -> CorralError:
    return not_found(f"The batch '{name}' has never run; `corral batch list` shows those that have.")


async def prepare(database: Database, peers: Peers, name: str, definition: Definition | None) -> Prepared:
    """With its models resolved as they are now, but for the digests that it has pinned."""
    batch, team = id_of(name), current_caller().team
    row = await database.read(find_batch, batch)
    last = Definition.FromString(row.definition) if row else None
    if definition is None and (definition := last) is None:
        raise never_ran(name)
    settings = _settings_of(definition)
    _check(definition)
    if any(file.text for file in definition.files):
        await database.write(_move_text_into_parts, batch, team, definition)
    pins = orjson.loads(row.pins_json) if row else {}
    wires = await resolve_wires(peers, settings.stages, pins)
    job = Job(team, name, definition, settings, wires)
    now = pins_of(wires)
    warnings = moved_pins(pins, now) + other_windows(settings.stages, wires)
    return Prepared(job, pins | now, warnings, _settings_of(last) if last else None)


def _settings_of(definition: Definition) -> Settings:
    try:
        return Settings.model_validate(parse_object(definition.settings_json, "The batch's settings"))
    except ValidationError as error:
        raise invalid(f"The batch's settings: {describe_problem(error.errors()[0])}.") from error


def _check(definition: Definition) -> None:
    if not definition.files:
        raise invalid("The batch has no source file; add one.")
    if len(definition.files) > MAX_FILES:
        raise too_large(f"The batch has over {MAX_FILES:,} files; split it.")
    for name, count in Counter(file.name for file in definition.files).items():
        if count > 1 or not name:
            raise invalid(f"Each source file needs a name of its own, and '{name}' is none.")
    if both := next((file for file in definition.files if file.text and file.parts), None):
        raise invalid(f"{both.name} has both `text` and `parts`; send one.")
    terms = ((f"term {number}", term) for number, term in enumerate(definition.glossary, 1))
    if problem := next(term_problems(terms), None):
        raise invalid(f"The glossary, {problem}.")


def _move_text_into_parts(session: Session, batch: str, team: str, definition: Definition) -> None:
    for file in definition.files:
        if text := file.text:
            parts = parts_of_lines(text.split("\n")) if definition.records else parts_of_text(text)
            file.parts.extend(add_parts(session, batch, team, parts))
            file.text = ""


def find_batch(session: Session, batch: str) -> BatchRow | None:
    return session.get(BatchRow, batch)


def batches_of(session: Session, team: str) -> list[str]:
    return list(session.exec(select(col(BatchRow.id)).where(BatchRow.team == team)))


def as_it_last_ran(session: Session, batch: str) -> Job | None:
    """It asks no host, so output can be read while the fleet is down."""
    if (row := find_batch(session, batch)) is None:
        return None
    definition = Definition.FromString(row.definition)
    wires = [[Wire(**wire) for wire in of_stage] for of_stage in orjson.loads(row.wires_json)]
    return Job(row.team, row.name, definition, _settings_of(definition), wires)


def keep_batch(session: Session, prepared: Prepared) -> None:
    job = prepared.job
    parts = {part for file in job.definition.files for part in file.parts}
    require_parts(session, job.id, parts)
    drop_other_parts(session, job.id, parts)
    keep_snapshots(session, job)
    row = BatchRow(
        id=job.id,
        team=job.team,
        name=job.name,
        definition=job.definition.SerializeToString(),
        wires_json=job.wires_json,
        pins_json=to_json(prepared.pins),
    )
    put(session, BATCHES, [row.model_dump()])


def delete_batch(session: Session, batch: str) -> bool:
    for table in (RUNS, PARTS, STATUSES, CHOICES, CORRECTIONS, SNAPSHOTS):
        session.connection().execute(table.delete().where(table.c.batch == batch))
    return bool(session.connection().execute(BATCHES.delete().where(BATCHES.c.id == batch)).rowcount)
